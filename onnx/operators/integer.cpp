// Products and convolutions of 8-bit codes. Where their weights are constants, a pass makes them the inner operators at
// the end of this file; the kernels of the others take any operands.

#include "onnx/quantized.hpp"
#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

/// Where an operand is among the node's inputs, with its zero point.
struct IntegerInput {
  std::size_t values;
  std::size_t zeroPoint;
};

// Those of the QLinear operators.
constexpr IntegerInput kFirstOperand{0, 2};
constexpr IntegerInput kSecondOperand{3, 5};

/// One value or, if it is a vector, one for each place along an axis of a tensor of that rank.
Tensor parameterAlong(const Tensor& given, int axis, int rank) {
  if (given.size() == 1) return given.reshape({});
  return given.rank() == 1 ? alongAxis(given, axisOf(axis, rank), rank) : given;
}

Tensor integerProduct(Call& in, IntegerInput a, IntegerInput b) {
  return integerMatmul(in[a.values], in[b.values], {in.optional(a.zeroPoint), in.optional(b.zeroPoint)});
}

class IntegerConvolution {
 public:
  explicit IntegerConvolution(NodeInfo& node) : attributes_(node), groups_(node.count("group", 1, 1)) {}

  [[nodiscard]] kernels::IntegerWeight pack(const Tensor& weight) const {
    requireRank("the weight", weight, 3, 5);
    if (weight.size() == 0 || weight.size(0) % groups_ != 0)
      fail<ShapeError>("the weight is {}, in {} groups", weight.shape(), groups_);
    return {weight, groups_};
  }

  [[nodiscard]] Tensor operator()(const Tensor& x, const kernels::IntegerWeight& weight,
                                  const kernels::Requantization& requantization, DType dtype) const {
    if (x.rank() != weight.shape.size()) fail<ShapeError>("the input is {} and the weight {}", x.shape(), weight.shape);
    const PlacedWindows windows(attributes_, x.shape(), {weight.shape.begin() + 2, weight.shape.end()});
    return integerConv(x, weight, {{}, windows.strides, windows.padding(), windows.dilations}, requantization, dtype);
  }

  [[nodiscard]] Tensor sums(Call& in, IntegerInput a, IntegerInput b) const {
    const Tensor& weight = in[b.values];
    if (!isByteCode(weight.dtype()) || (in.has(b.zeroPoint) && in[b.zeroPoint].dtype() != weight.dtype()))
      fail<DTypeError>("the weight is {}; it and its zero point must be both int8 or both uint8", weight.dtype());
    const int shift = weight.dtype() == DType::UInt8 ? 128 : 0;
    const kernels::IntegerWeight packed = pack(shift != 0 ? bitwiseXor(weight, shift).to(DType::Int8) : weight);
    const Tensor given =
        in.has(b.zeroPoint) ? in[b.zeroPoint].to(DType::Int32) : zeros({}, {DType::Int32, in.device()});
    const Tensor zeroPoints = (given.reshape({-1}) - shift).expand({weight.size(0)}).contiguous();
    return (*this)(in[a.values], packed, {in.optional(a.zeroPoint), zeroPoints}, DType::Int32);
  }

 private:
  WindowAttributes attributes_;
  std::int64_t groups_;
};

/// The scales are inputs 1 and 4, and the result has those from input `last` on, or is float32.
Tensor requantized(Call& in, const Tensor& sums, int firstAxis, int secondAxis, std::size_t last, double alpha = 1) {
  const auto scale = [&](std::size_t input, int axis) { return parameterAlong(widened(in[input]), axis, sums.rank()); };
  const Tensor factor = scale(1, firstAxis) * scale(4, secondAxis) * alpha;
  if (!in.has(last)) return sums.to(DType::Float32) * factor;
  const Tensor steps = round(sums.to(DType::Float32) * (factor / scale(last, firstAxis)));
  return (steps + parameterAlong(in[last + 1], firstAxis, sums.rank())).to(in[last + 1].dtype());
}

Outputs matMulInteger(Call& in) { return integerProduct(in, {0, 2}, {1, 3}); }
Outputs qLinearMatMul(Call& in) {
  return requantized(in, integerProduct(in, kFirstOperand, kSecondOperand), -2, -1, 6);
}

Kernel loadConvInteger(NodeInfo& node) {
  return [convolution = IntegerConvolution(node)](Call& in) { return convolution.sums(in, {0, 2}, {1, 3}); };
}

Kernel loadQLinearConv(NodeInfo& node) {
  return [convolution = IntegerConvolution(node)](Call& in) {
    const Tensor sums = convolution.sums(in, kFirstOperand, kSecondOperand);
    return requantized(in, in.has(8) ? sums + alongAxis(in[8], 1, sums.rank()) : sums, 1, 1, 6);
  };
}

