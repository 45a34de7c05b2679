// A compiled transformer gives what its ops give one by one on `reference`, whatever its layers are fused into.

#include "support/transformer.hpp"

namespace tenon::test {
namespace {

/// Enough for a recording to be planned, captured and launched.
constexpr int kTransformerCalls = 3;

TEST_CASE("compiled attention agrees with its ops, however it is spelt", "[attention][compile]") {
  const int spelling = GENERATE(range(0, kAttentionSpellings));
  const auto [batch, heads, queries] = GENERATE(table<int, int, int>({{1, 2, 1}, {1, 2, 7}, {2, 4, 1}, {3, 6, 9}}));
  const DType dtype = GENERATE(Float32, Float16);
  CAPTURE(spelling, batch, heads, queries, dtype);
  const Inputs in{sample({batch, queries, heads * 8}, dtype, 1), sample({batch, 11, heads * 4}, dtype, 1),
                  sample({batch, 11, heads * 4}, dtype, 1), sample({batch, 1, queries, 11}) > -2};
  if (queries > 1) in[3][0][0][1].fill(false);
  using T = const Tensor&;
  const auto f = compile([&](T q, T k, T v, T isSeen) { return speltAttention(spelling, q, k, v, isSeen); });
  const Tensor expected =
      speltAttention(spelling, onReference(in[0]), onReference(in[1]), onReference(in[2]), onReference(in[3]));
  for (int call = 0; call < kTransformerCalls; ++call)
    expectClose(f(in[0], in[1], in[2], in[3]), expected, 16 * toleranceOf(dtype));
}

TEST_CASE("a compiled rotary embedding agrees with its ops", "[attention][compile]") {
  const Shape angles = GENERATE(Shape{5, 12}, Shape{2, 1, 5, 12}, Shape{3, 1, 12}, Shape{2, 3, 5, 12});
  const Inputs in{sample({2, 5, 3, 12}).transpose(1, 2), sample(angles), sample(angles)};
  expectClose(compile(rotateHalves)(in[0], in[1], in[2]),
              rotateHalves(onReference(in[0]), onReference(in[1]), onReference(in[2])), 1e-6);
}

TEST_CASE("a compiled decoder's steps agree with its ops", "[attention][compile]") {
  const auto [batch, width, capacity] =
      GENERATE(table<int, int, int>({{1, 64, 40}, {2, 24, 9}, {4, 128, 1100}, {5, 8, 9}}));
  const DType dtype = GENERATE(Float32, Float16, BFloat16);
  CAPTURE(batch, width, dtype);
  const DecoderLayer layer(batch, width, capacity, dtype, device());
  DecoderLayer plain = layer;
  for (Tensor& weight : plain.weights) weight = onReference(weight);
  for (Tensor* const part : {&plain.scale, &plain.bias, &plain.angles, &plain.keys, &plain.values})
    *part = onReference(*part);
  const auto step = compile([&](const Tensor& x, const Tensor& position) { return layer(x, position); });
  const double tolerance = (dtype == Float32 ? 32 : 4) * toleranceOf(dtype);
  for (int call = 0; call < kTransformerCalls; ++call) {
    const Tensor x = sample({batch, 1, 40}, dtype);
    const Tensor position = capacity - kTransformerCalls + call - arange(batch, like(Int64));
    expectClose(step(x, position), plain(onReference(x), onReference(position)), tolerance);
  }
  expectClose(layer.keys, plain.keys, tolerance);
  expectClose(layer.values, plain.values, tolerance);
  expectError(ErrorCode::Index, {},
              [&] { return step(sample({batch, 1, 40}, dtype), full({batch}, -1, like(Int64))); });
}

TEST_CASE("products of one input keep their order beside a write to it", "[matmul][compile]") {
  const Inputs weights{sample({24, 16}), sample({8, 16})};
  const auto run = [](const Inputs& w, Tensor x) {
    const Tensor first = linear(rmsNorm(x), w[0]);
    const Tensor second = linear(x, w[0]);
    x += 1;
    return concat({first, second, relu(linear(x, w[1])), linear(x, w[0]) * linear(x, w[0])}, 1);
  };
  const Tensor x = sample({2, 16});
  const Tensor expected = run({onReference(weights[0]), onReference(weights[1])}, onReference(x));
  expectClose(compile([&](const Tensor& given) { return run(weights, given); })(x), expected, 1e-5);
}

}  // namespace
}  // namespace tenon::test
