#include "mock/mock.hpp"

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

void limitAllocations(int count) { registry::find<mock::LimitAllocations>(backend::backendId("mock"))(count); }

TEST_CASE("ops and pinned transfers return before their work is done, and a host read waits") {
  const Device gpu("mock");
  Tensor pinned = Tensor::pinned({3}, Float32, gpu);
  pinned.copyCast(std::vector{1, 2, 3});
  pinned.copyCast(pinned.to(gpu) * 2);
  const Event event = Stream::current(gpu).record();
  CHECK_FALSE(event.isDone());
  CHECK(Access<const float>(pinned).data()[2] == 6);
  CHECK(event.isDone());
}

TEST_CASE("the host waits for an upload before it overwrites the pinned source") {
  Tensor pinned = Tensor::pinned({2}, Int32, "mock");
  pinned.fill(1);
  const Tensor x = pinned.to("mock");
  pinned.fill(2);
  expectValues(x, {1, 1});
}

TEST_CASE("pinned tensors that feed a stream which is never idle come to reuse their memory") {
  const auto pinnings = [] { return memoryStats("mock", MemoryKind::Pinned).systemAllocations; };
  const std::int64_t before = pinnings();
  std::vector<Tensor> uploads;
  for (int i = 0; i < 50; ++i) {
    Tensor pinned = Tensor::pinned({1000}, Int32, "mock");
    pinned.fill(i);
    uploads.push_back(pinned.to("mock"));
  }
  CHECK(pinnings() - before <= 4);
  for (int i = 0; i < 50; ++i) expectValues(uploads[i][-1], i);
}

TEST_CASE("copies cross between devices, directly or by way of the host") {
  const Tensor x = tensor({{1.5, 2}, {3, 300}}, {.device = "mock:0"}) + 1;
  const Tensor there = x.transpose().to("mock:1", UInt8) + 0;
  x.flip(0).fill(0);
  expectValues(there.flip(1).to("mock:0", Float16), {{4, 2}, {255, 3}});
  expectError(ErrorCode::Device, {"mock:0", "mock:1"}, [&] { return x + there; });
}

TEST_CASE("a failure at any allocation leaks nothing, and the next run is right") {
  const Device gpu("mock");
  const Inputs inputs{sample({5, 2, 3}), sample({8, 3}), sample({8, 2}), sample({4, 2, 2})};
  const auto run = [&](Device where) {
    const Tensor hidden = Rnn(Cell::Lstm, {{inputs[1].to(where), inputs[2].to(where)}})(inputs[0].to(where)).output;
    return onReference(var(softmax(conv(pad(hidden, {{1, 1}}), inputs[3].to(where))), {0}));
  };
  const Tensor expected = run("reference");
  int failures = 0;
  for (bool failed = true; failed;) {
    releaseCachedMemory(gpu);
    const std::int64_t before = memoryStats(gpu).inUse;
    limitAllocations(failures);
    try {
      expectClose(run(gpu), expected, 1e-6);
      failed = false;
    } catch (const OutOfMemoryError&) {
      ++failures;
    }
    limitAllocations(-1);
    CHECK(memoryStats(gpu).inUse == before);
    expectClose(run(gpu), expected, 1e-6);
  }
  CHECK(failures > 10);
}

}  // namespace
}  // namespace tenon::test
