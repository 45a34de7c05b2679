#include "core/allocator.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/device_state.hpp"
#include "core/eviction.hpp"
#include "core/fail.hpp"

namespace tenon::detail {
namespace {

constexpr std::int64_t kLargestRequest = std::int64_t{1} << 60;

/// What the budget allows beyond its share of the peak, so that small programs never give anything back.
constexpr std::int64_t kBudgetSlack = std::int64_t{4} << 20;

/// Asking a GPU for its size takes a while, and no device is tight below this.
constexpr std::int64_t kAsksForSizeAt = std::int64_t{64} << 20;

/// While a stream is never idle, none of its blocks is known to be. Pinning more memory takes far longer than a
/// transfer, so the host waits for a block once it has passed over this many.
constexpr std::size_t kMaxBusyBlocks = 4;

bool isAnySegment(const Block& /*segment*/) { return true; }

}  // namespace

struct Allocator::Request {
  std::int64_t asked;
  std::int64_t bytes;
  StreamState* stream;
  bool hasPolled = false;
  bool isLastResort = false;
  /// The streams of the first blocks that were passed over. They are polled once the lock is gone.
  std::array<StreamState*, kMaxBusyBlocks> busy{};
  std::size_t busyCount = 0;

  [[nodiscard]] bool owns(const Block& block) const { return stream != nullptr && block.owner == stream; }

