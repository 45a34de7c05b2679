// What a compiled function promises its caller. Each test calls it until it replays in its final form: the first call
// records and then runs step by step, and the second may capture a graph.

#include <malloc.h>

#include <future>
#include <set>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

constexpr int kCalls = 4;

/// Enough steps that cannot be fused for a graph to pay. It gives `x` back, if that is a matrix.
Tensor busily(Tensor x) {
  for (int i = 0; i < 8; ++i) x = max(x.unsqueeze(0).expand({2, x.size(0), x.size(1)}), {0});
  return x;
}

Tensor maybeBusily(bool isBusy, const Tensor& x) { return isBusy ? busily(x) : x; }

TEST_CASE("a function runs once for each set of shapes, strides and dtypes, and its results are the caller's",
          "[compile]") {
  const bool isBusy = GENERATE(false, true);
  int runs = 0;
  const auto f = compile([&](const Tensor& a, const Tensor& b) { return ++runs, maybeBusily(isBusy, a * b + 1); });
  std::vector<Tensor> results(kCalls);
  for (int i = 0; i < kCalls; ++i) results[i] = f(make({{1, 2}, {3, i}}), make({10, 100}));
  for (int i = 0; i < kCalls; ++i) expectValues(results[i], {{11, 201}, {31, 100 * i + 1}});
  expectValues(f(make({0, 1, 2, 3, 4}).slice(0, {.start = 1}).view({2, 2}), make({1, 2})), {{2, 5}, {4, 9}});
  CHECK(runs == 1);
  for (int i = 0; i < kCalls; ++i) {
    expectValues(f(make({{1, 2}, {3, i}}).transpose().flip(1), make({i}).expand({2})),
                 {{3 * i + 1, i + 1}, {i * i + 1, 2 * i + 1}});
    expectSame(f(make({{i}}, Int8), make({3}, Int8)), make({{3 * i + 1}}, Int8));
    CHECK(f(zeros({0, 2}, like()), make({1, 2})).shape() == Shape{0, 2});
  }
  CHECK(runs == 4);
}

TEST_CASE("a result that is an input, a captured tensor, a view or a repeat is a copy", "[compile]") {
  const Tensor captured = make({5, 6});
  const auto f = compile([&](const Tensor& x) {
    const Tensor y = x + 1;
    return std::array{x, captured, y[1], y, y};
  });
  for (int i = 0; i < kCalls; ++i) {
    const Tensor x = make({i, 2});
    auto results = f(x);
    expectValues(results[2], 3);
    for (int k = 0; k < 4; ++k) results[k].fill(-1);
    expectValues(x, {i, 2});
    expectValues(captured, {5, 6});
    expectValues(results[4], {i + 1, 3});
  }
}

TEST_CASE("results go into outputs of any layout, which may be the inputs", "[compile]") {
  const bool isBusy = GENERATE(false, true);
  const auto step = compile([=](const Tensor& a, const Tensor& b) { return std::pair(maybeBusily(isBusy, b), a + b); });
  const Tensor a = make({{0, 0}});
  const Tensor b = make({{1, 2}});
  for (int i = 0; i < 10; ++i) step.into(a, b, {a, b});
  expectValues(b, {{89, 178}});
  for (const Arrangement arrangement : kWritable) {
    Guarded first({1, 2}, Float32, arrangement);
    Guarded second({1, 2}, Float32, arrangement);
    step.into(a, b, {first.view, second.view});
    expectValues(first.view, {{89, 178}});
    expectValues(second.view, {{144, 288}});
    first.expectIntact();
    second.expectIntact();
  }
  expectError(ErrorCode::Shape, {"result 1", "[1, 2]", "[2]"}, doing([&] { step.into(a, b, {a, b[0]}); }));
  expectError(ErrorCode::DType, {"result 0", "int32"}, doing([&] { step.into(a, b, {a.to(Int32), b}); }));
  expectValues(a, {{55, 110}});
}

TEST_CASE("captured tensors are live, and writes to them and to the inputs happen at every call", "[compile]") {
  const bool isBusy = GENERATE(false, true);
  Tensor scale = make(1.0);
  Tensor total = zeros({1, 2}, like());
  const auto f = compile([&](const Tensor& x) {
    total += maybeBusily(isBusy, x * scale);
    x[0][1] += 1;
  });
  const Tensor x = make({{1, 0}});
  for (int i = 1; i <= kCalls; ++i) {
    scale.fill(i);
    f(x);
  }
  expectValues(total, {{10, 20}});
  expectValues(x, {{1, 4}});
  f(total);
  expectValues(total, {{50, 101}});
}

