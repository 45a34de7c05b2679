#include <random>

#include <tenon/format.hpp>
#include <tenon/kernels/quantized.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using kernels::GroupShift;

/// Those of GGUF, and then those of ONNX.
const std::vector<kernels::QuantizedFormat> kQuantizedFormats{
    {4, 5, GroupShift::None, Float16},      {4, 5, GroupShift::Offset, Float16},    {5, 5, GroupShift::None, Float16},
    {8, 5, GroupShift::None, Float16},      {4, 5, GroupShift::Offset, Int8},       {5, 5, GroupShift::Offset, Int8},
    {6, 4, GroupShift::None, Int8},         {4, 4, GroupShift::ZeroPoint, Float32}, {4, 7, GroupShift::None, Float32},
    {8, 12, GroupShift::ZeroPoint, Float16}};

/// A matrix of random codes, and its values on `reference`, worked out as the format says.
struct KnownMatrix {
  KnownMatrix(const kernels::QuantizedFormat& format, std::int64_t outputs, std::int64_t inputs)
      : values({outputs, inputs}, Float32, "reference"), matrix(draw(format)) {}

  [[nodiscard]] kernels::QuantizedPanels draw(const kernels::QuantizedFormat& format) const {
    const Access<float> all(values);
    const std::int64_t inputs = values.size(1);
    const int levels = 1 << format.bits;
    const float step = 0x1p-8F / static_cast<float>(levels);
    return packRows(values.shape(), format, device(), [&](std::int64_t first, std::int64_t /*count*/) {
      return [&, first](std::int64_t index, const kernels::QuantizedRow& row) {
        std::minstd_rand random(first + index + 1);
        const auto below = [&](int limit) { return static_cast<float>(random() / 16 % limit); };
        const bool hasFactors = format.scaleDType == Int8;
        for (std::int64_t k = 0; k < inputs; ++k) {
          float* const terms = row.scales + (k >> format.groupLog2) * format.terms();
          float* const factors = hasFactors ? row.factors + k / 256 * format.terms() : nullptr;
          for (int i = 0; i < format.terms(); ++i) {
            const float unit = i == 0 ? step : 0x1p-9F;
            if (hasFactors && k % 256 == 0) factors[i] = unit * (1 + below(4) / 4);
            if (k % (1 << format.groupLog2) != 0) continue;
            terms[i] = i == 1 && format.shift == GroupShift::ZeroPoint ? below(levels)
                                                                       : (below(128) - 64) * (hasFactors ? 1 : unit);
          }
          const auto term = [&](int i) { return terms[i] * (hasFactors ? factors[i] : 1); };
          const float code = below(levels);
          row.codes[k] = static_cast<std::uint8_t>(code);
          all.data()[(first + index) * inputs + k] = format.shift == GroupShift::None
                                                         ? term(0) * (code - static_cast<float>(levels) / 2)
                                                     : format.shift == GroupShift::Offset ? term(0) * code + term(1)
                                                                                          : term(0) * (code - term(1));
        }
      };
    });
  }

  Tensor values;
  QuantizedMatrix matrix;
};

std::int64_t inputsFor(const kernels::QuantizedFormat& format, std::int64_t wanted) {
  return format.scaleDType == Int8 ? (wanted + 255) / 256 * 256 : wanted;
}

TEST_CASE("a quantised matrix has the values of its codes", "[quantized]") {
  const std::size_t index = GENERATE(range(std::size_t{0}, kQuantizedFormats.size()));
  CAPTURE(index);
  const KnownMatrix known(kQuantizedFormats[index], 45, inputsFor(kQuantizedFormats[index], GENERATE(41, 520)));
  expectSame(known.matrix.dequantize(), known.values);
  expectSame(known.matrix.to("reference").to(device()).dequantize(BFloat16), known.values.to(BFloat16));
  const Tensor rows = make({{44, 0}, {-13, 44}}, Int32);
  expectSame(embedding(rows, known.matrix, Float16), take(known.values, onReference(rows), 0).to(Float16));
  expectError(ErrorCode::Index, {"45"}, [&] { return embedding(make({45}, Int64), known.matrix); });
}

