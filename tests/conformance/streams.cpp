#include <chrono>
#include <future>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

/// Keeps the current stream busy for some milliseconds, however fast the device is.
void queueSlowWork() {
  const auto multiply = [](std::int64_t side) {
    const Tensor x = zeros({side, side}, like());
    for (int i = 0; i < 8; ++i) matmul(x, x);
  };
  static const std::int64_t kSide = [&] {
    for (std::int64_t side = 32;; side *= 2) {
      multiply(side);  // The first call may load a library or make a plan.
      device().synchronize();
      const auto start = std::chrono::steady_clock::now();
      multiply(side);
      device().synchronize();
      if (side == 4096 || std::chrono::steady_clock::now() - start > std::chrono::milliseconds(2)) return side;
    }
  }();
  multiply(kSide);
}

TEST_CASE("memory is not handed to another stream while queued work needs it", "[streams][hard][large]") {
  queueSlowWork();  // Its first call waits.
  const Stream a(device());
  const Stream b(device());
  for (int repeat = 0; repeat < 3; ++repeat) {
    Tensor y;
    {
      const StreamScope scope(a);
      const Tensor x = ones({1 << 24}, like());
      queueSlowWork();
      y = x + 1;
    }
    const StreamScope scope(b);
    const Tensor sevens = full({1 << 24}, 7, like());
    b.synchronize();
    a.synchronize();
    CHECK(all(y == 2).item<bool>());
    CHECK(all(sevens == 7).item<bool>());
  }
}

TEST_CASE("a stream waits for a tensor's writer, and before writing, for its readers", "[streams]") {
  queueSlowWork();  // Its first call waits.
  const Stream a(device());
  const Stream b(device());
  const auto on = [](const Stream& stream, const auto& work) {
    const StreamScope scope(stream);
    CHECK(Stream::current(device()) == stream);
    return work();
  };
  Tensor x = zeros({40000}, like());
  on(a, [&] { queueSlowWork(), x += 1; });
  CHECK(on(b, [&] { return x.toVector<int>(); }) == std::vector(40000, 1));
  const Tensor seen = on(a, [&] { return queueSlowWork(), x * 10; });
  on(b, [&] { x.copyCast(std::vector(40000, 5)); });
  b.synchronize();
  expectValues(max(seen + x), 15);
}

TEST_CASE("an event is done once it, or a stream that waits for it, has been waited for", "[streams]") {
  const Stream a(device());
  const Stream b(device());
  const StreamScope scope(a);
  queueSlowWork();
  const Tensor x = ones({8}, like());
  const Event event = a.record();
  b.wait(event);
  b.synchronize();
  CHECK(event.isDone());
  CHECK(Event().isDone());
}

TEST_CASE("threads share a layer, on their own streams or on one", "[streams][conv]") {
  const bool ownStreams = GENERATE(true, false);
  const Tensor kernel = ones({1, 1, 3}, like());
  const auto countRight = [&](int t) {
    const StreamScope scope(ownStreams ? Stream(device()) : Stream::current(device()));
    int right = 0;
    for (int i = 0; i < 25; ++i) {
      const Tensor y = conv(full({t, 1, 8 + t}, t, like()), kernel);
      right += matmul(y, ones({6 + t}, like())).toVector<int>() == std::vector(t, 3 * t * (6 + t)) ? 1 : 0;
    }
    return right;
  };
  std::vector<std::future<int>> threads;
  for (int t = 1; t <= 4; ++t) threads.push_back(std::async(std::launch::async, countRight, t));
  for (auto& thread : threads) CHECK(thread.get() == 25);
}

}  // namespace
}  // namespace tenon::test
