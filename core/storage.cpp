#include <algorithm>
#include <mutex>

#include <tenon/backend/storage.hpp>
#include <tenon/backend/tensor_impl.hpp>

#include "core/device_state.hpp"
#include "core/poison.hpp"
#include "core/scratch.hpp"

namespace tenon {
namespace detail {

bool Block::isIdle() const {
  const auto isOver = [](Stamp use) { return use.stream == nullptr || use.stream->hasReached(use.tick); };
  return isOver(write) && std::ranges::all_of(reads, isOver);
}

void Block::waitUntilIdle() const noexcept {
  const auto wait = [](Stamp use) {
    try {
      if (use.stream != nullptr) use.stream->synchronizeTo(use.tick);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  };
  wait(write);
  std::ranges::for_each(reads, wait);
}

Storage::Storage(Allocator& allocator, std::int64_t bytes) noexcept : bytes_(bytes) { useAllocator(allocator); }

Storage::~Storage() {
  if (isOutside()) {
    block_.waitUntilIdle();
    if (deleter_) deleter_();
  } else if (block_.data != nullptr) {
    if (allocator_->device().isHost) exposeOnly(block_, 0);
    allocator_->free(std::move(block_));
  }
}

void Storage::useAllocator(Allocator& allocator) noexcept {
  allocator_ = &allocator;
  asynchronous_ = allocator.device().defaultStream != nullptr;
}

void Storage::useOutsideMemory(std::byte* data, bool readOnly, std::function<void()> deleter) {
  allocator_ = nullptr;
  readOnly_ = readOnly;
  deleter_ = std::move(deleter);
  data_ = data;
}

void Storage::allocateNow(StreamState* stream) {
  if (std::byte* const scratch = ScratchScope::take(*allocator_, bytes_)) return standFor(scratch);
  block_ = allocator_->allocate(bytes_, stream);
  if (allocator_->device().isHost) exposeOnly(block_, bytes_);
  data_.store(block_.data, std::memory_order_release);
}

void Storage::allocateAndOrder(StreamState* stream, bool writes) {
  if (allocator_ != nullptr) allocator_->device().requireUsable();
  std::unique_lock lock(mutex_);
  if (data() == nullptr && !isOutside()) allocateNow(stream);
  if (!asynchronous_) return;
  if (stream == nullptr) {
    std::vector<Stamp> uses = writes ? block_.reads : std::vector<Stamp>();
    uses.push_back(block_.write);
    lock.unlock();
    for (const Stamp use : uses) {
      if (use.stream == nullptr) continue;
      use.stream->synchronizeTo(use.tick);
      use.stream->reportFault();
    }
    return;
  }
  stream->waitFor(block_.write);
  if (writes) {
    for (const Stamp use : block_.reads) stream->waitFor(use);
  } else if (std::ranges::find(block_.reads, stream, &Stamp::stream) == block_.reads.end()) {
    block_.reads.push_back({stream, 0});  // Made here, so that `stamp` cannot fail.
  }
}

void Storage::stamp(Stamp use, bool writes) noexcept {
  if (!asynchronous_) return;
  const std::scoped_lock lock(mutex_);
  if (writes) {
    block_.write = use;
    return;
  }
  for (Stamp& read : block_.reads) {
    if (read.stream == use.stream) read = use;
  }
}

}  // namespace detail

TensorImpl::TensorImpl(Device device, DType dtype, std::int64_t capacity) noexcept
    : capacity_(capacity), storage_(detail::stateOf(device).memory, capacity * itemSize(dtype)) {}

}  // namespace tenon
