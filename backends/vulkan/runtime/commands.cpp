#include "runtime/commands.hpp"

#include <algorithm>

#include <tenon/backend/loop.hpp>

namespace tenon::vulkan {
namespace {

/// Arguments start within so many bytes of a page, and may reach past them.
constexpr std::size_t kPageBytes = 28 << 10;
constexpr VkDescriptorPoolSize kOneBinding{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};

void awaitShaders(VkCommandBuffer commands, VkPipelineStageFlags stage, VkAccessFlags access) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT, access};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, stage, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Commands::Page::Page(const Gpu& gpu)
    : buffer(gpu.memory, Buffer::Use::Arguments, kPageBytes + kMaxArgumentBytes),
      pool(gpu.device, vkCreateDescriptorPool,
           VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                      .maxSets = 1,
                                      .poolSizeCount = 1,
                                      .pPoolSizes = &kOneBinding}) {
  VkDescriptorSetLayout layout = gpu.pipelines.setLayout();
  const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool.get(), 1,
                                         &layout};
  check(vkAllocateDescriptorSets(gpu.device, &info, &set));
  const VkDescriptorBufferInfo window{buffer.handle(), 0, kMaxArgumentBytes};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set,
                                   .descriptorCount = 1,
                                   .descriptorType = kOneBinding.type,
                                   .pBufferInfo = &window};
  vkUpdateDescriptorSets(gpu.device, 1, &write, 0, nullptr);
}

Commands::Commands(Gpu& gpu, VkCommandBufferLevel level)
    : gpu_(gpu),
      isPrimary_(level == VK_COMMAND_BUFFER_LEVEL_PRIMARY),
      pool_(gpu.device, vkCreateCommandPool,
            VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = gpu.physical.queueFamily}) {
  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(), level,
                                         1};
  check(vkAllocateCommandBuffers(gpu.device, &info, &handle_));
}

void Commands::begin() {
  check(vkResetCommandPool(gpu_.device, pool_.get(), 0));
  used_ = 0;
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = isPrimary_ ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
      .pInheritanceInfo = &nothing};
  check(vkBeginCommandBuffer(handle_, &info));
}

void Commands::add(const Dispatch& dispatch) {
  if (used_ / kPageBytes == pages_.size()) pages_.emplace_back(gpu_);
  const Page& page = pages_[used_ / kPageBytes];
  const auto offset = static_cast<std::uint32_t>(used_ % kPageBytes);
  std::ranges::copy(dispatch.arguments, page.buffer.onHost() + offset);
  const std::int64_t alignment = std::max<std::int64_t>(gpu_.physical.argumentAlignment, 16);
  used_ += backend::ceilDiv(std::ssize(dispatch.arguments), alignment) * alignment;

  VkPipelineLayout layout = gpu_.pipelines.layout();
  vkCmdBindPipeline(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline);
  vkCmdBindDescriptorSets(handle_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &page.set, 1, &offset);
  for (std::int64_t first = 0; first < dispatch.groups; first += gpu_.physical.maxGroups) {
    const Uint firstGroup = first;
    vkCmdPushConstants(handle_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof firstGroup, &firstGroup);
    vkCmdDispatch(handle_, Uint(std::min(dispatch.groups - first, gpu_.physical.maxGroups)).value, 1, 1);
  }
}

void Commands::addBarrier() {
  awaitShaders(handle_, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

VkResult Commands::end() {
  if (isPrimary_) awaitShaders(handle_, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  return vkEndCommandBuffer(handle_);
}

}  // namespace tenon::vulkan
