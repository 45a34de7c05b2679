#include <atomic>
#include <random>
#include <thread>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kMiB = 1 << 20;

TEST_CASE("storage is allocated on first use, cached when freed, and given back on request", "[memory]") {
  releaseCachedMemory(device());
  const MemoryStats start = memoryStats(device());
  for (int round = 0; round < 3; ++round) {
    Tensor x({kMiB}, UInt8, device());
    CHECK(memoryStats(device()).inUse == start.inUse);
    x.fill(1);
    CHECK(memoryStats(device()).inUse == start.inUse + kMiB);
  }
  const MemoryStats end = memoryStats(device());
  CHECK(end.systemAllocations == start.systemAllocations + 1);
  CHECK(end.cached == kMiB);
  CHECK(end.peakInUse == start.inUse + kMiB);
  releaseCachedMemory(device());
  CHECK(memoryStats(device()).cached == 0);
}

TEST_CASE("under ever-changing sizes, the memory held stays near the live peak, and no two tensors share any",
          "[memory]") {
  const std::size_t liveCount = GENERATE(1, 4, 32);
  const bool grows = GENERATE(false, true);
  releaseCachedMemory(device());
  const MemoryStats start = memoryStats(device());
  std::mt19937 random;
  std::vector<std::pair<Tensor, int>> live(liveCount);
  std::int64_t liveBytes = 0;
  std::int64_t peak = 0;
  std::int64_t held = 0;
  const auto ends = [](const Tensor& x) { return x.slice(0, {.step = x.size() - 1}); };
  for (int i = 0; i < 600; ++i) {
    auto& [x, mark] = live[random() % liveCount];
    if (x.defined()) {
      REQUIRE(ends(x).toVector<int>() == std::vector{mark, mark});
      liveBytes -= x.size();
    }
    const auto most = static_cast<std::int64_t>(64 * kMiB / liveCount);
    x = Tensor({grows ? most * (i + 60) / 600 : 2 + static_cast<std::int64_t>(random()) % (2 * most)}, UInt8, device());
    ends(x).fill(mark = i % 256);
    peak = std::max(peak, liveBytes += x.size());
    const MemoryStats now = memoryStats(device());
    held = std::max(held, now.inUse + now.cached - start.inUse - start.cached);
  }
  CHECK(held <= peak * 13 / 10 + 4 * kMiB);
  live.clear();
  releaseCachedMemory(device());
  CHECK(memoryStats(device()).cached == start.cached);
}

TEST_CASE("a loop whose phases want different sizes settles in the memory that it has", "[memory]") {
  releaseCachedMemory(device());
  const auto round = [] {
    for (const int count : {1, 32, 5}) {
      std::vector<Tensor> parts(count);
      for (Tensor& part : parts) (part = Tensor({64 * kMiB / count}, UInt8, device()))[0].fill(1);
    }
    return memoryStats(device()).systemAllocations;
  };
  for (int i = 0; i < 3; ++i) round();
  const std::int64_t settled = round();
  CHECK(round() == settled);
}

TEST_CASE("what compiled functions keep gives way before an allocation fails, and goes on request", "[memory]") {
  releaseCachedMemory(device());
  const std::int64_t before = memoryStats(device()).inUse;
  const auto f = compile([](const Tensor& x) { return softmax(softmax(x), 0); });
  expectValues(f(ones({1, 1}, like())), {{1}});  // An unsupported op throws here, with no limit left set.
  setMemoryLimit(device(), before + 4 * kMiB);
  for (std::int64_t rows = 500; rows < 512; ++rows) {
    for (int i = 0; i < 3; ++i) CHECK_NOTHROW(f(ones({rows, 200}, like())));
  }
  setMemoryLimit(device(), std::nullopt);
  CHECK(memoryStats(device()).inUse > before);
  releaseCachedMemory(device());
  CHECK(memoryStats(device()).inUse < before + 65536);  // A composition's constants stay with its recording.
  expectValues(f(ones({511, 200}, like()))[0][0], 1.0 / 511, 1e-5);
}