  [[nodiscard]] Block* firstUsable(Block* list) {
    for (Block* block = list; block != nullptr; block = block->older) {
      if (block->bytes < bytes) continue;
      StreamState* const user = owns(*block) || isLastResort ? nullptr : block->stamps.busyStream();
      if (user == nullptr) return block;
      if (busyCount < busy.size()) busy[busyCount++] = user;
      if (stream == nullptr && hasPolled && busyCount == busy.size()) return block;
    }
    return nullptr;
  }
};

// Every op pays for this and for `free`, so each is one function, apart from what is rare.
[[gnu::flatten]] Block* Allocator::allocate(std::int64_t bytes, StreamState* stream) {
  Request request{bytes, FreeLists::roundUp(std::min(bytes, kLargestRequest)), stream};
  Block* const block = takeCached(request);
  return block != nullptr ? block : allocateAfterMiss(request);
}

Block* Allocator::takeCached(Request& request) {
  const std::scoped_lock lock(mutex_);
  if (request.bytes > limit_ - stats_.inUse) return nullptr;
  std::size_t sizeClass = FreeLists::classOf(request.bytes);
  Block* block = request.firstUsable(free_.newest(sizeClass));
  if (block != nullptr) {
    free_.remove(*block);
  } else {
    // A segment that is partly in use cannot go, so where memory is tight it could fail a request that would fit.
    const bool isTight = reserved() > std::min(limit_, deviceBytes_.value_or(kNoLimit)) / 2;
    const bool splits =
        request.isLastResort || (request.bytes > FreeLists::kSmallBytes && !isTight && exceedsBudget(request.bytes));
    while (splits && block == nullptr && ++sizeClass < FreeLists::kClasses) {
      block = request.firstUsable(free_.newest(sizeClass));
    }
    if (block == nullptr) return nullptr;
    const std::int64_t part = std::max(request.bytes, FreeLists::kSmallBytes);  // That keeps the rest aligned.
    part < block->bytes ? free_.removePart(*block, part) : free_.remove(*block);
  }
  stats_.cached -= block->bytes;
  return handOut(block, request.stream);
}

[[gnu::noinline]] Block* Allocator::allocateAfterMiss(Request& request) {
  device_.requireUsable();
  if (const std::size_t count = std::exchange(request.busyCount, 0); count > 0) {
    std::ranges::for_each_n(request.busy.begin(), static_cast<std::ptrdiff_t>(count), &StreamState::poll);
    request.hasPolled = true;
    if (Block* const block = takeCached(request)) return block;
  }
  const auto isOverBudget = [&] { return reserved() <= limit_ / 2 && exceedsBudget(request.bytes); };
  // Another stream's busy segments stay: they are in use, and waiting for them would make the streams take turns.
  releaseSegments(isOverBudget, [&](const Block& segment) {
    return request.owns(segment) || segment.stamps.busyStream() == nullptr;
  });
  if (Block* const block = takeNewSegment(request)) return block;
  releaseCache();
  if (Block* const block = takeNewSegment(request)) return block;
  evictCaches(device_);
  releaseCache();
  if (Block* const block = takeNewSegment(request)) return block;
  request.isLastResort = true;
  if (Block* const block = takeCached(request)) return block;

  const std::scoped_lock lock(systemMutex_);
  fail<OutOfMemoryError>(device_.name, "out of {}memory: asked for {} bytes with {} bytes in use{}",
                         kind_ == MemoryKind::Pinned ? "pinned " : "", request.asked, stats().inUse,
                         limit_ == kNoLimit ? "" : fmt::format(" and a limit of {} bytes", limit_));
}

Block* Allocator::takeNewSegment(const Request& request) {
  const std::scoped_lock systemLock(systemMutex_);
  const MemoryStats now = stats();
  if (request.bytes == kLargestRequest || request.bytes > limit_ - now.inUse - now.cached) return nullptr;
  if (!deviceBytes_ && now.inUse + now.cached + request.bytes > kAsksForSizeAt) {
    const std::int64_t bytes = device_.backend.memoryBytes(device_.index);
    const std::scoped_lock lock(mutex_);
    deviceBytes_ = bytes > 0 ? bytes : kNoLimit;
  }
  auto block = std::make_unique<Block>();
  FreeLists::setBytes(*block, request.bytes);
  block->data =
      static_cast<std::byte*>(device_.backend.allocate(device_.index, kind_, static_cast<std::size_t>(request.bytes)));
  if (block->data == nullptr) return nullptr;
  const std::scoped_lock lock(mutex_);
  ++stats_.systemAllocations;
  return handOut(block.release(), request.stream);
}

bool Allocator::exceedsBudget(std::int64_t moreBytes) const noexcept {
  const std::int64_t peak = std::max(stats_.peakInUse, stats_.inUse + moreBytes);
  return reserved() + moreBytes > peak + (peak - std::min(settledBytes_, stats_.inUse)) / 8 + kBudgetSlack;
}

Block* Allocator::handOut(Block* block, StreamState* stream) noexcept {
  block->owner = stream;
  ++stats_.allocations;
  stats_.inUse += block->bytes;
  stats_.peakInUse = std::max(stats_.peakInUse, stats_.inUse);
  return block;
}

[[gnu::flatten]] void Allocator::free(Block* block) noexcept {
  const std::scoped_lock lock(mutex_);
  stats_.inUse -= block->bytes;
  stats_.cached += block->bytes;
  free_.add(block);
}

template <class Condition, class Predicate>
void Allocator::releaseSegments(const Condition& needsRoom, const Predicate& mayGo) noexcept {
  const std::scoped_lock systemLock(systemMutex_);
  Block* going = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    for (std::size_t sizeClass = FreeLists::kClasses; sizeClass-- > 0 && needsRoom();) {
      for (Block* next = free_.newest(sizeClass); next != nullptr && needsRoom();) {
        Block* const block = std::exchange(next, next->older);
        if (!block->isWholeSegment() || !mayGo(*block)) continue;
        free_.remove(*block);
        stats_.cached -= block->bytes;
        block->older = std::exchange(going, block);
      }
    }
  }
  while (going != nullptr) {
    const std::unique_ptr<Block> segment(std::exchange(going, going->older));
    if (device_.isLostToFork()) continue;
    segment->stamps.waitUntilIdle();
    device_.backend.release(device_.index, kind_, segment->data);
  }
}

void Allocator::releaseCache() noexcept {
  releaseSegments([] { return true; }, isAnySegment);
}

MemoryStats Allocator::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void Allocator::resetPeak() {
  const std::scoped_lock lock(mutex_);
  stats_.peakInUse = stats_.inUse;
}

void Allocator::noteSettled() noexcept {
  const std::scoped_lock lock(mutex_);
  settledBytes_ = stats_.inUse;
}

void Allocator::setLimit(std::optional<std::int64_t> bytes) {
  {
    const std::scoped_lock systemLock(systemMutex_);
    const std::scoped_lock lock(mutex_);
    limit_ = bytes.value_or(kNoLimit);
  }
  releaseSegments([this] { return reserved() > limit_; }, isAnySegment);
}

}  // namespace tenon::detail
