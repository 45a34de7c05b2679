#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <tenon/backend/spin_lock.hpp>
#include <tenon/export.hpp>

namespace tenon::detail {

class Allocator;
class StreamState;
struct Forms;

/// A place in a stream's work: a stream counts the ops that it is given.
struct Stamp {
  StreamState* stream = nullptr;
  std::uint64_t tick = 0;
};

/// A piece of memory and the queued work that may still use it. The stamps stay with the memory when it is
/// freed and reused, which is what makes a free stream-ordered.
struct Block {
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  StreamState* owner = nullptr;  ///< The stream that last allocated it.
  Stamp write;
  std::vector<Stamp> reads;  ///< The latest on each stream.

  [[nodiscard]] bool isIdle() const;
  /// Swallows errors, for the sake of destructors. They come up again at the next use of the device.
  void waitUntilIdle() const noexcept;
};

/// The memory of a TensorImpl.
class TENON_API Storage {
 public:
  Storage(Allocator& allocator, std::int64_t bytes) noexcept;
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// Either may be called once, before first use.
  void useAllocator(Allocator& allocator) noexcept;
  void useOutsideMemory(std::byte* data, bool readOnly, std::function<void()> deleter);

  /// Stands for memory whose uses the caller orders. Unlike the two above, it may be called again.
  void standFor(std::byte* data) noexcept {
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

  /// Allocates without locking, for storage that no other thread can see yet.
  void allocateNow(StreamState* stream);

  /// Notes a use that has been queued, after `acquire` on the same stream.
  void stamp(Stamp use, bool writes) noexcept;

  void makeReadOnly() noexcept { readOnly_ = true; }

  std::shared_ptr<Forms> forms;  ///< Null unless the storage is frozen.

 private:
  void allocateAndOrder(StreamState* stream, bool writes);

  std::atomic<std::byte*> data_ = nullptr;
  Allocator* allocator_ = nullptr;
  std::int64_t bytes_;
  bool asynchronous_ = false;
  bool readOnly_ = false;
  SpinLock mutex_;
  Block block_;
  std::function<void()> deleter_;
};

}  // namespace tenon::detail