TEST_CASE("packed weights give way too", "[memory]") {
  Tensor weight = ones({64, 32, 3, 3}, like());
  weight.freeze();
  const Tensor x = ones({1, 32, 8, 8}, like());
  releaseCachedMemory(device());
  const std::int64_t before = memoryStats(device()).inUse;
  for (int i = 0; i < 2; ++i) {
    expectValues(conv(x, weight).at({0, 0, 0, 0}), 288);
    releaseCachedMemory(device());
    CHECK(memoryStats(device()).inUse == before);
  }
}

TEST_CASE("two threads give memory back at once", "[memory]") {
  const Device host("cpu");
  const std::int64_t inUse = memoryStats(host).inUse;
  {
    std::atomic<int> started = 0;
    const auto release = [&] {
      for (++started; started < 2;) std::this_thread::yield();
      releaseCachedMemory(host);
    };
    const std::jthread first(release);
    const std::jthread second(release);
  }
  CHECK(memoryStats(host).inUse <= inUse);
}

TEST_CASE("running out of memory names the sizes, and harms nothing", "[memory]") {
  const Tensor x = make({1, 2, 3});
  const std::string inUse = std::to_string(memoryStats(device()).inUse) + " bytes in use";
  SECTION("at the device's end") {
    expectError(ErrorCode::OutOfMemory, {"1125899906842624 bytes", inUse},
                [] { return zeros({std::int64_t{1} << 50}, like(UInt8)); });
  }
  SECTION("at a limit") {
    setMemoryLimit(device(), memoryStats(device()).inUse + kMiB);
    expectError(ErrorCode::OutOfMemory, {"2097152 bytes", inUse, "limit"},
                [] { return zeros({2 * kMiB}, like(UInt8)); });
    CHECK_NOTHROW(zeros({kMiB / 2}, like(UInt8)));
    setMemoryLimit(device(), std::nullopt);
  }
  expectValues(x + x, {2, 4, 6});
}

TEST_CASE("a converting upload makes no temporary tensor", "[memory]") {
  Tensor x = zeros({kMiB}, like(Float16));
  const auto allocations = [] { return memoryStats(device()).allocations + memoryStats("cpu").allocations; };
  const std::int64_t before = allocations();
  x.copyCast(std::vector<double>(kMiB, 2));
  CHECK(allocations() == before);
  expectValues(x[-1], 2);
}

TEST_CASE("outside memory is borrowed, or adopted until its last view and work are gone", "[memory]") {
  const Tensor owner = make({1, 2, 3, 4});
  const Access<float> memory(owner);
  int deletions = 0;
  Tensor adopted = Tensor::wrap(memory.data() + 3, {2}, Float32, device(), {Strides{-2}, [&] { ++deletions; }});
  Tensor view = adopted[1];
  adopted += 10;
  adopted = {};
  CHECK(deletions == 0);
  view = {};
  CHECK(deletions == 1);
  expectValues(owner, {1, 12, 3, 14});

  Tensor readOnly = Tensor::wrap(static_cast<const void*>(memory.data()), {2}, Float32, device());
  expectError(ErrorCode::Value, {"read-only"}, doing([&] { readOnly.fill(0); }));
  expectError(ErrorCode::DType, {"float32"}, doing([&] { const Access<int> wrong(owner); }));
}

TEST_CASE("a tensor may have more than 2^31 elements", "[hard][large]") {
  constexpr std::int64_t kHalf = std::int64_t{1} << 31;
  Tensor x = zeros({kHalf + 5}, like(UInt8));
  x[kHalf + 3].fill(7);
  expectValues(max(x), 7);
  expectValues(argmax(x), 2147483651);
  x += 1;
  expectSame(sum(x), make(2147483660, UInt64));
  expectValues(x.slice(0, {.start = 3, .step = kHalf / 2}), {1, 1, 8});
  expectValues(x.to(Int8).slice(0, {.start = -3}), {1, 8, 1});
  x = {};
  releaseCachedMemory(device());
}

}  // namespace
}  // namespace tenon::test
