// The passes over a recording change no result.

#include <random>

#include <tenon/kernels/fused.hpp>

#include "conformance/op_list.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using Function = std::function<Inputs(std::span<const Tensor>)>;

void expectAsEager(const Function& function, const std::function<Inputs()>& draw, double tolerance) {
  const CompiledFunction compiled(function);
  for (int call = 0; call < 4; ++call) {
    CAPTURE(call);
    const Inputs inputs = draw();
    const Inputs results = compiled(inputs);
    const Inputs expected = function(inputs);
    REQUIRE(results.size() == expected.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      CAPTURE(i);
      expectClose(results[i], expected[i], tolerance);
    }
  }
}

Tensor withSpecials(Tensor x) {
  if (isFloat(x.dtype())) x.view({-1}).slice(0, {.stop = 4}).copyCast(std::vector{kNan, kInf, -kInf, -0.0});
  return x;
}

TEST_CASE("every element-wise op gives the same when it is fused", "[compile][fusion]") {
  const DType dtype = GENERATE(Float32, Float16, Float64, Int8, Int64, UInt64, DType::Bool);
  CAPTURE(dtype);
  const auto allOps = [&](std::span<const Tensor> in) {
    Inputs results;
    Tensor copy;
    for (const Op& op : elementwiseOps()) {
      if (!contains(op.domain, dtype)) continue;
      if (results.size() % 6 == 0) copy = in[0].clone();  // It ties the ops that read it into one kernel.
      results.push_back(op.call(copy, in[1], {}));
    }
    return results;
  };
  expectAsEager(
      allOps, [&] { return Inputs{withSpecials(sample({3, 48}, dtype)), sample({48}, dtype)}; }, toleranceOf(dtype));
}

TEST_CASE("fusion keeps every rounding, wrap and saturation", "[compile][fusion]") {
  const auto f = compile([](const Tensor& x) {
    const Tensor y = x + 0;
    return std::array{y.to(Float16).to(Float32), (y.to(Int8) + 100).to(Float32),
                      y.to(DType::Bool) * y.to(Float8E4M3FN).to(Float32), (y.to(BFloat16) + 256) - 256, y * y - 1};
  });
  for (int call = 0; call < 2; ++call) {
    const auto [half, wrapped, tiny, absorbed, square] = f(make({2049, 1e5, 1 + 0x1p-12, kNan}));
    expectValues(half, {2048, kInf, 1, kNan});
    expectValues(wrapped, {-29, -29, 101, 100});
    expectValues(tiny, {448, 448, 1, kNan});
    expectValues(absorbed[2], 0);
    expectValues(square[2], 0x1p-11);  // One rounding of the product and the sum together would add 2^-24.
  }
}

TEST_CASE("fused ops take any layout and size, and write nothing outside it", "[compile][fusion]") {
  const Shape shape =
      GENERATE(Shape{1, 1}, Shape{5, 13}, Shape{300, 256}, Shape{1, 70001}, Shape{2, 2, 2, 2, 2, 2, 2, 3});
  const auto update = [](Tensor x, const Tensor& y) { x -= relu(x * y).to(Float16); };
  const auto f = compile(update);
  for (const Arrangement target : kWritable) {
    for (const Arrangement source : {Arrangement::Contiguous, Arrangement::Transposed, Arrangement::Broadcast}) {
      CAPTURE(shape, target, source);
      const Tensor y = arranged(sample(shape), source);
      const Tensor expected = sample(shape);
      Guarded x(shape, Float32, target);
      x.view.copyCast(expected);
      for (int call = 0; call < 2; ++call) update(expected, y), f(x.view, y);
      expectSame(x.view, expected);
      x.expectIntact();
    }
  }
}

TEST_CASE("fused ops take more than 2^31 elements", "[compile][fusion][large]") {
  const bool fuses = registry::find<kernels::Fuse>(backend::backendId(device())) != nullptr;
  const std::int64_t half = std::int64_t{1} << (fuses ? 31 : 10);  // Other tests take the plain kernels that far.
  Tensor x = zeros({half + 5}, like(UInt8));
  x[half + 3].fill(7);
  const auto f = compile([](Tensor y) { (y += 1) *= 2; });
  f(x), f(x);
  expectValues(x.slice(0, {.start = 3, .step = half / 2}), {6, 6, 34});
  expectValues(min(x), 6);
  x = {};
  releaseCachedMemory(device());
}

double foldingTolerance(DType dtype) { return 8 * toleranceOf(dtype); }

TEST_CASE("a product gives the same with what follows folded into it", "[compile][fusion]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const int depth = GENERATE(8, 72);
  CAPTURE(dtype, depth);
  const auto products = [](std::span<const Tensor> in) {
    const auto& [x, w, bias, residual] = std::tie(in[0], in[1], in[2], in[3]);
    Tensor late = matmul(x, w);
    Tensor changed = w.clone();
    const Tensor early = matmul(x, changed);
    changed *= 2;
    return Inputs{relu(matmul(x, w) + bias + residual),
                  sigmoid(residual + linear(x, w.transpose(), {bias})),
                  gelu(bias + matmul(x, w)),
                  relu(matmul(x, w)) + bias,
                  matmul(x, w) + bias.unsqueeze(1),
                  matmul(x, w).transpose() + bias,
                  late += late,
                  early + bias,
                  changed};
  };
  expectAsEager(
      products,
      [&] {
        return Inputs{sample({2, 16, depth}, dtype, 1), sample({depth, 16}, dtype, 0.2), sample({16}, dtype, 1),
                      withSpecials(sample({2, 16, 16}, dtype, 1))};
      },
      foldingTolerance(dtype));
}

