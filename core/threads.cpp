#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <vector>

#include <tenon/backend/parallel.hpp>
#include <tenon/backend/run_scope.hpp>
#include <tenon/threads.hpp>

#include "core/cpu_quota.hpp"
#include "core/fail.hpp"
#include "core/thread_pool.hpp"

namespace tenon {
namespace {

constexpr int kMaxThreads = 1024;

std::atomic<int> threadSetting = 0;  // Until first use.

int defaultThreadCount() {
  const char* const setting = secure_getenv("OMP_NUM_THREADS");  // Of a list, the first counts.
  const std::int64_t given = setting != nullptr ? std::strtoll(setting, nullptr, 10) : 0;
  return static_cast<int>(std::min<std::int64_t>(given > 0 ? given : detail::usableCpus(), kMaxThreads));
}

/// Each part is an equal stretch of the range, so that a thread meets the same data from one op to the next. A long
/// stretch is cut into chunks, which a thread that has finished its own takes from slower ones.
class RangeJob final : public detail::ParallelJob {
 public:
  RangeJob(std::int64_t count, std::int64_t grain, std::int64_t parts, backend::RangeFunction function,
           const void* closure)
      : count_(count),
        parts_(parts),
        chunks_(std::clamp<std::int64_t>(count / parts / grain / 16, 1, 4)),
        function_(function),
        closure_(closure),
        taken_(chunks_ > 1 ? parts : 0) {}

  void run(std::size_t own) noexcept override try {
    const auto first = static_cast<std::int64_t>(own);
    if (chunks_ == 1) return runChunk(first);
    for (std::int64_t turn = 0; turn < parts_; ++turn) {
      const std::int64_t part = (first + turn) % parts_;
      std::atomic<std::int64_t>& taken = taken_[part].count;
      while (!hasFailed_ && taken < chunks_) {
        if (const std::int64_t chunk = taken++; chunk < chunks_) runChunk(part * chunks_ + chunk);
      }
    }
  } catch (...) {
    if (!hasFailed_.exchange(true)) failure_ = std::current_exception();
  }

  void rethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(64) Taken {
    std::atomic<std::int64_t> count = 0;
  };

  void runChunk(std::int64_t chunk) const {
    const std::int64_t all = parts_ * chunks_;
    const auto start = [&](std::int64_t i) { return count_ / all * i + count_ % all * i / all; };
    function_(closure_, start(chunk), start(chunk + 1));
  }

  std::int64_t count_;
  std::int64_t parts_;
  std::int64_t chunks_;  // In each part.
  backend::RangeFunction function_;
  const void* closure_;
  std::vector<Taken> taken_;
  std::atomic<bool> hasFailed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

int threadCount() noexcept {
  if (int unset = 0; threadSetting == unset) threadSetting.compare_exchange_strong(unset, defaultThreadCount());
  const int forThisRun = backend::runSettings().threads;
  return forThisRun > 0 ? forThisRun : threadSetting.load();
}

void setThreadCount(int count) {
  if (count < 1 || count > kMaxThreads)
    fail<ValueError>("setThreadCount", "{} is not from 1 to {}", count, kMaxThreads);
  threadSetting = count;
}

void backend::runParallel(std::int64_t count, std::int64_t grain, RangeFunction function, const void* closure) {
  const std::int64_t parts = detail::isInParallelJob() ? 1 : std::min<std::int64_t>(threadCount(), count / grain);
  if (parts <= 1) return function(closure, 0, count);
  RangeJob job(count, grain, parts, function, closure);
  detail::runOnPool(job, static_cast<std::size_t>(parts));
  job.rethrowFailure();
}

}  // namespace tenon
