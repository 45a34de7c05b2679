#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include <vulkan/vulkan_core.h>

namespace tenon::vulkan {

inline constexpr const char* kName = "vulkan";

/// OutOfMemoryError, DeviceError for a lost device, or else BackendError.
[[noreturn]] void throwResult(VkResult result);

inline void check(VkResult result) {
  if (result < VK_SUCCESS) throwResult(result);
}

/// Set as the process exits. Static tensors and streams may outlive the driver, and must then leave it alone.
inline std::atomic<bool> isExiting = false;

/// Asks a Vulkan function that lists things for their number, and then for them.
template <class T, class List, class... Arguments>
[[nodiscard]] std::vector<T> listOf(const T& blank, List list, Arguments... arguments) {
  std::uint32_t count = 0;
  static_cast<void>(list(arguments..., &count, nullptr));
  std::vector<T> items(count, blank);
  if constexpr (std::is_void_v<decltype(list(arguments..., &count, nullptr))>) {
    list(arguments..., &count, items.data());
  } else {
    check(list(arguments..., &count, items.data()));
  }
  items.resize(count);
  return items;
}

/// An object of a device.
template <class Handle, auto Destroy>
class Owned {
 public:
  /// `create` is the vkCreate function that takes `info`.
  template <class Create, class Info>
  Owned(VkDevice device, Create create, const Info& info) : device_(device) {
    check(create(device, &info, nullptr, &handle_));
  }
  ~Owned() {
    if (!isExiting) Destroy(device_, handle_, nullptr);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  [[nodiscard]] const Handle& get() const noexcept { return handle_; }

 private:
  VkDevice device_;
  Handle handle_ = VK_NULL_HANDLE;
};

}  // namespace tenon::vulkan
