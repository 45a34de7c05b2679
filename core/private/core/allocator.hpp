#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>
#include <vector>

#include <tenon/backend/storage.hpp>
#include <tenon/memory.hpp>

namespace tenon::detail {

/// Caches one kind of a device's memory. A freed block keeps its stamps, so it is safe for any stream to take;
/// a stream takes only its own or an idle one, so that reuse never makes it wait. The host may have to.
class Allocator {
 public:
  Allocator(DeviceState& device, MemoryKind kind) noexcept : device_(device), kind_(kind) {}

  [[nodiscard]] DeviceState& device() const noexcept { return device_; }
  [[nodiscard]] MemoryKind kind() const noexcept { return kind_; }

  /// `stream` is the first user, or null for the host. Throws OutOfMemoryError.
  [[nodiscard]] Block allocate(std::int64_t bytes, StreamState* stream);

  /// Calls no backend unless the host is out of memory, so it is safe while the process exits.
  void free(Block&& block) noexcept;

  [[nodiscard]] MemoryStats stats() const;
  void releaseCache() noexcept;
  void resetPeak();
  void setLimit(std::optional<std::int64_t> bytes);

 private:
  static constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();
  static constexpr int kBinsADoubling = 8;

  [[nodiscard]] Block allocateFromSystem(std::int64_t requested, std::int64_t bytes, StreamState* stream);
  [[nodiscard]] std::vector<Block>& binOf(std::int64_t bytes);
  void countAllocation(std::int64_t bytes);
  void release(const Block& block) noexcept;

  DeviceState& device_;
  MemoryKind kind_;
  std::recursive_mutex systemMutex_;  // Taken first. Guards calls to the backend, and the limit.
  std::int64_t limit_ = kNoLimit;
  mutable SpinLock mutex_;  // Guards the rest.
  MemoryStats stats_;
  std::array<std::vector<Block>, std::size_t{64} * kBinsADoubling> bins_;
};

}  // namespace tenon::detail