Kernel loadQGemm(NodeInfo& node) {
  return [alpha = node.number("alpha", 1), turnsA = node.flag("transA"), turnsB = node.flag("transB")](Call& in) {
    requireRank("A", in[0], 2, 2);
    requireRank("B", in[3], 2, 2);
    const Tensor sums =
        integerMatmul(turnsA ? in[0].transpose() : in[0], turnsB ? in[3].transpose() : in[3], {in[2], in[5]});
    return requantized(in, in.has(6) ? sums + in[6] : sums, -2, -1, 7, alpha);
  };
}

Tensor scaledSums(const Tensor& sums, const Tensor& aScale, const Tensor& bScale, const std::optional<Tensor>& bias) {
  const Tensor scales =
      parameterAlong(widened(aScale), -2, sums.rank()) * parameterAlong(widened(bScale), -1, sums.rank());
  const Tensor y = sums.to(DType::Float32) * scales;
  return asDType(bias ? y + *bias : y, bScale.dtype());
}

Outputs matMulIntegerToFloat(Call& in) {
  return scaledSums(integerProduct(in, {0, 4}, {1, 5}), in[2], in[3], in.optional(6));
}

Outputs dynamicQuantizeMatMul(Call& in) {
  const Outputs a = quantizeDynamically(in[0]);
  return scaledSums(integerMatmul(a[0], in[1], {a[2], in.optional(3)}), a[1], in[2], in.optional(4));
}

/// `layer(x, weight, requantization, dtype)` does the work, and `pack(weight)` makes what it takes of a plain weight.
template <class Layer, class Pack>
Kernel loadIntegerLayer(NodeInfo& node, const Layer& layer, const Pack& pack) {
  const Ints range = node.required<Ints>("range");
  return [=, quantizes = node.flag("quantizes"), dtype = static_cast<DType>(node.integer("to", 0))](Call& in) {
    const Outputs x = quantizes ? quantizeDynamically(in[kLayerX]) : Outputs(in[kLayerX]);
    const auto narrow = [&](std::size_t i) { return static_cast<std::int32_t>(range[i]); };
    const kernels::Requantization requantization{quantizes ? x[2] : in.optional(kLayerZeroPoint),
                                                 in.optional(kLayerWeightZeroPoints),
                                                 in.optional(kLayerBias),
                                                 in.optional(kLayerScales),
                                                 quantizes ? x[1] : in.optional(kLayerInputScale),
                                                 {narrow(0), narrow(1), narrow(2)}};
    const Packed* const packed = in.packed(kLayerWeight);
    const Tensor y =
        layer(x[0], packed != nullptr ? std::get<kernels::IntegerWeight>(packed->form) : pack(in[kLayerWeight]),
              requantization, dtype);
    return in.has(kLayerFloatBias) ? y + in[kLayerFloatBias] : y;
  };
}

Kernel loadIntegerProduct(NodeInfo& node) {
  return loadIntegerLayer(node, kernels::integerLinear,
                          [](const Tensor& weight) { return kernels::IntegerWeight(weight, 1); });
}

Kernel loadIntegerConv(NodeInfo& node) {
  const IntegerConvolution convolution(node);
  return loadIntegerLayer(node, convolution, std::bind_front(&IntegerConvolution::pack, convolution));
}

Operator integerLayer(Kernel (*load)(NodeInfo&)) {
  Operator definition = withScales({1, 2, kLayerInputs, load});
  definition.weightForm = [](NodeInfo& /*node*/, const Shape& /*shape*/) { return WeightForm::Own; };
  return definition;
}

}  // namespace

Operators integerOperators() {
  return {
      {"ConvInteger", {10, 2, 4, loadConvInteger}},
      {"MatMulInteger", {10, 2, 4, plain(matMulInteger)}},
      {"QLinearConv", withScales({10, 8, 9, loadQLinearConv})},
      {"QLinearMatMul", withScales({10, 8, 8, plain(qLinearMatMul)})},
      {"com.microsoft.DynamicQuantizeMatMul", withScales({1, 3, 5, plain(dynamicQuantizeMatMul)})},
      {"com.microsoft.MatMulIntegerToFloat", withScales({1, 4, 7, plain(matMulIntegerToFloat)})},
      {"com.microsoft.QGemm", withScales({1, 6, 9, loadQGemm})},
      {"tenon.IntegerConv", integerLayer(loadIntegerConv)},
      {"tenon.IntegerProduct", integerLayer(loadIntegerProduct)},
  };
}

}  // namespace tenon::onnx