TEST_CASE("a tensor that was both an input and captured in the first call is told apart in the next", "[compile]") {
  const Tensor captured = make({1, 2});
  const auto f = compile([&](const Tensor& x) { return x * 10 + captured; });
  expectValues(f(captured), {11, 22});
  expectValues(f(make({3, 4})), {31, 42});
}

TEST_CASE("random ops draw what they would without compile", "[compile]") {
  const bool isBusy = GENERATE(false, true);
  const auto noisy = [=](Generator& random, const Tensor& x) {
    static_cast<void>(random.uniform({3}, 0, 1, like()));
    Generator local(3);
    const Tensor first = local.uniform({2}, 0, 1, like());
    return maybeBusily(isBusy, x) + random.uniform({2, 2}, 0, 1, like()) + first * local.uniform({2}, 0, 1, like());
  };
  Generator plain(5);
  Generator recorded(5);
  const auto f = compile([&](const Tensor& x) { return noisy(recorded, x); });
  const Tensor x = sample({2, 2});
  std::set<float> seen;
  for (int i = 0; i < 2 * kCalls; ++i) {
    if (i == kCalls) plain = recorded = Generator(6);
    const Tensor result = f(x);
    expectSame(result, noisy(plain, x));
    seen.insert(result[0][0].item<float>());
  }
  CHECK(seen.size() == 2 * kCalls);
}

TEST_CASE("what cannot be recorded throws and names the op, and all still works afterwards", "[compile]") {
  Tensor kept;
  const Device other = device() == Device("reference") ? "cpu" : "reference";
  const std::vector<std::pair<std::string, std::function<void(const Tensor&)>>> faults{
      {"item", [](const Tensor& x) { static_cast<void>(x[0][0].item<float>()); }},
      {"toVector", [](const Tensor& x) { static_cast<void>(x.toVector<float>()); }},
      {"toString", [](const Tensor& x) { static_cast<void>(toString(x)); }},
      {"allClose", [](const Tensor& x) { static_cast<void>(allClose(x, x)); }},
      {"checked cast", [](const Tensor& x) { static_cast<void>(x.to(Int8, {.checked = true})); }},
      {"Access", [](const Tensor& x) { const Access<const float> pointer(x); }},
      {"save", [](const Tensor& x) { save("unwritten.npy", x); }},
      {"Rnn", [](const Tensor& x) { const Rnn layer(Cell::Tanh, {{x, x}}); }},
      {"one device", [&](const Tensor& x) { static_cast<void>(x.to(other)); }},
      {"keeps a tensor", [&](const Tensor& x) { kept = x + 1; }},
      {"keeps a tensor", [&](const Tensor& x) { kept = x[0]; }},
  };
  for (const auto& [words, fault] : faults) {
    bool fails = true;
    const auto f = compile([&](const Tensor& x) {
      const Tensor y = busily(x * 2);
      if (fails) fault(y);
      return y;
    });
    expectError(ErrorCode::Value, {words}, [&] { return f(make({{1, 2}, {3, 4}})); });
    fails = false;
    for (int i = 0; i < kCalls; ++i) expectValues(f(make({{1, 2}, {3, i}})), {{2, 4}, {6, 2 * i}});
  }
}

TEST_CASE("the ops before an error have run, so what the function kept is whole", "[compile]") {
  Tensor state = make({1, 2});
  Tensor count = make(0);
  const auto f = compile([&](const Tensor& x) {
    count += 1;
    state = state * 2 + x;
  });
  expectError(ErrorCode::Value, {"keeps a tensor"}, doing([&] { f(make({10, 20})); }));
  expectValues(state, {12, 24});
  expectValues(count, 1);
}

TEST_CASE("the first call gives the same bits as the later ones", "[compile][conv]") {
  const DType dtype = GENERATE(Float32, Float16);
  const Tensor weight = sample({24, 40}, dtype);
  const Tensor bias = sample({40}, dtype);
  const Tensor filters = sample({6, 6, 3}, dtype, 0.3);
  const auto f = compile([&](const Tensor& x) {
    const Tensor y = gelu(matmul(x, weight) + bias).unsqueeze(0);
    return tanh(conv(y, filters) + y.slice(2, {.stop = 38})) * 3 + 1;
  });
  const Tensor x = sample({6, 24}, dtype);
  const Tensor first = f(x);
  for (int i = 0; i < kCalls; ++i) CHECK(f(x).toVector<float>() == first.toVector<float>());
}

