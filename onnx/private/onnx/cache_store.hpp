#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include <tenon/backend/mutex.hpp>

#include "onnx/caches.hpp"

namespace tenon::onnx {

/// The capacity of the bucket that a length is in: 128, 256, 384, 512, 768, 1024, 1536 and so on.
[[nodiscard]] std::int64_t capacityFor(std::int64_t length);

/// The memory of the caches that a model has handed out. Threads may share it.
class CacheStore {
 public:
  /// One storage, with a buffer for each cache. The buffers hold zeros past the length that is filled.
  struct Buffers {
    /// While a run appends, and for good if it fails, since it may have left anything in the room.
    static constexpr std::int64_t kClaimed = -1;

    Tensor storage;
    std::vector<Layout> layouts;
    std::atomic<std::int64_t> filled = kClaimed;

    [[nodiscard]] Tensor operator[](std::size_t cache) const { return storage.withLayout(layouts[cache]); }
  };

  /// The caches and the runs may take `room` bytes.
  CacheStore(std::span<const Cache> caches, Device device, std::int64_t room)
      : caches_(caches), device_(device), room_(room) {}

  /// Buffers of that capacity that start with the pasts among the model's inputs, and whose room is the caller's alone
  /// until it sets `filled`. They are the pasts' own if no run has appended to those yet, and otherwise a copy.
  [[nodiscard]] std::shared_ptr<Buffers> claim(std::span<const Tensor> inputs, std::int64_t capacity);

  /// Frees the storages that no one else sees any more, and gives the size of the rest.
  [[nodiscard]] std::int64_t bytesInUse();

 private:
  [[nodiscard]] bool holds(const Buffers& buffers, std::span<const Tensor> inputs, std::int64_t capacity) const;
  [[nodiscard]] std::shared_ptr<Buffers> copyOf(std::span<const Tensor> inputs, std::int64_t capacity);

  std::span<const Cache> caches_;
  Device device_;
  std::int64_t room_;
  backend::Mutex mutex_;
  std::vector<std::shared_ptr<Buffers>> all_;
  std::atomic<std::int64_t> bytes_ = 0;
};

}  // namespace tenon::onnx
