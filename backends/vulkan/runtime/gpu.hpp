#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "runtime/memory.hpp"
#include "runtime/pipelines.hpp"

namespace tenon::vulkan {

/// An open device. It lasts as long as the process.
class Gpu {
 public:
  /// Opens it at the first call.
  [[nodiscard]] static Gpu& at(int index);

  /// Streams share the device's few queues, in turn.
  [[nodiscard]] std::size_t nextQueue() noexcept { return nextQueue_++ % queues_.size(); }
  [[nodiscard]] VkResult submit(std::size_t queue, const VkSubmitInfo& info);

  /// For calls on which queued work depends. After one has failed no result can be trusted, so the device counts as
  /// lost, and every later one throws DeviceError.
  void checkVital(VkResult result = VK_SUCCESS);

  const PhysicalDevice& physical;
  VkDevice device;
  Memory memory;
  Pipelines pipelines;

 private:
  struct SharedQueue {
    VkQueue handle = VK_NULL_HANDLE;
    std::mutex mutex;
    bool hasWork = false;
  };

  explicit Gpu(const PhysicalDevice& chosen);

  /// Waits for the work of every device. It must not still run when the driver's static objects are destroyed.
  static void drainAll();

  std::vector<SharedQueue> queues_;
  std::atomic<std::size_t> nextQueue_ = 0;
  std::atomic<bool> isLost_ = false;
};

}  // namespace tenon::vulkan
