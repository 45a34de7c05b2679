#pragma once

#include <cstdint>
#include <optional>

#include <tenon/tensor.hpp>

// A quantised tensor is a plain one of codes, each of which stands for `(code - zeroPoint) * scale`.
namespace tenon {

/// A scale with one value serves the whole tensor. Otherwise it has one for each place along `axis` or, with a
/// `blockSize`, the tensor's shape but for one value for each block along that axis.
struct QuantizeOptions {
  std::optional<Tensor> zeroPoint{};  ///< With one value, or the scale's shape.
  int axis = 0;
  std::int64_t blockSize = 0;
  /// Of the result. Codes otherwise have the zero point's, or are int8; values have the scale's.
  std::optional<DType> dtype{};
};

/// `round(x / scale) + zeroPoint`, with ties to even, saturated. The codes are integers, or float8, which is rounded
/// by its cast alone.
[[nodiscard]] TENON_API Tensor quantize(const Tensor& x, const Tensor& scale, const QuantizeOptions& options = {});

/// `(codes - zeroPoint) * scale`, worked out in float32 or wider.
[[nodiscard]] TENON_API Tensor dequantize(const Tensor& codes, const Tensor& scale,
                                          const QuantizeOptions& options = {});

struct IntegerMatmulOptions {
  std::optional<Tensor> aZeroPoint{};  ///< Of a's dtype: one value, or one for each row.
  std::optional<Tensor> bZeroPoint{};  ///< Of b's dtype: one value, or one for each column.
};

/// `matmul` of int8 or uint8 operands, less their zero points, summed exactly in int32. It is fastest if `b` is a
/// transposed view.
[[nodiscard]] TENON_API Tensor integerMatmul(const Tensor& a, const Tensor& b,
                                             const IntegerMatmulOptions& options = {});

/// `(a * aScale) @ (b * bScale)` for float8 matrices, as `dtype`. A scale has one value, or one for each row of `a` or
/// column of `b`. It is fastest if `b` is a transposed view. A GPU's float8 units keep about 13 bits of each sum.
[[nodiscard]] TENON_API Tensor scaledMatmul(const Tensor& a, const Tensor& b, const Tensor& aScale,
                                            const Tensor& bScale, DType dtype = DType::Float32);

}  // namespace tenon
