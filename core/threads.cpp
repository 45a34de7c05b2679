#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <exception>
#include <sstream>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

#include <tenon/backend/address_space.hpp>
#include <tenon/backend/parallel.hpp>
#include <tenon/backend/run_scope.hpp>
#include <tenon/threads.hpp>

#include "core/cpu_quota.hpp"
#include "core/fail.hpp"

namespace tenon {
namespace {

std::atomic<int> threadSetting = 0;  // Until first use.

#ifdef _OPENMP
/// OpenMP keeps a team for each thread that has led one. This is the size of the caller's.
thread_local int teamSize = 1;

/// As OpenMP chooses it: from `OMP_STACKSIZE`, whose unit is K unless it names another, or else the system's.
std::int64_t stackBytes() {
  if (const char* const setting = secure_getenv("OMP_STACKSIZE")) {
    std::int64_t count = 0;
    char unit = 'K';
    std::istringstream(setting) >> count >> unit;
    const std::size_t power = std::string_view("BKMG").find(static_cast<char>(std::toupper(unit)));
    if (count > 0 && count <= INT32_MAX && power != std::string_view::npos) return count << (10 * power);
  }
  pthread_attr_t defaults;
  std::size_t bytes = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return static_cast<std::int64_t>(bytes);
}

// A forked child would wait for ever for its parent's team. So that ends first, and each side starts another.
void endTeam() {
  if (threadSetting != 0) omp_pause_resource_all(omp_pause_soft);
  teamSize = 1;
}
[[maybe_unused]] const int kTeamHandler = pthread_atfork(endTeam, nullptr, nullptr);

int defaultThreadCount() {
  const int most = omp_get_max_threads();
  return secure_getenv("OMP_NUM_THREADS") != nullptr ? most : std::min(most, detail::cpuQuota().value_or(most));
}
#else
int defaultThreadCount() { return 1; }
#endif

}  // namespace

int threadCount() noexcept {
  if (int unset = 0; threadSetting == unset) threadSetting.compare_exchange_strong(unset, defaultThreadCount());
  const int forThisRun = backend::runSettings().threads;
  return forThisRun > 0 ? forThisRun : threadSetting.load();
}

void setThreadCount(int count) {
  if (count < 1 || count > 1024) fail<ValueError>("setThreadCount", "{} is not from 1 to 1024", count);
  threadSetting = count;
}

int backend::startThreads() {
#ifdef _OPENMP
  if (omp_in_parallel() != 0) return 1;
  const int threads = threadCount();
  if (threads > teamSize) {  // OpenMP ends the process if a thread does not start.
    constexpr std::int64_t kBesideStack = std::int64_t{1} << 20;
    requireAddressSpace((threads - teamSize) * std::min(stackBytes() + kBesideStack, std::int64_t{1} << 48),
                        fmt::format("the stacks of {} threads; setThreadCount can ask for fewer", threads));
#pragma omp parallel num_threads(threads)
    asm volatile("");  // An empty region would be optimised away.
  }
  if (threads > 1) teamSize = threads;
  return threads;
#else
  return 1;
#endif
}

void backend::runParallel(std::int64_t count, [[maybe_unused]] std::int64_t grain, RangeFunction function,
                          const void* closure) {
#ifdef _OPENMP
  if (const int threads = startThreads(); threads > 1) {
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
