#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include <tenon/backend/cache.hpp>
#include <tenon/backend/tensor_impl.hpp>

#include "core/block.hpp"
#include "core/spin_lock.hpp"

namespace tenon::detail {

class Allocator;

/// The memory of a TensorImpl, and the order of its uses.
class Storage {
 public:
  /// It keeps `data` up to date.
  Storage(std::atomic<std::byte*>& data, Allocator& allocator, std::int64_t bytes) noexcept;
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// Either may be called once, before first use.
  void useAllocator(Allocator& allocator) noexcept;
  void useOutsideMemory(std::byte* data, bool readOnly, std::function<void()> deleter);

  /// Points it at memory whose uses the caller orders. Unlike the two above, it may be called again.
  void bind(std::byte* data) noexcept {
    allocator_ = nullptr;
    asynchronous_ = false;
    data_.store(data, std::memory_order_release);
  }

  /// Null until first use.
  [[nodiscard]] std::byte* data() const noexcept { return data_.load(std::memory_order_acquire); }
  [[nodiscard]] bool isReadOnly() const noexcept { return readOnly_; }
  [[nodiscard]] bool isOutside() const noexcept { return allocator_ == nullptr; }
  [[nodiscard]] Allocator* allocator() const noexcept { return allocator_; }

  /// Allocates if need be, and makes `stream` (or, if that is null, the host) wait for conflicting uses.
  void acquire(StreamState* stream, bool writes) {
    if (asynchronous_ || data() == nullptr) allocateAndOrder(stream, writes);
  }

  /// Allocates on the host, with no atomic exchange, for storage that no other thread can see yet.
  void allocateNow() { allocate(nullptr, /*isShared=*/false); }

  /// Notes a use that has been queued, after `acquire` on the same stream.
  void stamp(Stamp use, bool writes) noexcept;

  void makeReadOnly() noexcept { readOnly_ = true; }

  std::shared_ptr<backend::Cache<const Tensor>> packedLayouts;  ///< Null unless the storage is frozen.
  std::uint32_t bufferIndex = 0;                                ///< Its place in a recording, if it is a placeholder.

 private:
  void allocate(StreamState* stream, bool isShared);
  void allocateAndOrder(StreamState* stream, bool writes);

  std::atomic<std::byte*>& data_;
  std::atomic<Block*> block_ = nullptr;  // For outside memory, it only holds the stamps.
  Allocator* allocator_ = nullptr;
  std::int64_t bytes_;
  bool asynchronous_ = false;
  bool readOnly_ = false;
  SpinLock mutex_;  // Guards the block's stamps.
  std::function<void()> deleter_;
};

}  // namespace tenon::detail
