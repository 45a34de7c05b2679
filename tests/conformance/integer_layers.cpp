// The layers that quantised ONNX models run as. Their integers are the same on every backend.

#include <tenon/format.hpp>
#include <tenon/kernels/integer.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using kernels::CodeRange;

Tensor codesOnReference(const Shape& shape, DType dtype) {
  static Generator generator(11);
  return generator.integers(shape, 0, 256, {Int32, "reference"}).to(dtype);
}

struct IntegerCase {
  Shape x;
  Shape weight;
  ConvOptions options{};
};

TEST_CASE("an integer layer sums exactly, and rounds each sum once", "[integer][conv]") {
  const auto [shape, filters, options] = GENERATE(values<IntegerCase>({
      {{1, 7}, {3, 7}},
      {{37, 200}, {70, 200}},
      {{2, 3, 13, 12}, {8, 3, 7, 7}, {.stride = 2, .padding = 3}},
      {{1, 32, 13, 11}, {40, 32, 3, 3}, {.padding = 1}},
      {{2, 16, 5, 5}, {33, 16, 1, 1}},
      {{1, 16, 5, 1}, {4, 16, 1, 1}, {.stride = 2, .padding = 1}},
      {{1, 6, 20}, {10, 3, 4}, {.padding = Padding::uneven({5}, {0}), .dilation = 3, .groups = 2}},
      {{1, 32, 4, 4}, {68, 16, 3, 3}, {.padding = 1, .groups = 2}},
      {{2, 41, 9, 10}, {41, 1, 3, 3}, {.stride = {1, 2}, .padding = 1, .groups = 41}},
      {{1, 3, 6, 6}, {6, 1, 2, 2}, {.groups = 3}},
      {{1, 4, 3, 4, 5}, {5, 4, 2, 3, 2}, {.padding = 1}},
  }));
  const DType dtype = GENERATE(UInt8, Int8);
  const bool isSymmetric = GENERATE(true, false);
  CAPTURE(shape, filters, dtype, isSymmetric);
  const std::int64_t outputs = filters[0];
  const Tensor x = codesOnReference(shape, dtype);
  const Tensor weight = codesOnReference(filters, Int8);
  const Tensor zeroPoint = codesOnReference({}, dtype);
  const Tensor shifts = codesOnReference({outputs}, Int8).to(Int32) * (isSymmetric ? 0 : 1);
  const Tensor bias = codesOnReference({outputs}, Int8).to(Int32) * 100;
  const Tensor scales = (codesOnReference({outputs}, UInt8).to(Float32) + 1) / 0x1p17;

  const Tensor centered = x.to(Float64) - zeroPoint;
  const Tensor taps = (weight.to(Float64).transpose(0, -1) - shifts).transpose(0, -1);
  const Tensor exact = x.rank() == 2 ? linear(centered, taps) : conv(centered, taps, options).transpose(1, -1);
  const Tensor sums = exact.to(Int32) + bias;

  const auto there = [](const Tensor& values) { return values.to(device()); };
  const kernels::IntegerWeight packed(there(weight), options.groups);
  expectSame(packed.unpacked(), weight);
  kernels::Requantization given{there(zeroPoint), isSymmetric ? std::nullopt : std::optional(there(shifts)),
                                there(bias)};
  const auto run = [&](DType result) {
    return x.rank() == 2 ? integerLinear(there(x), packed, given, result)
                         : integerConv(there(x), packed, options, given, result).transpose(1, -1);
  };
  expectSame(run(Int32), sums);
  given.scales = there(scales);
  given.range = dtype == UInt8 ? CodeRange{101, 101, 255} : CodeRange{-3, -128, 90};
  expectSame(
      run(dtype),
      clip(round(sums.to(Float32) * scales) + given.range.zeroPoint, given.range.low, given.range.high).to(dtype));
  given.inputScale = make({0.125});
  expectClose(run(Float32), sums.to(Float32) * scales / 8, toleranceOf(Float32));
}

TEST_CASE("a compiled integer layer takes in what follows its floats", "[integer][compile]") {
  const Tensor x = codesOnReference({19, 64}, UInt8);
  const Tensor weight = codesOnReference({50, 64}, Int8);
  const Tensor bias = sample({50});
  const Tensor residual = sample({19, 50});
  const kernels::IntegerWeight packed(weight.to(device()), 1);
  const kernels::Requantization given{.scales = full({50}, 0x1p-16, like())};
  const Tensor sums = linear(x.to(Int32), weight.to(Int32));
  for (const auto activate : {+[](const Tensor& y) { return gelu(y); }, +[](const Tensor& y) { return relu(y); }}) {
    const auto layer = compile(
        [&](const Tensor& codes) { return activate(integerLinear(codes, packed, given, Float32) + bias + residual); });
    expectClose(layer(x.to(device())), activate(sums.to(Float32) * 0x1p-16 + onReference(bias) + onReference(residual)),
                8 * toleranceOf(Float32));
  }
  const auto twice = compile([&](const Tensor& codes) { return relu(integerLinear(codes, packed, {}, Int32)); });
  expectSame(twice(x.to(device())), relu(sums));
}

TEST_CASE("a sum of codes is that of their values, rounded", "[integer]") {
  const DType dtype = GENERATE(UInt8, Int8);
  const Tensor a = codesOnReference({2, 7, 9, 5}, dtype).permute({0, 3, 1, 2});
  const Tensor b = codesOnReference(GENERATE(Shape{2, 5, 7, 9}, Shape{9}), dtype);
  const CodeRange range{5, 1, 120};
  const auto expected = [&](double aRatio, double bRatio) {
    return clip(round((a.to(Float64) - 3) * aRatio + (b.to(Float64) - 100) * bRatio) + 5, 1, 120).to(dtype);
  };
  for (const auto& [aRatio, bRatio] : {std::pair{0.5, 0.25}, {0.3125, 0.0}, {0x1p100, 0x1p100}, {1e-30, 1e-30}}) {
    const kernels::CodeSum sum(aRatio, 3, bRatio, 100, range);
    expectSame(addCodes(a.to(device()), b.to(device()), sum, dtype), expected(aRatio, bRatio));
  }
}

TEST_CASE("a table gives each code the entry at its byte", "[integer]") {
  const DType from = GENERATE(UInt8, Int8);
  const DType to = GENERATE(UInt8, Int8);
  const Tensor codes = codesOnReference({3, 17, 19, 5}, from).permute({0, 3, 1, 2});
  const Tensor table = (arange(256, like(Int32)) * 37 + 11).to(to);
  expectSame(kernels::lookUp(codes.to(device()), table), (codes.to(Int32) * 37 + 11).to(to));
}

}  // namespace
}  // namespace tenon::test
