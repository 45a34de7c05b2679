#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include <tenon/backend/mutex.hpp>
#include <tenon/memory.hpp>

#include "core/free_lists.hpp"
#include "core/spin_lock.hpp"

namespace tenon::detail {

/// Caches one kind of a device's memory, within a budget a little above the peak in use. A request gets the first of:
///
/// 1. a free block of its size class;
/// 2. a new segment, if the budget has room for one;
/// 3. a part of the smallest larger free block, unless over half of the device or of the limit is taken;
/// 4. a new segment, for which free ones are given back.
///
/// A freed block keeps its stamps, so it is safe for any stream to take. A stream takes only its own or an idle one,
/// so that reuse never makes it wait. The host may have to.
class Allocator {
 public:
  Allocator(DeviceState& device, MemoryKind kind) noexcept : device_(device), kind_(kind) {}

  [[nodiscard]] DeviceState& device() const noexcept { return device_; }
  [[nodiscard]] MemoryKind kind() const noexcept { return kind_; }

  /// `stream` is the first user, or null for the host. Throws OutOfMemoryError once the device's caches are empty.
  [[nodiscard]] Block* allocate(std::int64_t bytes, StreamState* stream);

  /// Calls no backend, so it is safe while the process exits.
  void free(Block* block) noexcept;

  [[nodiscard]] MemoryStats stats() const;
  /// Gives back every segment that is wholly free.
  void releaseCache() noexcept;
  void resetPeak();
  /// What is in use now, such as a model's weights, is there to stay, and earns the cache no share of the budget.
  void noteSettled() noexcept;
  void setLimit(std::optional<std::int64_t> bytes);

  void lockForFork() noexcept { mutex_.lock(); }
  void unlockAfterFork() noexcept { mutex_.unlock(); }

 private:
  struct Request;
  static constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] Block* takeCached(Request& request);
  [[nodiscard]] Block* allocateAfterMiss(Request& request);
  [[nodiscard]] Block* takeNewSegment(const Request& request);
  /// While `needsRoom()`, gives back the free segments that `mayGo`, the largest first.
  template <class Condition, class Predicate>
  void releaseSegments(const Condition& needsRoom, const Predicate& mayGo) noexcept;

  // With `mutex_` held
  [[nodiscard]] std::int64_t reserved() const noexcept { return stats_.inUse + stats_.cached; }
  [[nodiscard]] bool exceedsBudget(std::int64_t moreBytes) const noexcept;
  Block* handOut(Block* block, StreamState* stream) noexcept;

  DeviceState& device_;
  MemoryKind kind_;
  backend::RecursiveMutex systemMutex_;  // Taken first. Guards calls to the backend.
  mutable SpinLock mutex_;               // Guards the rest.
  std::int64_t limit_ = kNoLimit;
  std::optional<std::int64_t> deviceBytes_;  // It and the limit change under both locks.
  MemoryStats stats_;
  std::int64_t settledBytes_ = 0;
  FreeLists free_;
};

}  // namespace tenon::detail
