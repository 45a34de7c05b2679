#include "support/layer_cases.hpp"

namespace tenon::test {
namespace {

TEST_CASE("pooling gives PyTorch's values", "[layers][resample]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const int index = GENERATE(range(0, LayerCase::kCount));
  CAPTURE(dtype, index);
  const LayerCase c("pool", index, dtype);
  const PoolOptions options{c.list(1), c.number(5) != 0 ? Padding::same() : Padding::uneven(c.list(3), c.list(4)),
                            c.list(2), c.number(7) != 0, c.number(8) != 0};
  c.expectOfImage([&](const Tensor& x) { return (c.number(6) != 0 ? maxPool : averagePool)(x, c.list(0), options); });
}

TEST_CASE("adaptive pooling and resizing give PyTorch's values", "[layers][resample]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const int index = GENERATE(range(0, LayerCase::kCount));
  CAPTURE(dtype, index);
  const LayerCase c("to_sizes", index, dtype);
  c.expectOfImage([&, kind = c.number(1)](const Tensor& x) {
    if (kind < 2) return (kind == 0 ? adaptiveMaxPool : adaptiveAveragePool)(x, c.list(0));
    return interpolate(x, c.list(0), {static_cast<Interpolation>(kind - 2)});
  });
}

TEST_CASE("resampling agrees with the reference where threads share it", "[layers][resample]") {
  const DType dtype = GENERATE(Float16, Float32);
  const Tensor x = sample({2, 16, 40, 37}, dtype);
  for (const Tensor& input : {x, channelsLast(x)}) {
    expectAsReference({input}, [](const Inputs& in) { return maxPool(in[0], 3, {.stride = 2, .padding = 1}); });
    expectAsReference(
        {input}, [](const Inputs& in) { return interpolate(in[0], {23, 50}, {Interpolation::Linear}); }, 2);
  }
}

TEST_CASE("pooling agrees with the reference for every stride, on narrow and wide lines", "[layers][resample]") {
  const Shape shape = GENERATE(Shape{2, 3, 150}, Shape{1, 19, 9, 7}, Shape{2, 3, 11, 70}, Shape{1, 2, 7, 8, 37});
  const int kernel = GENERATE(2, 3, 4);
  const int stride = GENERATE(1, 2, 3);
  const bool isOdd = GENERATE(false, true);
  CAPTURE(shape, kernel, stride, isOdd);
  const PoolOptions options{stride, isOdd ? 1 : 0, isOdd ? 2 : 1, isOdd, stride == 2};
  const Tensor x = sample(shape);
  for (const Tensor& input : {x, channelsLast(x)}) {
    expectAsReference({input}, [&](const Inputs& in) { return maxPool(in[0], kernel, options); });
    expectAsReference({input}, [&](const Inputs& in) { return averagePool(in[0], kernel, options); }, 4);
  }
}

TEST_CASE("ceil mode drops a window that starts past the end, and padding never wins", "[layers][resample][hard]") {
  const Tensor x = make({{{-1, -2, -3, -4, -5}}});
  expectValues(maxPool(x, 2, {.padding = 1, .ceilMode = true}), {{{-1, -2, -4}}});
  expectValues(maxPool(x, 2, {.ceilMode = true}), {{{-1, -3, -5}}});
  expectValues(maxPool(make({{{1, 2, 3, 4}}}), 1, {.stride = 2, .ceilMode = true}), {{{1, 3}}});
}

TEST_CASE("pooling takes a batch past the grid's limit", "[layers][resample][hard]") {
  expectSame(maxPool(ones({65537, 1, 2, 2}, like()), 2), ones({65537, 1, 1, 1}, like()));
}

TEST_CASE("NaN and infinity reach only the windows that hold them", "[layers][resample]") {
  const Tensor x = make({{{kNan, 1, 2, kNan, -kInf, -kInf, 3}}});
  expectValues(maxPool(x, 2, {.ceilMode = true}), {{{kNan, kNan, -kInf, 3}}});
  expectValues(averagePool(x, 2, {.ceilMode = true}), {{{kNan, kNan, -kInf, 3}}});
  expectSame(interpolate(x, 7, {Interpolation::Linear}), x);
}

TEST_CASE("resampling's errors name the values", "[layers][resample]") {
  const Tensor x = sample({1, 2, 4, 4});
  expectError(ErrorCode::Shape, {"maxPool", "[5, 5]", "[4, 4]"}, [&] { return maxPool(x, 5); });
  expectError(ErrorCode::Value, {"averagePool", "padding [2, 2]"}, [&] { return averagePool(x, 2, {.padding = 2}); });
  expectError(ErrorCode::Value, {"interpolate", "[3, -1]"}, [&] { return interpolate(x, {3, -1}); });
  expectError(ErrorCode::Shape, {"[4, 4]"}, [&] { return adaptiveMaxPool(x[0][0], 1); });
  expectError(ErrorCode::Shape, {"[1, 2, 0]"}, [&] { return adaptiveAveragePool(sample({1, 2, 0}), 1); });
  CHECK(maxPool(sample({0, 2, 4}), 2).shape() == Shape{0, 2, 2});
}

}  // namespace
}  // namespace tenon::test
