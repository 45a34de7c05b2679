#include "core/allocator.hpp"

#include <algorithm>
#include <bit>

#include "core/device_state.hpp"
#include "core/fail.hpp"

namespace tenon::detail {
namespace {

constexpr std::int64_t kMiB = std::int64_t{1} << 20;
constexpr std::int64_t kLargestRequest = std::int64_t{1} << 60;

/// While a stream is never idle, none of its blocks is known to be. Pinning more memory takes far longer than a
/// transfer, so the host waits for a block once it has passed over this many.
constexpr int kMostBusyBlocks = 4;

int log2Below(std::int64_t bytes) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bytes - 1))) - 1;
}

/// Rounding lets near sizes share blocks, and wastes at most an eighth. Huge blocks waste at most 2 MiB.
std::int64_t roundUp(std::int64_t bytes) {
  if (bytes <= 64) return 64;
  const std::int64_t step =
      bytes > 256 * kMiB ? 2 * kMiB : std::max<std::int64_t>(64, std::int64_t{1} << (log2Below(bytes) - 3));
  return (bytes + step - 1) & -step;
}

}  // namespace

std::vector<Block>& Allocator::binOf(std::int64_t bytes) {
  const int doubling = log2Below(bytes);
  const std::int64_t eighth = ((bytes - 1) >> (doubling - 3)) % kBinsADoubling;
  return bins_[static_cast<std::size_t>(std::int64_t{doubling} * kBinsADoubling + eighth)];
}

void Allocator::countAllocation(std::int64_t bytes) {
  ++stats_.allocations;
  stats_.inUse += bytes;
  stats_.peakInUse = std::max(stats_.peakInUse, stats_.inUse);
}

Block Allocator::allocate(std::int64_t bytes, StreamState* stream) {
  const std::int64_t rounded = roundUp(std::min(bytes, kLargestRequest));
  {
    const std::scoped_lock lock(mutex_);
    std::vector<Block>& bin = binOf(rounded);
    int busy = 0;
    for (auto cached = bin.rbegin(); cached != bin.rend(); ++cached) {
      if (cached->bytes < rounded) continue;
      const bool isOwn = stream != nullptr && cached->owner == stream;
      if (!isOwn && !cached->isIdle() && (stream != nullptr || ++busy < kMostBusyBlocks)) continue;
      Block block = std::move(*cached);
      bin.erase(std::next(cached).base());
      block.owner = stream;
      stats_.cached -= block.bytes;
      countAllocation(block.bytes);
      return block;
    }
  }
  return allocateFromSystem(bytes, rounded, stream);
}

Block Allocator::allocateFromSystem(std::int64_t requested, std::int64_t bytes, StreamState* stream) {
  device_.requireUsable();
  const std::scoped_lock systemLock(systemMutex_);
  const auto attempt = [&]() -> void* {
    const MemoryStats now = stats();
    if (bytes == kLargestRequest || bytes > limit_ - now.inUse - now.cached) return nullptr;
    return device_.backend.allocate(device_.index, kind_, static_cast<std::size_t>(bytes));
  };

  // A program whose sizes keep changing would otherwise fill the machine with blocks that it never reuses.
  if (const MemoryStats now = stats(); now.cached > 2 * now.peakInUse + 256 * kMiB) releaseCache();
  void* data = attempt();
  if (data == nullptr) {
    releaseCache();
    data = attempt();
  }
  if (data == nullptr) {
    fail<OutOfMemoryError>(device_.name, "out of {}memory: asked for {} bytes with {} bytes in use{}",
                           kind_ == MemoryKind::Pinned ? "pinned " : "", requested, stats().inUse,
                           limit_ == kNoLimit ? "" : fmt::format(" and a limit of {} bytes", limit_));
  }
  const std::scoped_lock lock(mutex_);
  ++stats_.systemAllocations;
  countAllocation(bytes);
  return {.data = static_cast<std::byte*>(data), .bytes = bytes, .owner = stream, .write = {}, .reads = {}};
}

void Allocator::free(Block&& block) noexcept {
  const std::int64_t bytes = block.bytes;
  std::unique_lock lock(mutex_);
  stats_.inUse -= bytes;
  try {
    binOf(bytes).push_back(std::move(block));
    stats_.cached += bytes;
  } catch (const std::bad_alloc&) {
    lock.unlock();
    release(block);  // NOLINT(bugprone-use-after-move): a failed push_back moves nothing.
  }
}

void Allocator::release(const Block& block) noexcept {
  if (device_.isLostToFork()) return;
  block.waitUntilIdle();
  device_.backend.release(device_.index, kind_, block.data);
}

void Allocator::releaseCache() noexcept {
  const std::scoped_lock systemLock(systemMutex_);
  for (std::vector<Block>& bin : bins_) {
    std::vector<Block> blocks;
    {
      const std::scoped_lock lock(mutex_);
      blocks.swap(bin);
      for (const Block& block : blocks) stats_.cached -= block.bytes;
    }
    for (const Block& block : blocks) release(block);
  }
}

MemoryStats Allocator::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void Allocator::resetPeak() {
  const std::scoped_lock lock(mutex_);
  stats_.peakInUse = stats_.inUse;
}

void Allocator::setLimit(std::optional<std::int64_t> bytes) {
  const std::scoped_lock systemLock(systemMutex_);
  limit_ = bytes.value_or(kNoLimit);
  if (const MemoryStats now = stats(); now.inUse + now.cached > limit_) releaseCache();
}

}  // namespace tenon::detail
