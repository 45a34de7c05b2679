#include "runtime/gpu.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

namespace tenon::vulkan {
namespace {

VkDevice makeDevice(const PhysicalDevice& physical) {
  Features features;
  physical.request(features);
  const std::vector<float> priorities(physical.queueCount, 0.5F);
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = physical.queueFamily,
                                       .queueCount = physical.queueCount,
                                       .pQueuePriorities = priorities.data()};
  const char* const extension = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.all,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queues,
                                .enabledExtensionCount = physical.matrices ? 1U : 0U,
                                .ppEnabledExtensionNames = &extension};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(physical.handle, &info, nullptr, &device));
  return device;
}

struct OpenDevices {
  const pid_t process = getpid();
  std::mutex mutex;
  std::map<int, Gpu*> byIndex;
};

OpenDevices& openDevices() {
  static auto& devices = *new OpenDevices;
  return devices;
}

}  // namespace

Gpu& Gpu::at(int index) {
  auto& [process, mutex, byIndex] = openDevices();
  const std::scoped_lock lock(mutex);
  if (!byIndex.contains(index)) {
    byIndex.emplace(index, new Gpu(physicalDevices().at(index)));
    std::atexit([] {
      drainAll();
      isExiting = true;
    });
  }
  return *byIndex.at(index);
}

void Gpu::drainAll() {
  auto& [process, mutex, byIndex] = openDevices();
  if (getpid() != process) return;
  const std::scoped_lock lock(mutex);
  for (const auto& [index, gpu] : byIndex) {
    for (SharedQueue& queue : gpu->queues_) {
      const std::scoped_lock submissions(queue.mutex);
      if (std::exchange(queue.hasWork, false)) vkQueueWaitIdle(queue.handle);
    }
  }
}

Gpu::Gpu(const PhysicalDevice& chosen)
    : physical(chosen),
      device(makeDevice(chosen)),
      memory(chosen, device),
      pipelines(chosen, device),
      queues_(chosen.queueCount) {
  for (std::uint32_t i = 0; i < chosen.queueCount; ++i)
    vkGetDeviceQueue(device, chosen.queueFamily, i, &queues_[i].handle);
}

VkResult Gpu::submit(std::size_t queue, const VkSubmitInfo& info) {
  // A layer's statics may be younger than the handler above, and go before it runs. The main thread's objects go first.
  static thread_local const std::shared_ptr<void> drainsAtExit(nullptr, [](void* /*nothing*/) {
    if (syscall(SYS_gettid) == getpid()) drainAll();
  });
  const std::scoped_lock lock(queues_[queue].mutex);
  queues_[queue].hasWork = true;
  return vkQueueSubmit(queues_[queue].handle, 1, &info, VK_NULL_HANDLE);
}

void Gpu::checkVital(VkResult result) {
  if (result < VK_SUCCESS) isLost_ = true;
  if (isLost_ || isExiting) throwResult(VK_ERROR_DEVICE_LOST);
}

}  // namespace tenon::vulkan
