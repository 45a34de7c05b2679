#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/gpu.hpp"

namespace tenon::vulkan {

/// A timeline semaphore, which counts a stream's finished submissions. Any thread may call it.
class Timeline {
 public:
  explicit Timeline(Gpu& gpu)
      : gpu_(gpu),
        semaphore_(gpu.device, vkCreateSemaphore,
                   VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kType}) {}

  [[nodiscard]] const Gpu& gpu() const noexcept { return gpu_; }
  [[nodiscard]] const VkSemaphore& handle() const noexcept { return semaphore_.get(); }

  /// Waits for up to that long.
  bool reaches(std::uint64_t value, std::uint64_t nanoseconds = 0) {
    gpu_.checkVital();
    if (value <= known_) return true;
    const VkSemaphoreWaitInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &handle(), &value};
    const VkResult result = vkWaitSemaphores(gpu_.device, &info, nanoseconds);
    gpu_.checkVital(result);
    if (result == VK_SUCCESS) known_ = value;
    return result == VK_SUCCESS;
  }

  void await(std::uint64_t value) {
    while (!reaches(value, UINT64_MAX)) {
    }
  }

 private:
  static constexpr VkSemaphoreTypeCreateInfo kType{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                                   VK_SEMAPHORE_TYPE_TIMELINE};

  Gpu& gpu_;
  Owned<VkSemaphore, vkDestroySemaphore> semaphore_;
  std::atomic<std::uint64_t> known_ = 0;  // It has reached this at least.
};

}  // namespace tenon::vulkan
