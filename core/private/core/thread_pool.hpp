#pragma once

#include <cstddef>

namespace tenon::detail {

/// Work in parts, which may run at the same time.
class ParallelJob {
 public:
  /// Once for each part. The caller's own is part 0.
  virtual void run(std::size_t part) noexcept = 0;

 protected:
  ~ParallelJob() = default;
};

/// Offers every part but the first to an idle thread of the process's pool. The caller runs those that no thread has
/// begun, so it never waits for one to wake or to start. Other callers get other threads, up to one for each CPU.
void runOnPool(ParallelJob& job, std::size_t parts);

/// Whether this thread is in a part.
[[nodiscard]] bool isInParallelJob() noexcept;

}  // namespace tenon::detail