TEST_CASE("a column of a matrix is an input without a copy of the matrix", "[compile][memory]") {
  const Tensor column = ones({1024, 1024}, like()).transpose()[1];
  const auto f = compile([](const Tensor& x) { return x * 2 + 1; });
  expectValues(f(make(1.0)), 3);  // An unsupported op throws here, with no limit left set.
  releaseCachedMemory(device());
  setMemoryLimit(device(), memoryStats(device()).inUse + (1 << 20));
  std::vector<Tensor> results(kCalls);
  for (Tensor& result : results) CHECK_NOTHROW(result = f(column));
  setMemoryLimit(device(), std::nullopt);
  for (const Tensor& result : results) expectValues(result[-1], 3);
}

TEST_CASE("a tensor that the function grows keeps its values", "[compile]") {
  const auto f = compile([](const Tensor& x) {
    Tensor y = x + 1;
    y.resize({3});
    y[2].fill(7);
    return y;
  });
  for (int i = 0; i < kCalls; ++i) expectValues(f(make({i, 2})), {i + 1, 3, 7});
}

TEST_CASE("a replay reports a bad index on the stream that it ran on", "[compile]") {
  const Tensor table = make({{1, 2}, {3, 4}});
  const auto f = compile([&](const Tensor& indices) { return busily(take(table, indices, 0)); });
  for (int round = 0; round < 2; ++round) {
    const StreamScope scope{Stream(device())};
    for (int i = 0; i < kCalls; ++i) expectValues(f(make({1}, Int64)), {{3, 4}});
    expectError(ErrorCode::Index, {"take", "7"}, doing([&] { return f(make({7}, Int64)).toVector<float>(); }));
    expectValues(f(make({0}, Int64)), {{1, 2}});
  }
}

TEST_CASE("a compiled function may call another", "[compile]") {
  const auto inner = compile([](const Tensor& x) { return x * x; });
  const auto outer = compile([&](const Tensor& x) { return inner(x) + inner(x + 1); });
  expectValues(inner(make({3})), {9});
  for (int i = 0; i < kCalls; ++i) expectValues(outer(make({i})), {i * i + (i + 1) * (i + 1)});
}

TEST_CASE("threads share a compiled function, on their own streams or on one", "[compile][streams]") {
  const Tensor offset = make(1000.0);
  const auto f = compile([&](const Tensor& x) { return busily(x * 2 + offset); }, {.capacity = 2});
  const auto work = [&](int t) {
    const StreamScope scope(t % 2 == 0 ? Stream(device()) : Stream::current(device()));
    int wrong = 0;
    for (int i = 0; i < 30; ++i) {
      const std::int64_t rows = 1 + (t + i / 10) % 3;
      wrong += f(full({rows, 5}, 100 * t + i, like())).toVector<int>() != std::vector(rows * 5, 200 * t + 2 * i + 1000);
    }
    return wrong;
  };
  std::array<std::future<int>, 6> threads;
  for (int t = 0; auto& thread : threads) thread = std::async(std::launch::async, work, t++);
  for (auto& thread : threads) CHECK(thread.get() == 0);
}

TEST_CASE("a replay into outputs allocates no tensor, and its temporaries share memory", "[compile][memory]") {
  const Rnn layer(Cell::Lstm, {{sample({64, 16}), sample({64, 16})}});
  const Tensor weight = sample({16, 16}, Float32, 0.1);
  const auto f = compile([&](Tensor x) {
    for (int i = 0; i < 40; ++i) x = softmax(matmul(x, weight));
    return layer(x.slice(0, {.stop = 3}).unsqueeze(1)).output;
  });
  const Tensor x = sample({1024, 16});
  const std::int64_t before = memoryStats(device()).inUse;
  const Tensor out = f(x);
  f.into(x, out);
  const MemoryStats warm = memoryStats(device());
  for (int i = 0; i < kCalls; ++i) f.into(x, out);
  CHECK(memoryStats(device()).allocations == warm.allocations);
  CHECK(warm.inUse - before < 12 * x.size() * 4);
}

