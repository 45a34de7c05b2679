#include "runtime/memory.hpp"

#include <tenon/error.hpp>

#include "runtime/vma.hpp"

namespace tenon::vulkan {
namespace {

VmaAllocationCreateInfo placementFor(Buffer::Use use, bool isUnified) {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  if (use == Buffer::Use::Tensors && !isUnified) return {.requiredFlags = kLocal};
  return {.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT,
          .requiredFlags = use == Buffer::Use::Tensors ? kLocal | kMapped | kCached : kMapped,
          .preferredFlags = use == Buffer::Use::Arguments ? kLocal : kCached};
}

}  // namespace

Buffer::Buffer(const Memory& memory, Use use, std::size_t bytes) : allocator_(memory.allocator_), size_(bytes) {
  if (bytes > memory.physical_.maxAllocation) throwResult(VK_ERROR_OUT_OF_DEVICE_MEMORY);
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = VkBufferUsageFlags{VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT} |
               (use == Use::Arguments ? VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)};
  const VmaAllocationCreateInfo placement = placementFor(use, memory.physical_.hasUnifiedMemory);
  VmaAllocationInfo placed{};
  check(vmaCreateBufferWithAlignment(allocator_, &info, &placement, 256, &handle_, &allocation_, &placed));
  const VkBufferDeviceAddressInfo asked{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = handle_};
  onDevice_ = std::bit_cast<std::byte*>(vkGetBufferDeviceAddress(memory.device_, &asked));
  onHost_ = static_cast<std::byte*>(placed.pMappedData);
}

Buffer::~Buffer() {
  if (!isExiting) vmaDestroyBuffer(allocator_, handle_, allocation_);
}

Memory::Memory(const PhysicalDevice& physical, VkDevice device) : physical_(physical), device_(device) {
  const VmaVulkanFunctions functions{vkGetInstanceProcAddr, vkGetDeviceProcAddr};
  const VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                    .physicalDevice = physical.handle,
                                    .device = device,
                                    .preferredLargeHeapBlockSize = 32 << 20,
                                    .pVulkanFunctions = &functions,
                                    .instance = instance(),
                                    .vulkanApiVersion = VK_API_VERSION_1_3};
  check(vmaCreateAllocator(&info, &allocator_));
}

void* Memory::allocate(MemoryKind kind, std::size_t bytes) try {
  const bool isPinned = kind == MemoryKind::Pinned;
  auto buffer = std::make_unique<Buffer>(*this, isPinned ? Buffer::Use::Host : Buffer::Use::Tensors, bytes);
  std::byte* const data = isPinned ? buffer->onHost() : buffer->onDevice();
  const std::scoped_lock lock(mutex_);
  buffers_[{kind, data}] = std::move(buffer);
  return data;
} catch (const OutOfMemoryError&) {
  return nullptr;
}

void Memory::release(MemoryKind kind, void* data) noexcept {
  const std::scoped_lock lock(mutex_);
  buffers_.erase({kind, static_cast<std::byte*>(data)});
}

std::byte* Memory::otherAddressOf(MemoryKind kind, const std::byte* address) {
  const std::scoped_lock lock(mutex_);
  const auto after = buffers_.upper_bound({kind, address});
  if (after == buffers_.begin()) return nullptr;
  const auto& [key, buffer] = *std::prev(after);
  if (key.first != kind || address >= key.second + buffer->size() || buffer->onHost() == nullptr) return nullptr;
  return (kind == MemoryKind::Pinned ? buffer->onDevice() : buffer->onHost()) + (address - key.second);
}

}  // namespace tenon::vulkan
