// What the passes make of a recording, as the trace of a replay shows it.

#include "support/trace.hpp"
#include "support/transformer.hpp"

namespace tenon::test {
namespace {

using Names = std::vector<std::string>;
using T = const Tensor&;

Names replayed(const std::function<Tensor(T, T)>& function, T a, T b) {
  const auto f = compile(function);
  static_cast<void>(f(a, b));
  Names names;
  for (const auto& event : traceOf([&] { static_cast<void>(f(a, b)); })) {
    if (event["ph"] == "X") names.push_back(event["name"]);
  }
  return names;
}

Names replayed(Device device, const std::function<Tensor(T, T)>& function) {
  const Tensor x = ones({16, 16}, {.device = device});
  return replayed(function, x, x);
}

TEST_CASE("a run of element-wise ops and casts is one step, unless the backend has no fusion") {
  const auto run = [](T a, T b) { return (tanh(a * b + a[0]) * 0.5).to(Float16); };
  CHECK(replayed("cpu", run) == Names{"fused"});
  CHECK(replayed("mock", run) == Names{"multiply", "add", "tanh", "multiply", "copyCast"});
}

TEST_CASE("runs are fused across other work, and where they meet") {
  CHECK(replayed("cpu", [](T a, T b) {
          const Tensor left = a * b;
          const Tensor right = exp(b);
          return (left + right) / sqrt(sum(a, {0}) + 1);
        }) == Names{"sum", "fused", "fused"});
}

TEST_CASE("work whose result is never used is dropped") {
  CHECK(replayed("cpu", [](T a, T b) { return static_cast<void>(sum(matmul(a, b))), softmax(a); }) == Names{"softmax"});
}

TEST_CASE("a bias, a residual and an activation are folded as far as the kernel takes them") {
  const auto layer = [](T a, T b) { return relu(matmul(a, b) + b[0] + a); };
  CHECK(replayed("reference", layer) == Names{"linear"});
  CHECK(replayed("cpu", layer) == Names{"linear"});
  CHECK(replayed("mock", layer) == Names{"matmul", "add", "add", "relu"});
  CHECK(replayed("reference", [](T a, T b) {
          return silu(conv(a.unsqueeze(0), b.unsqueeze(2)) + b[0].unsqueeze(1) + a);
        }) == Names{"conv"});
}

TEST_CASE("attention is one step however it is spelt, with no copy of its heads") {
  const int spelling = GENERATE(range(0, kAttentionSpellings));
  const auto [batch, heads, queries] = GENERATE(table<int, int, int>({{1, 2, 1}, {1, 2, 7}, {2, 4, 1}, {3, 6, 9}}));
  CAPTURE(spelling, batch, heads, queries);
  const Tensor isSeen = ones({batch, 1, queries, 11}, {DType::Bool, "cpu"});
  const Names names =
      replayed([&](T q, T k) { return speltAttention(spelling, q, k, k, isSeen); },
               ones({batch, queries, heads * 8}, {.device = "cpu"}), ones({batch, 11, heads * 4}, {.device = "cpu"}));
  CAPTURE(names);
  CHECK(names.size() == 2);  // The first makes the mask.
  CHECK(names.back() == "attention");
}

TEST_CASE("heads that are repeated for the attention op are read where they were") {
  const int keyHeads = GENERATE(1, 2);
  const auto repeating = [&](T q, T k) {
    const Tensor repeated = k.unsqueeze(2).expand({2, keyHeads, 6 / keyHeads, 5, 8}).clone().view({2, 6, 5, 8});
    return attention(q, repeated, repeated);
  };
  const Tensor q = Generator(1).normal({2, 6, 3, 8}, 0, 1, {.device = "cpu"});
  const Tensor k = Generator(2).normal({2, keyHeads, 5, 8}, 0, 1, {.device = "cpu"});
  CHECK(replayed(repeating, q, k) == Names{"attention"});
  expectClose(compile(repeating)(q, k), repeating(q, k), 1e-5);
}

TEST_CASE("a rotary embedding that is spelt out is one step") {
  CHECK(replayed("cpu", [](T a, T b) {
          return rotateHalves(a.view({1, 2, 8, 16}), b.slice(0, {0, 8}), b.slice(0, {8, 16}));
        }) == Names{"rotaryEmbedding"});
}

TEST_CASE("a decoder's products share steps with their norms, gates and residuals") {
  const DecoderLayer layer(1, 16, 9, Float32, "cpu");
  Names names = replayed([&](T x, T position) { return layer(x, position); }, ones({1, 1, 40}, {.device = "cpu"}),
                         ones({1}, {Int64, "cpu"}));
  names.erase(names.begin(), std::ranges::find(names, "project"));
  for (const char* const other : {"add", "cos", "sin", "copyCast"})
    std::erase(names, other);  // The last is sliceUpdate's.
  CHECK(names == Names{"project", "rotaryEmbedding", "rotaryEmbedding", "sliceUpdate", "sliceUpdate", "attention",
                       "linear", "project", "linear"});
}

TEST_CASE("recording runs no op, and a kernel's workspace is there from the first replay") {
  const Device device = GENERATE(as<std::string>(), "cpu", "reference");
  const Tensor x = ones({16, 16}, {.device = device});
  std::int64_t whileRecording = -1;
  const auto f = compile([&](T a) {
    const std::int64_t before = memoryStats(device).allocations;
    Tensor y = sort(softmax(matmul(a, a) * a));
    whileRecording = memoryStats(device).allocations - before;
    return y;
  });
  const Tensor out = f(x);
  CHECK(whileRecording == 0);
  const std::int64_t first = memoryStats(device).allocations;
  f.into(x, out);
  CHECK(memoryStats(device).allocations == first);
}

TEST_CASE("the recording that has gone longest without a call makes room") {
  std::vector<std::int64_t> recorded;
  const auto f = compile([&](T x) { return recorded.push_back(x.size()), x + 1; }, {.capacity = 2});
  for (const int size : {1, 2, 1, 3, 1, 2}) static_cast<void>(f(zeros({size})));
  CHECK(recorded == std::vector<std::int64_t>{1, 2, 3, 2});
}

}  // namespace
}  // namespace tenon::test