TEST_CASE("the recordings of all shapes share one arena", "[compile][memory]") {
  const auto f = compile([](const Tensor& x) { return sum(sort(exp(x))); });
  const Tensor x = zeros({64, 1024}, {Float32, device()});
  CHECK(f(x).item<int>() == 64 * 1024);
  const std::int64_t first = memoryStats(device()).inUse;
  for (int rows = 63; rows > 50; --rows) CHECK(f(x.slice(0, {.stop = rows})).item<int>() == rows * 1024);
  CHECK(memoryStats(device()).inUse - first < x.size() * 4);  // Each would otherwise keep twice that.
}

TEST_CASE("a call that runs out of memory has no effect, or all of it", "[compile][memory]") {
  const Rnn layer(Cell::Tanh, {{sample({64, 64}), sample({64, 64})}});
  const Tensor x = sample({50, 20, 64});
  const auto step = [&](const Tensor& input, Tensor count) {
    Tensor output = layer(input).output;
    count += 1;
    return output;
  };
  for (std::int64_t room = 0; room < 2 << 20; room += 1 << 16) {
    const auto f = compile(step);
    const Tensor count = zeros({}, like());
    const Tensor out = f(x, count);
    int done = 1;
    releaseCachedMemory(device());  // Or the replay would have its memory already.
    setMemoryLimit(device(), memoryStats(device()).inUse + room);
    try {
      for (; done < kCalls; ++done) f.into(x, count, out);
    } catch (const OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch): the count shows what happened.
    }
    setMemoryLimit(device(), std::nullopt);
    expectValues(count, done);
  }
}

TEST_CASE("layers replay as they run", "[compile][conv]") {
  const DType dtype = GENERATE(Float32, Float16);
  const Tensor filters = sample({8, 3, 3}, dtype, 0.3);
  const Rnn small(Cell::Lstm, {{sample({32, 16}, dtype, 0.3), sample({32, 8}, dtype, 0.3)}});
  const Rnn large(Cell::Gru, {{sample({900, 8}, dtype, 0.1), sample({900, 300}, dtype, 0.1)}});
  const auto network = [&](const Tensor& x) {
    const Tensor features = concat({maxPool(conv(x, filters), 2), averagePool(groupNorm(conv(-x, filters), 2), 2)}, 1);
    const Tensor steps = small(features.permute({2, 0, 1}), {.lengths = {{2, 4}}}).output;
    return sort(cumulativeSum(layerNorm(large(steps).output), -1));
  };
  const auto f = compile(network);
  for (int i = 0; i < kCalls; ++i) {
    const Tensor x = sample({2, 3, 10}, dtype);
    // vulkan composes the GRU, and sizes a fused product's teams by all of its outputs, which reorders the sums.
    expectClose(f(x), network(x), device().backend() == "vulkan" ? 16 * toleranceOf(dtype) : 0);
  }
}

std::int64_t heldBytes() { return memoryStats(device()).inUse + memoryStats(device()).cached; }
std::int64_t heapBytes() {
#if __GLIBC_PREREQ(2, 33)
  return static_cast<std::int64_t>(mallinfo2().uordblks);
#else
  return static_cast<std::int64_t>(mallinfo().uordblks);  // NOLINT(concurrency-mt-unsafe)
#endif
}

TEST_CASE("memory stays flat over 100,000 calls", "[compile][memory][large]") {
  const auto f = compile([](const Tensor& x) { return busily(x + 1); });
  Tensor x = zeros({1, 2}, like());
  std::int64_t early = 0;
  for (int i = 1; i <= 100'000; ++i) {
    x = f(x);
    if (i % 1000 == 0) expectValues(x, {{i, i}});
    if (i == 1000) early = heldBytes() + heapBytes();
  }
  CHECK(heldBytes() + heapBytes() - early < 1 << 20);
}

TEST_CASE("memory stays flat over 1,000 shapes", "[compile][memory][large]") {
  const auto f = compile([](const Tensor& x) { return busily(x * 2 + 1); });
  std::int64_t early = 0;
  for (int n = 2000; n > 1000; --n) {
    for (int i = 0; i < kCalls; ++i) expectValues(f(full({1, n}, i, like())).at({0, -1}), 2 * i + 1);
    if (n == 1900) early = memoryStats(device()).inUse + heapBytes();
  }
  CHECK(memoryStats(device()).inUse + heapBytes() - early < 8 << 20);
}

}  // namespace
}  // namespace tenon::test
