#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/matmul.hpp>
#include <tenon/ops/conv.hpp>

// Layers of 8-bit activations and weights. Sums are exact in 32 bits, and a code is one float32 product of a sum,
// rounded to even. Nothing is left to a compiler or a vector width, so every backend gives the same integers.
namespace tenon::kernels {

/// The codes of a result. A relu or a clip narrows their range.
struct CodeRange {
  std::int32_t zeroPoint = 0;
  std::int32_t low = 0;
  std::int32_t high = 0;

  /// The one definition of requantising. `scale` is finite.
  [[nodiscard]] TENON_HOST_DEVICE std::int32_t codeOf(std::int32_t sum, float scale) const {
    const float steps = fminf(fmaxf(static_cast<float>(sum) * scale, static_cast<float>(low - zeroPoint)),
                              static_cast<float>(high - zeroPoint));
    return static_cast<std::int32_t>(rintf(steps)) + zeroPoint;
  }
};

/// An int8 weight of [outputs, channels / groups, kernel...], in the one order that integer kernels read. Its depth
/// runs over the taps, and within each over the channels.
struct IntegerWeight {
  static constexpr std::int64_t kPanelOutputs = 32;
  static constexpr std::int64_t kStepDepth = 64;

  /// On the weight's device, by ops that may be recorded. The weight is not empty.
  TENON_API IntegerWeight(const Tensor& weight, std::int64_t groups);

  [[nodiscard]] std::int64_t depth() const { return shape.product() / shape[0]; }
  [[nodiscard]] bool isDepthwise() const { return groups > 1 && groups == shape[0] && shape[1] == 1; }

  /// A plain tensor again.
  [[nodiscard]] TENON_API Tensor unpacked() const;

  [[nodiscard]] auto tensors() const { return std::tie(panels, sums); }

  Shape shape;
  std::int64_t groups;
  /// [groups, panels, depth / 4, 32, 4], padded with zeros to whole panels and steps. Depthwise filters lie as if they
  /// were one group's.
  Tensor panels;
  Tensor sums;  ///< int32 [outputs]: of each output's weights.
};

/// What makes results of the sums of `(x - inputZeroPoint) * (weight - weightZeroPoint)`. The vectors are contiguous,
/// with a value for each output.
struct Requantization {
  std::optional<Tensor> inputZeroPoint{};    ///< One value, of x's dtype. Padding stands for it.
  std::optional<Tensor> weightZeroPoints{};  ///< int32, within int8's range.
  std::optional<Tensor> bias{};              ///< int32. An int32 result is the sum and this.
  std::optional<Tensor> scales{};            ///< float32. Any other result has them.
  std::optional<Tensor> inputScale{};        ///< One float32, for a float32 result. It multiplies the scales first.
  CodeRange range{};                         ///< For an 8-bit result.

  [[nodiscard]] auto tensors() const { return std::tie(inputZeroPoint, weightZeroPoints, bias, scales, inputScale); }
};

/// Optional, by the result's dtype. `out` and `x` are [batch, channels] and up to three
/// more axes, channels-last and dense, and not empty. `x` is int8 or uint8. Only float32 takes an epilogue.
struct IntegerConv {
  static constexpr std::string_view name = "integerConv";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const IntegerWeight& weight,
                         const Windows& windows, const Requantization& requantization, const Epilogue& epilogue);

  static constexpr std::array kResults{DType::Int8, DType::UInt8, DType::Int32, DType::Float32};

  [[nodiscard]] static bool takes(DType result, const Epilogue& epilogue) {
    return result == DType::Float32 ||
           (!epilogue.bias && !epilogue.residual && epilogue.activation == Activation::None);
  }
};

/// The sum of two tensors of codes, in fixed point.
struct CodeSum {
  /// Each ratio is an operand's scale over the result's. They are finite.
  TENON_API CodeSum(double aRatio, std::int32_t aZeroPoint, double bRatio, std::int32_t bZeroPoint, CodeRange codes);

  [[nodiscard]] TENON_HOST_DEVICE std::int32_t codeOf(std::int32_t a, std::int32_t b) const {
    return range.codeOf(a * aFactor + b * bFactor + offset, scale);
  }

  std::int32_t aFactor;
  std::int32_t bFactor;
  std::int32_t offset;
  float scale;
  CodeRange range;
};

/// Optional. All three are contiguous vectors of one length, and of one 8-bit dtype.
struct AddCodes {
  static constexpr std::string_view name = "addCodes";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& a, const Tensor& b, const CodeSum& sum);
};

/// Optional, by the result's dtype: `out[i] = table[the byte of codes[i]]`, for contiguous vectors of 8-bit codes.
struct LookUp {
  static constexpr std::string_view name = "lookUp";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& codes, const Tensor& table);
};

/// Optional, for int32: Matmul of int8 operands, for a batch of 1. Both have the depth innermost.
struct IntegerMatmul {
  static constexpr std::string_view name = "integerMatmul";
  using Signature = Matmul::Signature;
};

/// Optional, by the result's dtype: the same for float8 operands, times two float32 values.
struct ScaledMatmul {
  static constexpr std::string_view name = "scaledMatmul";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& a, const Tensor& b, const Tensor& aScale,
                         const Tensor& bScale);
};

// The ops over those slots, which compose what a backend lacks.

/// For `x` of [..., inputs].
[[nodiscard]] TENON_API Tensor integerLinear(const Tensor& x, const IntegerWeight& weight,
                                             const Requantization& requantization, DType dtype);

/// Of the options it takes the stride, the padding and the dilation. The result is channels-last.
[[nodiscard]] TENON_API Tensor integerConv(const Tensor& x, const IntegerWeight& weight, const ConvOptions& options,
                                           const Requantization& requantization, DType dtype);

/// The operands broadcast. The result keeps the order of an image that is channels-last.
[[nodiscard]] TENON_API Tensor addCodes(const Tensor& a, const Tensor& b, const CodeSum& sum, DType dtype);

/// `table` is a contiguous [256]. The result keeps the order of an image that is channels-last.
[[nodiscard]] TENON_API Tensor lookUp(const Tensor& codes, const Tensor& table);

/// Scales or zero points as QuantizeOptions describes them, in float32 or wider and shaped to broadcast to `shape`.
[[nodiscard]] TENON_API Tensor spreadOver(const Shape& shape, const Tensor& values, int axis, std::int64_t blockSize);

}  // namespace tenon::kernels
