#include <unistd.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <future>
#include <iostream>
#include <random>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

constexpr int kThreads = 8;

/// Layers and a compiled function that all threads share. It has more shapes to record than it keeps.
class Network {
 public:
  Network(const Inputs& weights, Device where)
      : kernel_(weights[0].to(where)),
        lstm_(Cell::Lstm, {{weights[1].to(where), weights[2].to(where)}}, {.order = SequenceOrder::BatchFeaturesTime}),
        head_([weight = weights[3].to(where)](const Tensor& x) { return softmax(tanh(linear(x, weight)) * 2 + 1); }) {}

  [[nodiscard]] Tensor operator()(const Tensor& x) const {
    const Tensor features = maxPool(conv(x, kernel_, {.padding = 1, .activation = Activation::Relu}), 2);
    const Tensor scores = head_(lstm_.finalState(features).hidden[0]);
    return concat({cumulativeSum(sort(scores), 1), layerNorm(mean(features, {2})).to(Float64)}, 1);
  }

 private:
  Tensor kernel_;
  Rnn lstm_;
  Compiled<Tensor(const Tensor&)> head_;
};

class Workload {
 public:
  Workload() {
    const Network oracle(weights_, "reference");
    for (std::int64_t batch = 1; batch <= 20; ++batch) {
      for (const std::int64_t length : {4, 13, 30}) {
        const Tensor x = onReference(sample({batch, 3, length}));
        cases_.emplace_back(x, oracle(x));
      }
    }
  }

  /// Each thread takes cases at random on a new stream of its own, and counts those that come out wrong.
  [[nodiscard]] int countWrong(int casesAThread) {
    const auto work = [&](unsigned seed) {
      const StreamScope scope{Stream(device())};
      std::minstd_rand random(seed);
      int wrong = 0;
      for (int i = 0; i < casesAThread; ++i) {
        const auto& [x, expected] = cases_[random() % cases_.size()];
        wrong += allClose(network_(x.to(device())), expected, {.relative = 1e-3, .absolute = 1e-3}) ? 0 : 1;
      }
      return wrong;
    };
    std::array<std::future<int>, kThreads> threads;
    for (auto& thread : threads) thread = std::async(std::launch::async, work, ++seeds_);
    int wrong = 0;
    for (auto& thread : threads) wrong += thread.get();
    return wrong;
  }

 private:
  Inputs weights_{sample({8, 3, 3}), sample({64, 8}, Float32, 0.3), sample({64, 16}, Float32, 0.3), sample({5, 16})};
  Network network_{weights_, device()};
  std::vector<std::pair<Tensor, Tensor>> cases_;
  unsigned seeds_ = 0;
};

TEST_CASE("eight threads on their own streams mix ops and shapes", "[streams][conv]") {
  const std::int64_t before = memoryStats(device()).inUse;
  CHECK(Workload().countWrong(20) == 0);
  CHECK(memoryStats(device()).inUse == before);
}

struct Footprint {
  std::int64_t onDevice = 0;
  std::int64_t resident = 0;

  void growToNow() {
    const MemoryStats stats = memoryStats(device());
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    onDevice = std::max(onDevice, stats.inUse + stats.cached);
    resident = std::max(resident, pages * sysconf(_SC_PAGESIZE));
  }
};

TEST_CASE("three minutes of those threads give right results in flat memory", "[.soak]") {
  using Clock = std::chrono::steady_clock;
  constexpr int kCasesAThread = 200;
  Workload workload;
  std::array<Footprint, 3> minutes;
  std::int64_t runs = 0;
  for (Footprint& minute : minutes) {
    for (const auto end = Clock::now() + std::chrono::minutes(1); Clock::now() < end;
         runs += kThreads * kCasesAThread) {
      REQUIRE(workload.countWrong(kCasesAThread) == 0);
      minute.growToNow();
    }
    std::cout << runs << " runs; " << minute.onDevice << " bytes in the allocator, " << minute.resident
              << " resident\n";
  }
  // The caches fill in the first minute. They still vary with how the threads happen to overlap.
  constexpr std::int64_t kSlack = 8 << 20;
  CHECK(minutes[2].onDevice <= minutes[0].onDevice * 11 / 10 + kSlack);
  CHECK(minutes[2].resident <= minutes[0].resident * 11 / 10 + kSlack);
}

}  // namespace
}  // namespace tenon::test
