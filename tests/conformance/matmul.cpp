#include "support/tensors.hpp"
#include "support/verdicts.hpp"

namespace tenon::test {
namespace {

Tensor product(const Inputs& in) { return matmul(in[0], in[1]); }

TEST_CASE("a few rows, and frozen weights, give the same products", "[matmul]") {
  const int rows = GENERATE(1, 2, 3, 4, 5, 70);
  const int depth = GENERATE(1, 16, 75);
  CAPTURE(rows, depth);
  const Inputs in{sample({rows, depth}, Float32, 1), sample({2, 67, depth}, Float32, 1), sample({67})};
  Tensor frozen = in[1].clone();
  frozen.freeze();
  for (const Tensor& weights : {in[1], frozen, frozen}) {
    for (const Tensor& weight : {weights[0], weights[1], weights[1].view({depth, 67}).transpose()}) {
      expectAsReference(
          {in[0], weight, in[2]}, [](const Inputs& x) { return linear(x[0], x[1], {x[2], Activation::Relu}); }, 10);
    }
  }
  expectError(ErrorCode::Value, {"read-only"}, doing([&] { frozen[0].fill(0); }));
}

TEST_CASE("matmul and linear give PyTorch's values", "[matmul]") {
  const Tensor x = stored("any/x");
  expectClose(matmul(x.unsqueeze(1), x.slice(0, {.stop = 2}).transpose()), stored("any/matmul"), 1e-14);
  expectClose(linear(x, stored("any/weight"), {stored("any/bias").select(1, 0), Activation::Gelu}),
              stored("any/linear"), 1e-14);
  expectValues(matmul(make({100, 100}, Int8), make({1, 2}, Int8)), 44);
}

TEST_CASE("matmul agrees with the reference in every dtype and layout", "[matmul]") {
  const DType dtype = GENERATE(from_range(kComputable));
  if (dtype == DType::Bool) return;
  for (const Arrangement left : kArrangements) {
    for (const Arrangement right : kArrangements) {
      CAPTURE(dtype, left, right);
      expectAsReference({arranged(sample({17, 24}, dtype, 1), left), arranged(sample({24, 19}, dtype, 1), right)},
                        product, 4);
    }
  }
}

TEST_CASE("matmul follows NumPy's rules for batches and vectors", "[matmul]") {
  const DType dtype = GENERATE(Float32, BFloat16, Float64, Int32);
  const auto [left, right] = GENERATE(table<Shape, Shape>({{{3, 4, 8}, {3, 8, 5}},
                                                           {{4, 8}, {3, 8, 5}},
                                                           {{3, 4, 8}, {8, 5}},
                                                           {{2, 1, 4, 8}, {3, 8, 5}},
                                                           {{8}, {3, 8, 5}},
                                                           {{3, 4, 8}, {8}},
                                                           {{5, 1}, {1, 7}},
                                                           {{3, 1, 1}, {3, 1, 1}},
                                                           {{0, 4, 8}, {8, 5}},
                                                           {{1, 700}, {700, 300}},
                                                           {{130, 300}, {300, 70}}}));
  CAPTURE(dtype, left, right);
  const Tensor a = sample(left, dtype, 1);
  const Tensor b = sample(right, dtype, 1);
  expectAsReference({a, b}, product, 40);
  const auto byColumns = [](const Tensor& x) { return x.rank() < 2 ? x : x.transpose().clone().transpose(); };
  expectAsReference({byColumns(a), b}, product, 40);
  expectAsReference({a, byColumns(b)}, product, 40);
}

TEST_CASE("a product of small values is as accurate as any", "[matmul]") {
  const OpUnderTest blame("matmul");
  const DType dtype = GENERATE(from_range(kFloats));
  expectAsReference({sample({9, 24}, dtype, 0.01), sample({24, 19}, dtype, 0.01)}, product, 4);
}

TEST_CASE("a deep product counts every term, however it is split", "[matmul]") {
  const DType dtype = GENERATE(Float16, BFloat16);
  const int depth = GENERATE(4104, 8200, 16392, 65544);
  // Only the last terms are not zero, as they are the ones that a split leaves over.
  const Tensor a = zeros({16, depth}, like(dtype));
  a.slice(1, {.start = -8}).fill(1);
  expectSame(matmul(a, ones({depth, 16}, like(dtype))), full({16, 16}, 8, like(dtype)));
}

TEST_CASE("matmul takes rows that lie 2 GiB apart", "[matmul][large]") {
  constexpr std::int64_t kStride = (std::int64_t{1} << 30) + 64;
  {
    Tensor rows = Tensor({kStride + 256}, Float16, device()).withLayout({{2, 256}, {kStride, 1}});
    rows.copyCast(sample({2, 256}, Float16, 1));
    expectAsReference({rows, sample({256, 256}, Float16, 1)}, product);
    expectAsReference({sample({256, 256}, Float16, 1), rows.transpose()}, product);
  }
  releaseCachedMemory(device());
}

TEST_CASE("a product of large matrices agrees with the reference", "[matmul][large]") {
  const Tensor b = sample({530, 550}, Float32, 1).slice(1, {.start = 10});
  expectAsReference({sample({520, 530}, Float32, 1), b}, product, 40);
  expectAsReference({sample({530, 520}, Float32, 1).transpose(), b}, product, 40);
}

TEST_CASE("matmul takes a batch whose stride is no multiple of its rows'", "[matmul]") {
  const DType dtype = GENERATE(Float32, BFloat16);
  const Tensor odd = sample({2, 5, 64}, dtype, 1).slice(1, {.step = 2});
  const Tensor dense = sample({2, 64, 64}, dtype, 1);
  expectAsReference({odd, dense[0]}, product, 40);
  expectAsReference({odd, dense}, product, 40);
  expectAsReference({dense, odd.transpose()}, product, 40);
}

TEST_CASE("small 16-bit products are right at any length and alignment, with all of an epilogue", "[matmul]") {
  const DType dtype = GENERATE(Float16, BFloat16);
  const auto [batch, m, n, k] = GENERATE(table<int, int, int, int>(
      {{1, 1, 8, 8}, {12, 67, 67, 32}, {12, 67, 32, 67}, {1, 68, 384, 1536}, {1, 100, 900, 136}, {3, 17, 33, 1031}}));
  CAPTURE(dtype, batch, m, n, k);
  const auto layer = [](const Tensor& a, const Tensor& b, const Tensor& terms) {
    return gelu(matmul(a, b) + terms[0][0] + terms);
  };
  const auto drawn = [&](const Shape& shape, double spread) {
    return Generator(static_cast<std::uint64_t>(shape.product()))
        .normal(shape, 0, spread, {Float32, "cpu"})
        .to(device(), dtype);
  };
  const auto wide = [](const Tensor& x) { return x.to("cpu", Float64); };
  const Tensor terms = drawn({batch, m, n}, 1);
  const double spread = 1 / std::sqrt(k);
  for (const Tensor& b : {drawn({batch, k, n}, spread), drawn({batch, n, k}, spread).transpose()}) {
    const Tensor a = drawn({batch, m, k + 8}, 1).slice(2, {.stop = k});
    const double tolerance = dtype == Float16 ? 4e-3 : 4e-2;
    CHECK(allClose(wide(compile(layer)(a, b, terms)), layer(wide(a), wide(b), wide(terms)), {tolerance, tolerance}));
  }
}

TEST_CASE("a transposed operand is not copied", "[matmul]") {
  const Tensor a = sample({64, 64});
  Tensor out = zeros({64, 64}, like());
  const auto allocationsOf = [&](const Tensor& x) {
    const std::int64_t before = memoryStats(device()).allocations;
    matmul(x, x, out);
    return memoryStats(device()).allocations - before;
  };
  CHECK(allocationsOf(a.transpose()) <= 1);  // A library's workspace.
  CHECK(allocationsOf(a.flip(1)) >= 2);
}

TEST_CASE("linear applies its bias and activation, to NaN and infinity too", "[matmul]") {
  using enum Activation;
  const DType dtype = GENERATE(from_range(kFloats));
  const Activation activation = GENERATE(None, Relu, Gelu, GeluTanh, Silu, Sigmoid, Tanh, HardSwish, Relu6);
  CAPTURE(dtype, activation);
  const Inputs inputs{sample({2, 20, 16}, dtype, 1), sample({32, 16}, dtype, 1), sample({32}, dtype)};
  const auto layer = [&](const Inputs& in) { return linear(in[0], in[1], {in[2], activation}); };
  // Where a backend cannot fuse them, a 16-bit result is rounded before its activation too.
  const double tolerance = 3 * toleranceOf(dtype);
  const auto expected = [&] { return layer({onReference(inputs[0]), onReference(inputs[1]), onReference(inputs[2])}); };
  expectClose(layer(inputs), expected(), tolerance);
  inputs[2].slice(0, {.stop = 3}).copyCast(make({kNan, kInf, -kInf}));
  expectClose(layer(inputs), expected(), tolerance);
}

TEST_CASE("16-bit weights that widen in registers keep infinity and NaN", "[matmul][hard]") {
  const DType dtype = GENERATE(Float16, BFloat16);
  const int rows = GENERATE(1, 6);
  const Tensor weight = zeros({40, 128}, like(dtype));
  weight[3][0].fill(-kInf);
  weight[39][1].fill(kNan);
  const Tensor x = full({rows, 40}, 0.25, like(dtype));
  for (const Tensor& b : {weight, arranged(weight, Arrangement::Transposed)})
    expectValues(matmul(x, b)[-1].slice(0, {.stop = 3}), {-kInf, kNan, 0});
  expectValues(mean(weight.transpose().clone(), {1}).slice(0, {.stop = 3}), {-kInf, kNan, 0});
}

TEST_CASE("a batch of 65537 is within every grid", "[matmul][hard]") {
  const Tensor counts = arange(65537, like()).view({-1, 1, 1}).expand({65537, 2, 1}).clone();
  expectSame(matmul(ones({65537, 2, 2}, like()), counts), counts * 2);
  expectSame(matmul(ones({65537, 2, 2}, like(Int32)), counts.to(Int32)), counts.to(Int32) * 2);
  expectSame(softmax(ones({65537, 2}, like())), full({65537, 2}, 0.5, like()));
}

TEST_CASE("misaligned views work", "[matmul][hard]") {
  const Tensor b = arange(80, like(Float16));
  const Tensor v = b.slice(0, {1, 64});
  expectSame(v + v, arange(2, 128, 2, like(Float16)));
  expectValues(sum(v), 2016);
  expectValues(linear(b.slice(0, {1, 17}).view({2, 8}), eye(8, like(Float16)), {b.slice(0, {3, 11})}),
               {{4, 6, 8, 10, 12, 14, 16, 18}, {12, 14, 16, 18, 20, 22, 24, 26}});
}

TEST_CASE("a matmul error gives both shapes", "[matmul]") {
  expectError(ErrorCode::Shape, {"matmul: inner sizes differ: a is [2, 3], b is [4, 5]"},
              [] { return matmul(sample({2, 3}), sample({4, 5})); });
  expectError(ErrorCode::Shape, {"linear", "[3]"}, [] { return linear(sample({2}), sample({4, 2}), {sample({3})}); });
}

TEST_CASE("matmul takes large matrices that interleave or overlap", "[matmul]") {
  const int step = GENERATE(32, 64);
  const Inputs inputs{sample({200, 192}, Float32, 1), sample({96, 64}, Float32, 1)};
  expectAsReference(
      inputs, [&](const Inputs& in) { return linear(in[0].slidingWindows(1, 64, step).transpose(0, 1), in[1]); }, 16);
}

}  // namespace
}  // namespace tenon::test
