#include "core/storage.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/device_state.hpp"
#include "core/poison.hpp"
#include "core/scratch.hpp"

namespace tenon {
namespace detail {

Storage::Storage(std::atomic<std::byte*>& data, Allocator& allocator, std::int64_t bytes) noexcept
    : data_(data), bytes_(bytes) {
  useAllocator(allocator);
}

Storage::~Storage() {
  Block* const block = block_.load(std::memory_order_relaxed);
  if (isOutside()) {
    if (block != nullptr) std::unique_ptr<Block>(block)->stamps.waitUntilIdle();
    if (deleter_) deleter_();
  } else if (block != nullptr) {
    if (allocator_->device().isHost) exposeOnly(*block, 0);
    allocator_->free(block);
  }
}

void Storage::useAllocator(Allocator& allocator) noexcept {
  allocator_ = &allocator;
  asynchronous_ = allocator.device().defaultStream != nullptr;
}

void Storage::useOutsideMemory(std::byte* data, bool readOnly, std::function<void()> deleter) {
  if (asynchronous_) block_ = new Block;
  allocator_ = nullptr;
  readOnly_ = readOnly;
  deleter_ = std::move(deleter);
  data_ = data;
}

void Storage::allocate(StreamState* stream, bool isShared) {
  if (std::byte* const scratch = ScratchScope::take(*allocator_, bytes_)) return bind(scratch);
  Block* block = allocator_->allocate(bytes_, stream);
  if (allocator_->device().isHost) exposeOnly(*block, bytes_);
  if (!isShared) {
    block_.store(block, std::memory_order_relaxed);
  } else if (Block* first = nullptr; !block_.compare_exchange_strong(first, block)) {
    allocator_->free(std::exchange(block, first));  // Another thread's first use came at the same time.
  }
  data_.store(block->data, std::memory_order_release);
}

void Storage::allocateAndOrder(StreamState* stream, bool writes) {
  if (allocator_ != nullptr) allocator_->device().requireUsable();
  if (data() == nullptr && !isOutside()) allocate(stream, /*isShared=*/true);
  if (!asynchronous_) return;

  std::vector<Stamp> conflicts;  // It stays empty, and so off the heap, while one stream does all the work.
  {
    const std::scoped_lock lock(mutex_);
    auto& [write, reads] = block_.load()->stamps;
    const auto note = [&](Stamp use) {
      if (use.stream == nullptr || use.stream == stream) return;
      if (stream == nullptr || !use.stream->hasReached(use.tick)) conflicts.push_back(use);
    };
    note(write);
    if (writes) {
      std::ranges::for_each(reads, note);
    } else if (stream != nullptr && std::ranges::find(reads, stream, &Stamp::stream) == reads.end()) {
      reads.push_back({stream, 0});  // Made here, so that `stamp` cannot fail.
    }
  }
  for (const Stamp use : conflicts) {
    if (stream != nullptr) {
      stream->waitFor(use);
    } else {
      use.stream->synchronizeTo(use.tick);
      use.stream->reportFault();
    }
  }
}

void Storage::stamp(Stamp use, bool writes) noexcept {
  if (!asynchronous_) return;
  const std::scoped_lock lock(mutex_);
  Stamps& stamps = block_.load()->stamps;
  if (writes) {
    stamps.write = use;
    return;
  }
  for (Stamp& read : stamps.reads) {
    if (read.stream == use.stream) read = use;
  }
}

}  // namespace detail

TensorImpl::TensorImpl(Device device, DType dtype, std::int64_t capacity) noexcept : capacity_(capacity) {
  static_assert(sizeof(detail::Storage) <= sizeof(storage_) && alignof(detail::Storage) <= alignof(void*));
  new (storage_.data()) detail::Storage(data_, detail::stateOf(device).memory, capacity * itemSize(dtype));
}

TensorImpl::~TensorImpl() { std::destroy_at(&storage()); }

}  // namespace tenon