TEST_CASE("a product with a quantised matrix is that with its values", "[quantized][matmul]") {
  const std::size_t index = GENERATE(range(std::size_t{0}, kQuantizedFormats.size()));
  const DType dtype = GENERATE(Float32, Float16, BFloat16);
  for (const auto& [rows, outputs, inputs] :
       {std::array{1, 70, 1160}, {3, 32, 41}, {7, 33, 256}, {18, 9, 72}, {70, 40, 24}}) {
    CAPTURE(index, dtype, rows, outputs, inputs);
    const KnownMatrix known(kQuantizedFormats[index], outputs, inputsFor(kQuantizedFormats[index], inputs));
    const Tensor x = sample({rows, known.values.size(1)}, dtype, 1);
    const Tensor bias = sample({outputs}, dtype, 1);
    Guarded out({rows, outputs}, dtype);
    linear(x, known.matrix, {bias, Activation::Silu}, out.view);
    expectClose(out.view, linear(onReference(x), known.values, {onReference(bias), Activation::Silu}).to(dtype),
                (dtype == Float32 ? 16 : 2) * toleranceOf(dtype));
    out.expectIntact();
  }
}

TEST_CASE("quantised products fill a GPU", "[quantized][matmul][large][tiles]") {
  const std::size_t index = GENERATE(0, 4, 6, 7);
  const auto [rows, outputs, inputs] =
      GENERATE(table<int, int, int>({{1, 100, 14336}, {2, 40000, 512}, {16, 5000, 1024}, {100, 9000, 2048}}));
  CAPTURE(index, rows, outputs, inputs);
  const KnownMatrix known(kQuantizedFormats[index], outputs, inputs);
  const Tensor x = sample({rows, inputs}, Float16, 0.25);
  expectClose(linear(x, known.matrix), linear(x.to("cpu", Float32), known.values.to("cpu")).to(Float16),
              2 * toleranceOf(Float16));
}

TEST_CASE("int8 activations are each block's nearest 127ths of its greatest magnitude", "[quantized][matmul]") {
  const std::size_t index = GENERATE(range(std::size_t{0}, kQuantizedFormats.size()));
  const std::int64_t rows = GENERATE(1, 6, 69);
  CAPTURE(index, rows);
  const std::int64_t inputs = inputsFor(kQuantizedFormats[index], rows < 9 ? 1100 : 40);
  const KnownMatrix known(kQuantizedFormats[index], 37, inputs);
  // Each block has a 127, and its other values are within a quarter of a whole number.
  const Tensor whole = round(sample({rows, inputs}, Float32, 126));
  const Tensor x = whole + sample({rows, inputs}, Float32, 0.25);
  for (const Tensor& each : {whole, x}) each.slice(1, {.step = 32}).fill(rows == 1 ? 127 : -127);
  const QuantizedMatrix matrix = known.matrix.withInt8Activations();
  expectClose(linear(x / 128, matrix), linear(onReference(whole) / 128, known.values), 32 * toleranceOf(Float32));
  expectSame(linear(x * 0, matrix), zeros({rows, 37}, like()));
  x[0][35].fill(GENERATE(kNan, kInf));
  expectSame(all(isnan(linear(x, matrix)), {1}), arange(rows, like(Int64)) == 0);
}

TEST_CASE("compiled products with quantised matrices agree with their ops", "[quantized][compile]") {
  const auto [first, second] = GENERATE(table<int, int>({{0, 0}, {4, 4}, {4, 6}, {7, 7}}));
  const DType dtype = GENERATE(Float32, Float16);
  const std::int64_t rows = GENERATE(1, 4, 9);
  CAPTURE(first, second, dtype, rows);
  const std::array known{KnownMatrix(kQuantizedFormats[first], 40, 256),
                         KnownMatrix(kQuantizedFormats[second], 40, 256), KnownMatrix(kQuantizedFormats[first], 7, 256),
                         KnownMatrix(kQuantizedFormats[0], 256, 40)};
  const auto layer = [](const auto& weight, const Tensor& x, const Tensor& scale, const Tensor& bias) {
    const Tensor h = rmsNorm(x, {.weight = scale});
    const Tensor y = x + linear(silu(linear(h, weight(0))) * linear(h, weight(1)), weight(3));
    const Tensor g = rmsNorm(y);
    return concat({linear(g, weight(0), {bias}) * 2, linear(g, weight(1)) * 3, linear(g, weight(2)) * 4}, 1);
  };
  const Tensor scale = sample({256}, dtype, 1);
  const Tensor bias = sample({40}, dtype, 1);
  const auto compiled =
      compile([&](const Tensor& x) { return layer([&](int i) { return known[i].matrix; }, x, scale, bias); });
  for (int call = 0; call < 3; ++call) {
    const Tensor x = sample({rows, 256}, dtype);
    const Tensor expected = layer([&](int i) { return known[i].values; }, x.to("reference", Float32),
                                  onReference(scale), onReference(bias));
    expectClose(compiled(x), expected.to(dtype), (dtype == Float32 ? 64 : 16) * toleranceOf(dtype));
  }
}

