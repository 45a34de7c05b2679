#include "onnx/cache_store.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include <tenon/backend/frozen.hpp>

namespace tenon::onnx {
namespace {

std::int64_t roundedUp(std::int64_t count, std::int64_t step) { return (count + step - 1) / step * step; }

}  // namespace

std::int64_t capacityFor(std::int64_t length) {
  constexpr std::int64_t kMin = 128;
  const auto power = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length)));
  return roundedUp(std::max(length, kMin), std::max(kMin, power / 4));
}

std::shared_ptr<CacheStore::Buffers> CacheStore::claim(std::span<const Tensor> inputs, std::int64_t capacity) {
  const Tensor& first = inputs[caches_[0].past];
  std::shared_ptr<Buffers> own;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(all_, [&](const auto& one) { return one->storage.sharesStorage(first); });
    if (found != all_.end()) own = *found;
  }
  std::int64_t length = first.size(caches_[0].axis);
  const bool isClaimed = own && holds(*own, inputs, capacity) && !backend::isFrozen(own->storage) &&
                         own->filled.compare_exchange_strong(length, Buffers::kClaimed);
  return isClaimed ? own : copyOf(inputs, capacity);
}

std::int64_t CacheStore::bytesInUse() {
  std::vector<std::shared_ptr<Buffers>> unseen;  // They are freed outside the lock.
  const std::scoped_lock lock(mutex_);
  for (std::shared_ptr<Buffers>& buffers : all_) {
    if (buffers.use_count() > 1 || !detail::isSoleView(buffers->storage)) continue;
    bytes_ -= bytesOf(buffers->storage);
    unseen.push_back(std::move(buffers));
  }
  std::erase(all_, nullptr);
  return bytes_;
}

bool CacheStore::holds(const Buffers& buffers, std::span<const Tensor> inputs, std::int64_t capacity) const {
  for (std::size_t k = 0; k < caches_.size(); ++k) {
    const Tensor& past = inputs[caches_[k].past];
    const Layout& layout = buffers.layouts[k];
    Shape shape = past.shape();
    shape[caches_[k].axis] = capacity;
    if (!past.sharesStorage(buffers.storage) || shape != layout.shape || past.layout().offset != layout.offset)
      return false;
    for (int axis = 0; axis < past.rank(); ++axis) {
      if (past.size(axis) > 1 && past.strides()[axis] != layout.strides[axis]) return false;
    }
  }
  return true;
}

std::shared_ptr<CacheStore::Buffers> CacheStore::copyOf(std::span<const Tensor> inputs, std::int64_t capacity) {
  constexpr std::int64_t kAlignment = 128;  // In elements. A plan would copy an input that is not aligned.
  const DType dtype = inputs[caches_[0].past].dtype();
  const auto buffers = std::make_shared<Buffers>();
  std::int64_t size = 0;
  for (const Cache& cache : caches_) {
    Shape shape = inputs[cache.past].shape();
    shape[cache.axis] = capacity;
    Layout& layout = buffers->layouts.emplace_back(Tensor(shape, dtype, device_).layout());
    layout.offset = std::exchange(size, size + roundedUp(shape.product(), kAlignment));
    if (size > INT64_MAX / 16) fail<OutOfMemoryError>("run: there is no memory for caches of {}", shape);
  }
  buffers->storage = Tensor({size}, dtype, device_);
  static_cast<void>(bytesInUse());
  {
    const std::scoped_lock lock(mutex_);
    const std::int64_t bytes = bytesOf(buffers->storage);
    if (bytes > room_ - bytes_) {
      fail<OutOfMemoryError>("run: the caches need {} bytes, and the model's memory limit leaves {}", bytes,
                             room_ - bytes_);
    }
    all_.push_back(buffers);
    bytes_ += bytes;
  }
  buffers->storage.fill(0);
  for (std::size_t k = 0; k < caches_.size(); ++k) {
    const Tensor& past = inputs[caches_[k].past];
    (*buffers)[k].slice(caches_[k].axis, {.stop = past.size(caches_[k].axis)}).copyCast(past);
  }
  return buffers;
}

}  // namespace tenon::onnx
