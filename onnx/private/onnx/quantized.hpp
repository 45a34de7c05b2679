#pragma once

#include <cstdint>

#include "onnx/operator.hpp"

// What the quantised operators share with one another, and with the passes that rewrite them.
namespace tenon::onnx {

/// Scales are often too small for float16.
[[nodiscard]] inline Operator withScales(Operator definition) {
  definition.keepsPrecision = true;
  return definition;
}

[[nodiscard]] inline bool isByteCode(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

/// Whether a QuantizedMatrix can hold scales of that dtype.
[[nodiscard]] inline bool isMatrixScale(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float32; }

/// All the codes of an 8-bit dtype.
[[nodiscard]] inline kernels::CodeRange codesOf(DType dtype, std::int32_t zeroPoint) {
  return {zeroPoint, dtype == DType::Int8 ? -128 : 0, dtype == DType::Int8 ? 127 : 255};
}

/// An input that may be left out. One constant code comes as a float, which spares each run the cast.
[[nodiscard]] std::optional<Tensor> zeroPointAt(Call& in, std::size_t input);

/// DynamicQuantizeLinear: the codes, their scale and their zero point.
[[nodiscard]] Outputs quantizeDynamically(const Tensor& x);

/// uint8 values of 2, 4 or 8 bits that fill the bytes of the last axis from their low bits up, one to an element.
[[nodiscard]] Tensor unpackedBits(const Tensor& bytes, int bits);

/// MatMulNBits's attributes.
struct NBitsLayout {
  explicit NBitsLayout(NodeInfo& node);

  /// Each of these checks one input, and gives it as [rows, inputs] or as [outputs, blocks].
  [[nodiscard]] Tensor codes(const Tensor& stored, std::int64_t rows) const;
  [[nodiscard]] Tensor scales(const Tensor& stored) const;
  [[nodiscard]] Tensor zeroPoints(const Tensor& stored) const;

  std::int64_t inputs;
  std::int64_t outputs;
  int bits;
  std::int64_t blockSize;
  std::int64_t blocks;
  bool mayQuantizeActivations;
};

/// GatherBlockQuantized's.
struct GatherBlocksLayout {
  explicit GatherBlocksLayout(NodeInfo& node);

  /// Of its data or its zero points, whose last axis has that extent.
  [[nodiscard]] Tensor codes(const Tensor& stored, std::int64_t extent) const;

  int gatherAxis;
  int quantizeAxis;
  std::int64_t blockSize;
  int bits;
  bool isPacked;  ///< Whether uint8 data holds several codes in a byte, around the middle one.
};

/// `tenon.IntegerProduct` and `tenon.IntegerConv` are kernels::IntegerConv, with a constant int8 weight and the tensors
/// of a Requantization. With the attribute `quantizes`, x is floats, and gets a scale and a zero point in each run.
/// `to` is the result's DType, and `range` its CodeRange.
enum IntegerLayerInput : std::size_t {
  kLayerX,
  kLayerWeight,
  kLayerZeroPoint,
  kLayerWeightZeroPoints,
  kLayerBias,
  kLayerScales,
  kLayerInputScale,
  kLayerFloatBias,
  kLayerInputs,
};

}  // namespace tenon::onnx