TEST_CASE("a convolution gives the same with what follows folded into it", "[compile][fusion][conv]") {
  const DType dtype = GENERATE(Float32, Float16);
  const bool channelsLast = GENERATE(false, true);
  CAPTURE(dtype, channelsLast);
  const auto image = [&](const Tensor& stored) { return channelsLast ? stored.permute({0, 3, 1, 2}) : stored; };
  const auto layers = [](std::span<const Tensor> in) {
    const auto& [x, w, bias, residual] = std::tie(in[0], in[1], in[2], in[3]);
    return Inputs{relu(conv(x, w) + bias.view({-1, 1, 1}) + residual), tanh(convTranspose(x, w) + residual),
                  relu(conv(residual, w, {bias})), conv(x, w) + bias};
  };
  expectAsEager(
      layers,
      [&] {
        return Inputs{image(sample({2, 8, 8, 8}, dtype, 1)), sample({8, 8, 1, 1}, dtype, 0.5), sample({8}, dtype, 1),
                      image(withSpecials(sample({2, 8, 8, 8}, dtype, 1)))};
      },
      foldingTolerance(dtype));
}

/// The seed alone decides what it does to its tensors, which are all [6, 6]. An exact program has casts and
/// comparisons but no products, whose rounding a fold may change.
Inputs runRandomProgram(unsigned seed, bool isExact, Inputs pool) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t count) { return static_cast<int>(random() % count); };
  const auto writable = [&] {
    const Tensor& x = pool[below(3) == 0 ? below(pool.size()) : pool.size() - 1 - below(2)];
    return below(4) > 0 ? x : below(2) == 0 ? x.transpose() : x.flip(below(2));
  };
  const auto any = [&] {
    const Tensor x = writable();
    return below(5) > 0 ? x : x[below(6)].expand({6, 6});
  };
  for (int step = 0; step < 24; ++step) {
    const Tensor a = any();
    const Tensor b = any();
    Tensor out = writable();
    switch (below(13)) {
      case 0: pool.push_back(a + b); break;
      case 1: pool.push_back(clip(a * b, -3, 3)); break;
      case 2: pool.push_back(relu(a) - 0.5); break;
      case 3: out -= b; break;
      case 4: out.slice(0, {.start = 1}) += out.slice(0, {.stop = -1}); break;
      case 5: out[below(6)].fill(step % 3); break;
      case 6: out.slice(1, {.step = 2}).copyCast(a.slice(1, {.stop = 3})); break;
      case 7: out.copyCast(a); break;
      case 8: pool.push_back(concat({a.slice(0, {.stop = 3}) * 0.5, b.slice(0, {.stop = 3})})); break;
      case 9: pool.push_back(a - max(b, {1, true})); break;
      case 10: pool.push_back(isExact ? where(a < b, a, arange(6.0, like())) : tanh(matmul(a, b) + out[0])); break;
      case 11:
        pool.push_back(isExact ? a.to(kComputable[below(kComputable.size())]).to(Int8).to(Float32)
                               : softmax(linear(a, b) + out));
        break;
      default: minimum(a, b, out);
    }
  }
  return {pool.back(), any(), pool[below(pool.size())][2]};
}

TEST_CASE("random programs with views, writes in place and aliased inputs give the eager result", "[compile][fusion]") {
  const unsigned seed = GENERATE(range(0U, 40U));
  const bool isExact = seed % 2 == 0;
  const Tensor state = sample({3, 6, 6});
  const Tensor eagerState = state.clone();
  const Tensor captured = sample({6, 6});
  const Tensor eagerCaptured = captured.clone();
  const CompiledFunction compiled(
      [&](std::span<const Tensor> in) { return runRandomProgram(seed, isExact, {captured, in[0], in[1]}); });
  for (int call = 0; call < 8; ++call) {
    CAPTURE(seed, call);
    const auto inputsIn = [&](const Tensor& memory, const Tensor& other) {
      const std::array second{memory[1], memory[0], memory.view({-1}).slice(0, {3, 39}).view({6, 6}), other};
      return Inputs{memory[0], second[call >= 1 && call <= 4 ? 0 : (seed / 2 + call) % 4]};
    };
    const Tensor values = sample({4, 6, 6}, Float32, 1);
    for (Tensor memory : {state, eagerState}) memory.copyCast(values.slice(0, {.stop = 3}));
    for (Tensor memory : {captured, eagerCaptured}) memory.copyCast(values[3]);
    const Inputs in = inputsIn(eagerState, eagerCaptured);
    const Inputs expected = runRandomProgram(seed, isExact, {eagerCaptured, in[0], in[1]});
    const Inputs results = compiled(inputsIn(state, captured));
    const double tolerance = isExact ? 0 : 1e-4;
    for (std::size_t i = 0; i < expected.size(); ++i) expectClose(results[i], expected[i], tolerance);
    expectClose(state, eagerState, tolerance);
    expectClose(captured, eagerCaptured, tolerance);
  }
}

}  // namespace
}  // namespace tenon::test