TEST_CASE("quantising a matrix moves no value by more than a step", "[quantized]") {
  const int bits = GENERATE(4, 5, 6, 8);
  const bool symmetric = GENERATE(true, false);
  const double size = GENERATE(1e-12, 1.0, 1e12);
  CAPTURE(bits, symmetric, size);
  const Tensor weight = sample({35, 150}, Float32, 1) * size;
  weight[3].fill(0);
  const QuantizedMatrix matrix(weight, {bits, 64, symmetric});
  CHECK((matrix.shape() == weight.shape() && matrix.device() == device() && matrix.bits() == bits &&
         matrix.groupSize() == 64));
  CHECK(matrix.bytes() == 64 * (160 * bits / 8 + 3 * (symmetric ? 1 : 2) * (size == 1 ? 2 : 4)));
  const Tensor errors = abs(matrix.dequantize() - weight) / (2 * size / (1 << bits));
  CHECK(max(errors).item<double>() < 1.1);
  CHECK(mean(errors).item<double>() < 0.27);  // A quarter, if each went to its nearest code.
  CHECK(max(errors[3]).item<double>() == 0);
}

TEST_CASE("a matrix is made of codes without changing a value", "[quantized]") {
  const Tensor codes = remainder(arange(40, like(Int32)), 16).view({2, 20});
  const Tensor scales = make({{0.1, 2}, {-3, 0.5}});
  const Tensor zeroPoints = make({{1, 15}, {0, 2.5}});
  const auto spread = [](const Tensor& x) { return take(x, floorDivide(arange(20, like(Int64)), 16), 1); };
  expectSame(QuantizedMatrix::fromCodes(codes, scales, 4, 16).dequantize(), (codes - 8) * spread(scales));
  expectSame(QuantizedMatrix::fromCodes(codes, scales, 5, 16, zeroPoints).dequantize(),
             (codes - spread(zeroPoints)) * spread(scales));
  expectError(ErrorCode::Value, {"0 to 15"},
              doing([&] { return QuantizedMatrix::fromCodes(codes + 1, scales, 4, 16); }));
  expectError(ErrorCode::Shape, {"[2, 1]"}, doing([&] { return QuantizedMatrix::fromCodes(codes, scales, 4, 32); }));
}

TEST_CASE("a quantised matrix says what it cannot take", "[quantized]") {
  const Tensor weight = sample({4, 32});
  expectError(ErrorCode::Value, {"bits", "3"}, doing([&] { return QuantizedMatrix(weight, {.bits = 3}); }));
  expectError(ErrorCode::Value, {"power of two"}, doing([&] { return QuantizedMatrix(weight, {.groupSize = 48}); }));
  expectError(ErrorCode::Value, {"magnitude"}, doing([&] { return QuantizedMatrix(weight / 0); }));
  expectError(ErrorCode::Shape, {"[32]"}, doing([&] { return QuantizedMatrix(weight[0]); }));
  expectError(ErrorCode::Shape, {"[4, 32]"}, [&] { return linear(sample({2, 31}), QuantizedMatrix(weight)); });
  expectError(ErrorCode::DType, {"int32"}, [&] { return linear(sample({2, 32}, Int32), QuantizedMatrix(weight)); });
  expectSame(linear(sample({2, 0}), QuantizedMatrix(sample({3, 0}))), zeros({2, 3}, like()));
  CHECK(linear(sample({0, 32}), QuantizedMatrix(weight)).shape() == Shape{0, 4});
}

}  // namespace
}  // namespace tenon::test
