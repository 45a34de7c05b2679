#pragma once

#include <cstdint>
#include <functional>

#include <tenon/backend/dispatch.hpp>

// A backend with two devices that is as unforgiving as a GPU. Its work runs only when something waits for it, so a
// missing wait always shows, and the host faults on its addresses.
namespace tenon::mock {

inline constexpr const char* kName = "mock";

/// Lets this many more allocations succeed, and fails the rest. A negative count lets all succeed.
/// It returns whether any has failed since the call before.
struct LimitAllocations {
  static constexpr std::string_view name = "limitAllocations";
  using Signature = bool(int count);
};

/// Turns a device address into the host's, and back.
template <class T>
T* flipped(T* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(address) ^ std::uintptr_t{1} << 62);
}

void enqueue(backend::Context& context, std::function<void()> work);

}  // namespace tenon::mock
