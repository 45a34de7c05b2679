#include "onnx/quantized.hpp"

namespace tenon::onnx {
namespace {

/// Codes of four bits are held in eight.
Kernel loadQuantize(NodeInfo& node) {
  const std::int64_t type = node.integer("output_dtype", 0);
  const bool namesFourBits = type == file::kUInt4 || type == file::kInt4;
  const std::optional<DType> wanted = !namesFourBits        ? node.dtype("output_dtype")
                                      : type == file::kInt4 ? DType::Int8
                                                            : DType::UInt8;
  return [axis = node.axis(1), block = node.count("block_size", 0, 0), wanted, precision = node.dtype("precision"),
          saturates = node.flag("saturate", true),
          hasFourBits = node.has(2) ? node.hasFourBits(2) : namesFourBits](Call& in) {
    const DType dtype = in.has(2) ? in.like(2).dtype() : wanted.value_or(DType::UInt8);
    const DType working = precision.value_or(isFloat(in[1].dtype()) ? in[1].dtype() : DType::Float32);
    const auto rounded = [&](const Tensor& x) { return widened(asDType(x, working)); };
    const auto spread = [&](const Tensor& values) { return kernels::spreadOver(in[0].shape(), values, axis, block); };
    const Tensor ratios = rounded(rounded(in[0]) / rounded(spread(in[1])));
    const Tensor steps = isFloat(dtype) ? ratios : round(ratios);
    const std::optional<Tensor> zeroPoint = zeroPointAt(in, 2);
    const Tensor codes = zeroPoint ? steps + spread(*zeroPoint) : steps;
    if (isFloat(dtype)) return converted(codes, dtype, saturates);
    const int least = dtype == DType::Int8 ? -8 : 0;
    return asDType(hasFourBits ? clip(codes, least, least + 15) : codes, dtype);
  };
}

Kernel loadDequantize(NodeInfo& node) {
  return [axis = node.axis(1), block = node.count("block_size", 0, 0), wanted = node.dtype("output_dtype")](Call& in) {
    return dequantize(in[0], in[1], {zeroPointAt(in, 2), axis, block, wanted});
  };
}

}  // namespace

std::optional<Tensor> zeroPointAt(Call& in, std::size_t input) {
  const bool isOneCode =
      in.has(input) && in.isKnown(input) && in.like(input).size() == 1 && isByteCode(in.like(input).dtype());
  return isOneCode ? in.constant(in.like(input), DType::Float32) : in.optional(input);
}

Outputs quantizeDynamically(const Tensor& given) {
  const Tensor x = widened(given);
  const Tensor low = x.size() > 0 ? minimum(min(x), 0) : zeros({}, like(x));
  const Tensor high = x.size() > 0 ? maximum(max(x), 0) : low;
  const Tensor scale = where(high == low, 1, (high - low) / 255);
  const Tensor zeroPoint = quantize(-low, scale, {.dtype = DType::UInt8});
  return {quantize(x, scale, {zeroPoint}), scale, zeroPoint};
}

Operators quantizeOperators() {
  return {
      {"DequantizeLinear", withScales({10, 2, 3, loadDequantize})},
      {"DynamicQuantizeLinear", withScales({11, 1, 1, plain([](Call& in) { return quantizeDynamically(in[0]); })})},
      {"QuantizeLinear", withScales({10, 2, 3, loadQuantize})},
      {"com.microsoft.DequantizeLinear", withScales({1, 2, 3, loadDequantize})},
      {"com.microsoft.QuantizeLinear", withScales({1, 2, 3, loadQuantize})},
  };
}

}  // namespace tenon::onnx
