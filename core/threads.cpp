#include <algorithm>
#include <atomic>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

#include <tenon/backend/parallel.hpp>
#include <tenon/threads.hpp>

#include "core/fail.hpp"

namespace tenon {
namespace {

int startThreads() {
#ifdef _OPENMP
  // A forked child would wait for ever for its parent's team. So that ends first, and each side starts another.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  return omp_get_max_threads();
#else
  return 1;
#endif
}

std::atomic<int>& setting() {
  static std::atomic<int> count = startThreads();
  return count;
}

}  // namespace

int threadCount() noexcept { return setting().load(std::memory_order_relaxed); }

void setThreadCount(int count) {
  if (count < 1 || count > 1024) fail<ValueError>("setThreadCount", "{} is not from 1 to 1024", count);
  setting() = count;
}

void backend::runParallel(std::int64_t count, [[maybe_unused]] std::int64_t grain, RangeFunction function,
                          const void* closure) {
#ifdef _OPENMP
  const int threads = threadCount();
  if (threads > 1 && omp_in_parallel() == 0) {
    std::exception_ptr failure;
    // The team keeps its size whatever the work, because resizing it ends and starts threads.
#pragma omp parallel num_threads(threads)
    {
      const std::int64_t parts = std::min<std::int64_t>(omp_get_num_threads(), count / grain);
      const auto start = [&](std::int64_t part) { return count / parts * part + std::min(part, count % parts); };
      try {
        if (const int part = omp_get_thread_num(); part < parts) function(closure, start(part), start(part + 1));
      } catch (...) {
#pragma omp critical(tenonFailure)
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  function(closure, 0, count);
}

}  // namespace tenon
