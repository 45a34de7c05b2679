#include <algorithm>

#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

/// Whether one scale, or zero point, serves the whole tensor, each place along an axis, or each block along it.
class Granularity {
 public:
  explicit Granularity(NodeInfo& node) : axis_(node.axis(1)), block_(node.count("block_size", 0, 0)) {}

  /// In float32 or wider, and shaped to broadcast to `x`.
  [[nodiscard]] Tensor spread(const Tensor& given, const Tensor& x) const {
    const Tensor values = given.dtype() == DType::Float64 ? given : asDType(given, DType::Float32);
    if (values.size() == 1) return values.reshape({});
    const int axis = axisOf(axis_, x.rank());
    Shape shape = block_ > 0 ? x.shape() : Shape{x.size(axis)};
    if (block_ > 0) shape[axis] = (shape[axis] + block_ - 1) / block_;
    requireShape("a scale or a zero point", values, shape);
    return block_ > 0 ? take(values, floorDivide(iota(x.size(axis), x.device()), block_), axis)
                      : alongAxis(values, axis, x.rank());
  }

 private:
  int axis_;
  std::int64_t block_;
};

/// It rounds to even, adds the zero point, and saturates as every cast to an integer does.
Tensor quantized(const Tensor& steps, const Operand& zeroPoint, DType dtype) {
  return add(round(steps), zeroPoint).to(dtype);
}

Kernel loadQuantize(NodeInfo& node) {
  return [granularity = Granularity(node), wanted = node.dtype("output_dtype"), precision = node.dtype("precision"),
          saturates = node.flag("saturate", true)](Call& in) {
    const DType dtype = in.has(2) ? in[2].dtype() : wanted.value_or(DType::UInt8);
    const DType working = precision.value_or(isFloat(in[1].dtype()) ? in[1].dtype() : DType::Float32);
    const auto rounded = [&](const Tensor& x) { return widened(asDType(x, working)); };
    const Tensor steps = rounded(rounded(in[0]) / rounded(granularity.spread(in[1], in[0])));
    const Tensor zeroPoint = in.has(2) ? granularity.spread(in[2], in[0]) : zeros({}, like(steps));
    if (!isFloat(dtype)) return quantized(steps, zeroPoint, dtype);
    return converted(in.has(2) ? steps + zeroPoint : steps, dtype, saturates);
  };
}

Kernel loadDequantize(NodeInfo& node) {
  return [granularity = Granularity(node), wanted = node.dtype("output_dtype")](Call& in) {
    const Tensor x = asDType(in[0], DType::Float32);
    const Tensor steps = in.has(2) ? x - granularity.spread(in[2], x) : x;
    return asDType(steps * granularity.spread(in[1], x), wanted.value_or(in[1].dtype()));
  };
}

Outputs quantizeDynamically(Call& in) {
  const Tensor x = widened(in[0]);
  const Tensor low = x.size() > 0 ? minimum(min(x), 0) : zeros({}, like(x));
  const Tensor high = x.size() > 0 ? maximum(max(x), 0) : low;
  const Tensor scale = where(high == low, 1, (high - low) / 255);
  const Tensor zeroPoint = quantized(-low / scale, 0, DType::UInt8);
  return {quantized(x / scale, zeroPoint, DType::UInt8), scale, zeroPoint};
}

/// Where an operand of an integer product is among the node's inputs, with its zero point.
struct IntegerInput {
  std::size_t values;
  std::size_t zeroPoint;
};

/// One value or, if it is a vector, one for each place along an axis of a tensor of that rank.
Tensor parameterAlong(const Tensor& given, int axis, int rank) {
  if (given.size() == 1) return given.reshape({});
  return given.rank() == 1 ? alongAxis(given, axisOf(axis, rank), rank) : given;
}

Tensor centered(Call& in, IntegerInput input, int axis, DType dtype) {
  const Tensor& x = in[input.values];
  if (!isInteger(x.dtype())) fail<DTypeError>("input {} is {}, not integers", input.values, x.dtype());
  const Tensor wide = x.to(dtype);
  return in.has(input.zeroPoint) ? wide - parameterAlong(in[input.zeroPoint], axis, x.rank()).to(dtype) : wide;
}

Tensor integerProduct(Call& in, IntegerInput a, IntegerInput b) {
  return matmul(centered(in, a, -2, DType::Int32), centered(in, b, -1, DType::Int32));
}

/// Sums of 8-bit products are exact in float64.
auto integerConvolution(NodeInfo& node) {
  return [attributes = WindowAttributes(node), groups = node.integer("group", 1)](Call& in, IntegerInput a,
                                                                                  IntegerInput b) {
    const Tensor x = centered(in, a, 1, DType::Float64);
    const Tensor weight = centered(in, b, 0, DType::Float64);
    requireRank("the weight", weight, 3, 5);
    const PlacedWindows windows(attributes, x.shape(), {weight.shape().begin() + 2, weight.shape().end()});
    return round(conv(x, weight, {{}, windows.strides, windows.padding(), windows.dilations, groups})).to(DType::Int32);
  };
}

// The inputs of the QLinear operators.
constexpr IntegerInput kFirstOperand{0, 2};
constexpr IntegerInput kSecondOperand{3, 5};

Tensor requantized(Call& in, const Tensor& sums, int firstAxis, int secondAxis) {
  const auto scale = [&](std::size_t input, int axis) { return parameterAlong(widened(in[input]), axis, sums.rank()); };
  const Tensor factor = scale(1, firstAxis) * scale(4, secondAxis) / scale(6, firstAxis);
  return quantized(sums.to(DType::Float32) * factor, parameterAlong(in[7], firstAxis, sums.rank()), in[7].dtype());
}

Outputs matMulInteger(Call& in) { return integerProduct(in, {0, 2}, {1, 3}); }
Outputs qLinearMatMul(Call& in) { return requantized(in, integerProduct(in, kFirstOperand, kSecondOperand), -2, -1); }

Kernel loadConvInteger(NodeInfo& node) {
  return [convolve = integerConvolution(node)](Call& in) { return convolve(in, {0, 2}, {1, 3}); };
}

Kernel loadQLinearConv(NodeInfo& node) {
  return [convolve = integerConvolution(node)](Call& in) {
    const Tensor sums = convolve(in, kFirstOperand, kSecondOperand);
    return requantized(in, in.has(8) ? sums + alongAxis(in[8], 1, sums.rank()) : sums, 1, 1);
  };
}

/// Scales are often too small for float16.
Operator withScales(Operator definition) {
  definition.keepsPrecision = true;
  return definition;
}

}  // namespace

Operators quantizeOperators() {
  return {
      {"ConvInteger", {10, 2, 4, loadConvInteger}},
      {"DequantizeLinear", withScales({10, 2, 3, loadDequantize})},
      {"DynamicQuantizeLinear", withScales({11, 1, 1, plain(quantizeDynamically)})},
      {"MatMulInteger", {10, 2, 4, plain(matMulInteger)}},
      {"QLinearConv", withScales({10, 8, 9, loadQLinearConv})},
      {"QLinearMatMul", withScales({10, 8, 8, plain(qLinearMatMul)})},
      {"QuantizeLinear", withScales({10, 2, 3, loadQuantize})},
  };
}

}  // namespace tenon::onnx
