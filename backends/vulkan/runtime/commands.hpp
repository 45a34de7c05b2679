#pragma once

#include <deque>
#include <span>

#include "runtime/gpu.hpp"

namespace tenon::vulkan {

/// One run of a pipeline.
struct Dispatch {
  VkPipeline pipeline;
  std::int64_t groups;
  std::span<const std::byte> arguments;
};

/// A command buffer, with the arguments of its dispatches. One thread at a time uses it.
class Commands {
 public:
  /// A secondary one is for replay, and may be under way several times at once.
  Commands(Gpu& gpu, VkCommandBufferLevel level);

  [[nodiscard]] const VkCommandBuffer& handle() const noexcept { return handle_; }

  /// Forgets what it held, which must have finished.
  void begin();
  void add(const Dispatch& dispatch);
  /// Holds later dispatches back until the earlier ones have finished.
  void addBarrier();
  /// A primary one ends by making its results visible to the host.
  [[nodiscard]] VkResult end();

 private:
  struct Page {
    explicit Page(const Gpu& gpu);

    Buffer buffer;
    Owned<VkDescriptorPool, vkDestroyDescriptorPool> pool;
    VkDescriptorSet set = VK_NULL_HANDLE;
  };

  Gpu& gpu_;
  bool isPrimary_;
  Owned<VkCommandPool, vkDestroyCommandPool> pool_;
  VkCommandBuffer handle_ = VK_NULL_HANDLE;
  std::deque<Page> pages_;
  std::size_t used_ = 0;  // Counts on from page to page.
};

}  // namespace tenon::vulkan
