#include "support/tensors.hpp"

namespace tenon::test {
namespace {

/// Every code of an 8-bit dtype is as likely as any other.
Tensor anyCodes(const Shape& shape, DType dtype) {
  static Generator generator(7);
  return generator.integers(shape, 0, 256, {Int32, "reference"}).to(device(), dtype);
}

TEST_CASE("quantize rounds ties to even, and saturates", "[quantize]") {
  const Tensor x = make({0.125, 0.375, 0.625, -0.125, -0.375, 1e9, -1e9});
  expectSame(quantize(x, make({0.25}), {make({3}, Int8)}), make({3, 5, 5, 3, 1, 127, -128}, Int8));
  expectSame(quantize(x, make({0.25}), {.dtype = UInt8}), make({0, 2, 2, 0, 0, 255, 0}, UInt8));
  expectValues(quantize(x, make({0.25}), {.dtype = Float8E4M3FN}).to(Float32), {0.5, 1.5, 2.5, -0.5, -1.5, 448, -448});
}

TEST_CASE("scales serve a tensor, each place along an axis, or each block", "[quantize]") {
  const Tensor x = make({{2, 4, 6}, {8, 12, 16}});
  const auto expectCodes = [&](const Tensor& scale, const QuantizeOptions& options, const NestedList& codes) {
    expectValues(quantize(x, scale, options), codes);
    expectSame(dequantize(make(codes, Int8), scale, options), x);
  };
  expectCodes(make({2}), {}, {{1, 2, 3}, {4, 6, 8}});
  expectCodes(make({2, 4}), {make({0, -1}, Int8)}, {{1, 2, 3}, {1, 2, 3}});
  expectCodes(make({2, 4, 1}), {.axis = -1}, {{1, 1, 6}, {4, 3, 16}});
  expectCodes(make({{2, 3}, {4, 8}}), {make({{0, 1}, {2, 3}}, Int8), 1, 2}, {{1, 2, 3}, {4, 5, 5}});
  expectCodes(make({{2, 4, 2}}), {.blockSize = std::int64_t{1} << 40}, {{1, 1, 3}, {4, 3, 8}});
  CHECK(dequantize(make({1}, Int8), make({2}, Float16)).dtype() == Float16);

  expectError(ErrorCode::Shape, {"quantize", "[3]", "[2]"}, [&] { return quantize(x, make({1, 2, 3})); });
  expectError(ErrorCode::Value, {"block size"}, [&] { return quantize(x, make({1}), {.blockSize = -1}); });
  expectError(ErrorCode::DType, {"float32"}, [&] { return quantize(x, make({1}), {.dtype = Float32}); });
  expectError(ErrorCode::DType, {"dequantize", "float32"}, [&] { return dequantize(x, make({1})); });
}

TEST_CASE("an integer product does not saturate on full-range codes", "[quantize][matmul]") {
  const Tensor a = full({1, 64}, 254, like(UInt8));
  const Tensor b = make({{126, -128}}, Int8).expand({64, 2});
  expectSame(integerMatmul(a, b, {make({1}, UInt8), make({-7}, Int8)}), make({{2153536, -1959232}}, Int32));
  const std::int64_t rows = GENERATE(1, 40);
  expectSame(integerMatmul(full({rows, 4096}, 255, like(UInt8)), full({4096, 48}, -128, like(Int8))),
             full({rows, 48}, -255 * 128 * 4096, like(Int32)));
}

TEST_CASE("an integer product is that of its operands in 64 bits", "[quantize][matmul]") {
  const auto [left, right] = GENERATE(table<Shape, Shape>({{{3, 5}, {5, 2}},
                                                           {{70, 320}, {320, 48}},
                                                           {{2, 9, 300}, {300, 33}},
                                                           {{2, 1, 4, 600}, {3, 600, 5}},
                                                           {{7}, {7, 4}},
                                                           {{4, 7}, {7}},
                                                           {{0, 3}, {3, 2}},
                                                           {{2, 0}, {0, 2}}}));
  const auto [aType, bType] = GENERATE(table<DType, DType>({{Int8, Int8}, {UInt8, Int8}, {Int8, UInt8}}));
  CAPTURE(left, right, aType, bType);
  const Tensor a = anyCodes(left, aType);
  const Tensor b = anyCodes(right, bType);
  const auto wide = [](const Tensor& x) { return x.to("reference", Int64); };
  expectSame(integerMatmul(a, arranged(b, Arrangement::Transposed)), matmul(wide(a), wide(b)).to(Int32));
  const Tensor aZero = anyCodes({a.rank() > 1 ? a.size(-2) : 1}, aType);
  const Tensor bZero = anyCodes({b.rank() > 1 ? b.size(-1) : 1}, bType);
  expectSame(
      integerMatmul(a, b, {aZero, bZero}),
      matmul(wide(a) - (a.rank() > 1 ? wide(aZero).unsqueeze(1) : wide(aZero)), wide(b) - wide(bZero)).to(Int32));
}

TEST_CASE("an integer product refuses what is not codes", "[quantize][matmul]") {
  const Tensor codes = anyCodes({3, 3}, Int8);
  expectError(ErrorCode::DType, {"integerMatmul", "int16"}, [&] { return integerMatmul(codes.to(Int16), codes); });
  expectError(ErrorCode::DType, {"zero point"}, [&] { return integerMatmul(codes, codes, {make({1}, UInt8)}); });
  expectError(ErrorCode::Shape, {"[3, 3]", "[2, 3]"}, [&] { return integerMatmul(codes, anyCodes({2, 3}, Int8)); });
  expectError(ErrorCode::Shape, {}, [&] { return integerMatmul(codes, codes, {make({1, 2}, Int8)}); });
}

TEST_CASE("a float8 product is that of its operands' values", "[quantize][matmul]") {
  const auto [m, k, n] = GENERATE(table<int, int, int>({{3, 5, 2}, {48, 256, 32}, {1, 64, 16}, {2, 0, 2}}));
  const auto [aType, bType] = GENERATE(
      table<DType, DType>({{Float8E4M3FN, Float8E4M3FN}, {Float8E5M2, Float8E4M3FN}, {Float8E5M2, Float8E5M2}}));
  const DType dtype = GENERATE(Float32, BFloat16);
  CAPTURE(m, k, n, aType, bType, dtype);
  const Tensor a = sample({m, k}).to(aType);
  const Tensor b = sample({n, k}).to(bType).transpose();
  const auto wide = [](const Tensor& x) { return x.to("reference", Float64); };
  const double tolerance = std::max(toleranceOf(dtype), 4e-3);
  const Tensor scales = make({0, 0.0625, 0.5});
  expectClose(scaledMatmul(a, b, scales[1], scales[2], dtype), (matmul(wide(a), wide(b)) / 32).to(dtype), tolerance);
  const Tensor rows = sample({m}, Float32, 0.2);
  const Tensor columns = sample({n}, Float32, 0.2);
  expectClose(scaledMatmul(a, b, rows, columns, dtype),
              matmul(wide(a) * wide(rows).unsqueeze(1), wide(b) * wide(columns)).to(dtype), tolerance);
  expectError(ErrorCode::DType, {"scaledMatmul", "float16"},
              [&] { return scaledMatmul(a.to(Float16), b, rows, columns); });
}

}  // namespace
}  // namespace tenon::test
