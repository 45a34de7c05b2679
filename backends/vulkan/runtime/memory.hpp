#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include <tenon/memory.hpp>

#include "runtime/physical_device.hpp"

VK_DEFINE_HANDLE(VmaAllocator)
VK_DEFINE_HANDLE(VmaAllocation)

namespace tenon::vulkan {

class Memory;

/// Memory with a device address. Tenon treats that as a pointer, which the host never follows.
class Buffer {
 public:
  enum class Use {
    Tensors,    ///< On the device, and mapped if its memory is unified.
    Host,       ///< In the host's memory, which shaders can reach too.
    Arguments,  ///< Written by the host, and as near to the device as that allows.
  };

  /// Throws OutOfMemoryError.
  Buffer(const Memory& memory, Use use, std::size_t bytes);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] VkBuffer handle() const noexcept { return handle_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::byte* onDevice() const noexcept { return onDevice_; }
  /// Null unless it is mapped.
  [[nodiscard]] std::byte* onHost() const noexcept { return onHost_; }

 private:
  VmaAllocator allocator_;
  VmaAllocation allocation_ = nullptr;
  VkBuffer handle_ = VK_NULL_HANDLE;
  std::size_t size_;
  std::byte* onDevice_;
  std::byte* onHost_;
};

/// A device's allocator, and the buffers that it has given to Tenon's. It is never destroyed.
class Memory {
 public:
  Memory(const PhysicalDevice& physical, VkDevice device);

  /// A device address, or for pinned memory the host's. Null if there is no room.
  [[nodiscard]] void* allocate(MemoryKind kind, std::size_t bytes);
  void release(MemoryKind kind, void* data) noexcept;

  /// For an address within memory of that kind, the other side's. Null if it has none.
  [[nodiscard]] std::byte* otherAddressOf(MemoryKind kind, const std::byte* address);

 private:
  friend Buffer;

  const PhysicalDevice& physical_;
  VkDevice device_;
  VmaAllocator allocator_ = nullptr;
  std::mutex mutex_;
  std::map<std::pair<MemoryKind, const std::byte*>, std::unique_ptr<Buffer>> buffers_;
};

}  // namespace tenon::vulkan
