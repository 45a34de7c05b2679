#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <tenon/device.hpp>

namespace tenon::detail {

class Allocator;

/// While it lives, the tensors that this thread allocates on the device are cut from `memory`, as far as that goes.
/// They must not outlive the scope, and the caller orders the uses of the memory.
class ScratchScope {
 public:
  static constexpr std::int64_t kAlignment = 256;

  ScratchScope(Device device, std::span<std::byte> memory) noexcept;
  ~ScratchScope();
  ScratchScope(const ScratchScope&) = delete;
  ScratchScope& operator=(const ScratchScope&) = delete;

  /// The bytes that would have served every request so far.
  [[nodiscard]] std::int64_t wanted() const noexcept { return wanted_; }

  [[nodiscard]] static bool isOpen() noexcept;

  /// Null if `allocator` has to serve the request.
  [[nodiscard]] static std::byte* take(const Allocator& allocator, std::int64_t bytes) noexcept;

 private:
  const Allocator& allocator_;
  std::span<std::byte> memory_;
  std::int64_t wanted_ = 0;
  ScratchScope* outer_;
};

/// While it lives, this thread is in no ScratchScope.
class ScratchPause {
 public:
  ScratchPause() noexcept;
  ~ScratchPause();
  ScratchPause(const ScratchPause&) = delete;
  ScratchPause& operator=(const ScratchPause&) = delete;

 private:
  ScratchScope* paused_;
};

}  // namespace tenon::detail
