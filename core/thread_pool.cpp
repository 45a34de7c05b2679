#include "core/thread_pool.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include <fmt/format.h>

#include "core/cpu_quota.hpp"

namespace tenon::detail {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

constexpr std::size_t kMaxWorkers = 1023;
constexpr std::size_t kWorkerStackBytes = std::size_t{2} << 20;

thread_local bool isInPart = false;

/// How long a thread looks for work before it sleeps. That spans the gaps between a model's layers.
Clock::duration spinTime() {
  static const bool kIsPassive = [] {
    const char* const policy = secure_getenv("OMP_WAIT_POLICY");
    return policy != nullptr && strcasecmp(policy, "passive") == 0;
  }();
  return microseconds(kIsPassive ? 0 : 400);
}

/// Gives whether the condition came to hold in time. After a moment it lets any other thread have its core.
template <class Condition>
bool spinUntil(const Condition& holds, Clock::duration limit) {
  if (holds()) return true;
  for (const auto start = Clock::now();;) {
    for (int i = 0; i < 32; ++i) {
      if (holds()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    const auto spent = Clock::now() - start;
    if (spent >= limit) return false;
    if (spent > microseconds(50)) std::this_thread::yield();
  }
}

/// One thread, and the one cache line by which a caller deals with it.
class alignas(128) Worker {
 public:
  /// For one caller, until it has called `collect`.
  [[nodiscard]] bool tryToOffer(ParallelJob& job, std::size_t part) {
    if (isTaken_.exchange(true, std::memory_order_acquire)) return false;
    job_ = &job;
    part_ = part;
    moveTo(kOffered);
    return true;
  }

  /// Runs the part, unless the worker has begun it.
  void takeBack() {
    if (std::uint32_t offered = kOffered; state_.compare_exchange_strong(offered, kIdle)) job_->run(part_);
  }

  void collect() {
    waitUntil([](std::uint32_t state) { return state == kIdle; }, kRunning);
    isTaken_.store(false, std::memory_order_release);
  }

  [[noreturn]] void serve() {
    isInPart = true;
    for (;;) {
      waitUntil([](std::uint32_t state) { return state == kOffered; }, kIdle);
      if (std::uint32_t offered = kOffered; !state_.compare_exchange_strong(offered, kRunning)) continue;
      job_->run(part_);
      moveTo(kIdle);
    }
  }

 private:
  static constexpr std::uint32_t kIdle = 0;
  static constexpr std::uint32_t kOffered = 1;
  static constexpr std::uint32_t kRunning = 2;
  static constexpr std::uint32_t kHasSleeper = 4;  // With kIdle it is the worker, and with kRunning the caller.

  void moveTo(std::uint32_t state) {
    if ((state_.exchange(state) & kHasSleeper) != 0) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, INT32_MAX);
  }

  /// It sleeps only while the state is `awaited`.
  template <class Condition>
  void waitUntil(const Condition& holds, std::uint32_t awaited) {
    const auto isOver = [&] { return holds(state_.load(std::memory_order_acquire) & ~kHasSleeper); };
    while (!spinUntil(isOver, spinTime())) {
      std::uint32_t seen = awaited;
      if (state_.compare_exchange_strong(seen, awaited | kHasSleeper) || seen == (awaited | kHasSleeper))
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, awaited | kHasSleeper, nullptr);
    }
  }

  std::atomic<std::uint32_t> state_ = kIdle;
  std::atomic<bool> isTaken_ = false;
  ParallelJob* job_ = nullptr;
  std::size_t part_ = 0;
};

/// Its threads start when they are first wanted, and last as long as the process.
class ThreadPool {
 public:
  /// Null if there is none, and `most` allows no more or the system has no room for one.
  [[nodiscard]] Worker* at(std::size_t index, std::size_t most) {
    if (index >= count_.load(std::memory_order_acquire) && index < most && !isGrowing_.exchange(true)) {
      if (index == count_ && start(workers_[index])) ++count_;
      isGrowing_ = false;
    }
    return index < count_.load(std::memory_order_acquire) ? &workers_[index] : nullptr;
  }

  /// A forked child has none of the threads.
  void forget() {
    for (std::size_t i = 0; i < count_; ++i) new (&workers_[i]) Worker;
    count_ = 0;
    isGrowing_ = false;
  }

 private:
  /// The thread takes none of the application's signals.
  static bool start(Worker& worker) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const auto serve = [](void* self) -> void* {
      pthread_setname_np(pthread_self(), "tenon");
      static_cast<Worker*>(self)->serve();
    };
    pthread_t thread{};
    const bool hasStarted = pthread_create(&thread, &attributes, serve, &worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return hasStarted;
  }

  std::array<Worker, kMaxWorkers> workers_{};
  std::atomic<std::size_t> count_ = 0;
  std::atomic<bool> isGrowing_ = false;
};

constinit ThreadPool threadPool;
[[maybe_unused]] const int kPoolHandler = pthread_atfork(nullptr, nullptr, [] { threadPool.forget(); });

}  // namespace

void runOnPool(ParallelJob& job, std::size_t parts) {
  const std::size_t most = std::min(std::max<std::size_t>(parts, usableCpus()) - 1, kMaxWorkers);
  fmt::basic_memory_buffer<Worker*, 64> team;
  team.reserve(parts);
  for (std::size_t index = 0; team.size() + 1 < parts; ++index) {
    Worker* const worker = threadPool.at(index, most);
    if (worker == nullptr) break;
    if (worker->tryToOffer(job, team.size() + 1)) team.push_back(worker);
  }
  isInPart = true;
  job.run(0);
  for (std::size_t part = team.size() + 1; part < parts; ++part) job.run(part);
  for (Worker* const worker : team) worker->takeBack();
  isInPart = false;
  for (Worker* const worker : team) worker->collect();
}

bool isInParallelJob() noexcept { return isInPart; }

}  // namespace tenon::detail
