// A QDQ graph has float operators between DequantizeLinear and QuantizeLinear. Those that have an integer form take the
// codes instead, so that values stay integers from layer to layer.

#include <algorithm>
#include <array>
#include <cmath>

#include "onnx/dequantized.hpp"
#include "onnx/integer_layers.hpp"
#include "onnx/passes.hpp"

namespace tenon::onnx {
namespace {

/// Those whose results are some of their first input's values.
constexpr std::array kMovingOperators{"DepthToSpace", "Expand",       "Flatten", "Gather", "MaxPool",   "Reshape",
                                      "Slice",        "SpaceToDepth", "Squeeze", "Tile",   "Transpose", "Unsqueeze"};

/// The 8-bit side of a QuantizeLinear or a DequantizeLinear that has one constant scale.
struct Coding {
  float scale;
  DType dtype;
  kernels::CodeRange range;

  [[nodiscard]] bool isLike(const Coding& other) const {
    return scale == other.scale && dtype == other.dtype && attributeOf(range) == attributeOf(other.range);
  }
};

class QdqFusion {
 public:
  explicit QdqFusion(Program& program) : program_(program), rewriter_(program) {}

  void fuseInto(Node& node) {
    std::optional<Coding> result = node.is("QuantizeLinear") && isLive(node) ? codingOf(node) : std::nullopt;
    if (!result) return;
    const ValueId source = withoutClips(node.inputs[0], *result);
    if (const auto x = dequantized(source)) return requantize(node, *x, *x, 0, *result);
    const Node* const maker = rewriter_.maker(source);
    if (maker == nullptr) return;
    const Node producer = *maker;  // The rewriter lets go of its inputs.
    if (fuseLayer(node, producer, result) || fuseSum(node, producer, *result) || fuseMove(node, producer, *result))
      node.label = producer.label;
  }

  /// A layer that no QuantizeLinear has taken gives floats.
  void fuseAlone(Node& node) {
    if (isLive(node)) fuseLayer(node, node, std::nullopt);
  }

 private:
  struct Codes : Coding {
    std::vector<ValueId> inputs;  ///< The codes, the scale and the zero point.
  };

  [[nodiscard]] bool isLive(const Node& node) const {
    return node.outputs.size() == 1 && rewriter_.usesOf(node.outputs[0]) > 0;
  }

  [[nodiscard]] std::optional<Coding> codingOf(const Node& node) const {
    const ConstantPtr scale = rewriter_.constant(node, 1);
    const ConstantPtr zeroPoint = rewriter_.constant(node, 2);
    if (!scale || !zeroPoint || scale->size() != 1 || zeroPoint->size() != 1 || scale->dtype() != DType::Float32 ||
        !isByteCode(zeroPoint->dtype()) || zeroPoint->hasFourBits || node.attributes.contains("precision")) {
      return std::nullopt;
    }
    const auto step = scale->values().item<float>();
    if (!std::isnormal(step) || step < 0) return std::nullopt;
    return Coding{step, zeroPoint->dtype(), codesOf(zeroPoint->dtype(), zeroPoint->values().item<std::int32_t>())};
  }

  [[nodiscard]] std::optional<Codes> dequantized(ValueId id) const {
    const Node* const node = rewriter_.anyMaker(id, "DequantizeLinear");
    const bool givesFloat32 =
        node != nullptr && NodeInfo(*node, program_).dtype("output_dtype").value_or(DType::Float32) == DType::Float32;
    const std::optional<Coding> coding = givesFloat32 ? codingOf(*node) : std::nullopt;
    return coding ? std::optional(Codes{*coding, node->inputs}) : std::nullopt;
  }

  /// Rounding keeps the order of values, so a Relu or a Clip before it only narrows the range of the codes.
  ValueId withoutClips(ValueId id, Coding& result) const {
    const Node* const node = rewriter_.maker(id);
    if (node == nullptr || !(node->is("Relu") || node->is("Clip"))) return id;
    NodeInfo info(*node, program_);
    std::array<double, 2> bounds{node->is("Relu") ? 0 : info.number("min", -INFINITY), info.number("max", INFINITY)};
    for (std::size_t i = 0; i < 2; ++i) {
      const std::optional<Rewriter::Number> given =
          info.has(i + 1) ? rewriter_.number(node->inputs[i + 1]) : std::nullopt;
      if (info.has(i + 1) && !given) return id;
      if (given) bounds[i] = given->value;
    }
    if (!(bounds[0] <= bounds[1])) return id;
    const auto codeOf = [&, range = result.range](double bound) {
      return static_cast<std::int32_t>(std::clamp<double>(
          std::rint(static_cast<float>(bound) / result.scale) + range.zeroPoint, range.low, range.high));
    };
    result.range = {result.range.zeroPoint, codeOf(bounds[0]), codeOf(bounds[1])};
    return node->inputs[0];
  }

  /// `weight` is 1 if `b` counts, and otherwise 0.
  void requantize(Node& node, const Codes& a, const Codes& b, double weight, const Coding& result) {
    if (weight == 0 && a.isLike(result)) return rewriter_.replace(node, "Identity", {a.inputs[0]}, {});
    rewriter_.replace(node, "tenon.AddCodes", {a.inputs[0], b.inputs[0]},
                      {{"ratios", Numbers{double{a.scale} / result.scale, weight * b.scale / result.scale}},
                       {"zero_points", Ints{a.range.zeroPoint, b.range.zeroPoint}},
                       {"range", attributeOf(result.range)},
                       {"to", static_cast<std::int64_t>(result.dtype)}});
  }

  bool fuseSum(Node& node, const Node& producer, const Coding& result) {
    if (!producer.is("Add")) return false;
    const auto [a, b] = std::pair(dequantized(producer.inputs[0]), dequantized(producer.inputs[1]));
    if (a && b) requantize(node, *a, *b, 1, result);
    return a && b;
  }

  bool fuseMove(Node& node, const Node& producer, const Coding& result) {
    if (producer.is("Concat")) return fuseConcat(node, producer, result);
    if (std::ranges::none_of(kMovingOperators, [&](const char* op) { return producer.is(op); })) return false;
    const std::optional<Codes> x = dequantized(producer.inputs[0]);
    if (!x || !x->isLike(result)) return false;
    std::vector<ValueId> inputs = producer.inputs;
    inputs[0] = x->inputs[0];
    rewriter_.replace(node, producer.op, inputs, producer.attributes, producer.opset);
    return true;
  }

  bool fuseConcat(Node& node, const Node& producer, const Coding& result) {
    constexpr const char* kOp = "com.microsoft.QLinearConcat";
    if (!operators().contains(kOp) ||
        attributeOf(result.range) != attributeOf(codesOf(result.dtype, result.range.zeroPoint)))
      return false;
    std::vector inputs{node.inputs[1], node.inputs[2]};
    for (const ValueId id : producer.inputs) {
      const std::optional<Codes> x = dequantized(id);
      if (!x) return false;
      inputs.insert(inputs.end(), x->inputs.begin(), x->inputs.end());
    }
    rewriter_.replace(node, kOp, inputs, producer.attributes);
    return true;
  }

  /// Absent unless it is a float32 constant, or is dequantised from constants.
  [[nodiscard]] std::optional<Tensor> biasOf(ValueId id) const try {
    const Node* const node = rewriter_.anyMaker(id, "DequantizeLinear");
    if (node == nullptr || !program_.hasConstantInputs(*node)) {
      Constant* const constant = program_.constantOf(id);
      return constant != nullptr && isFloat(constant->dtype()) ? std::optional(constant->values().to(DType::Float64))
                                                               : std::nullopt;
    }
    NodeInfo info(*node, program_);
    return dequantize(info.constantInput(0).value(), info.constantInput(1).value().to(DType::Float64),
                      {info.constantInput(2), info.axis(1), info.count("block_size", 0, 0)});
  } catch (const ShapeError&) {  // The run that reaches the node reports these.
    return std::nullopt;
  } catch (const DTypeError&) {
    return std::nullopt;
  }

  bool fuseLayer(Node& node, const Node& producer, const std::optional<Coding>& result) {
    using Kind = IntegerLayer::Kind;
    const bool convolves = producer.is("Conv");
    if (!convolves && !producer.is("Gemm") && !producer.is("MatMul")) return false;
    NodeInfo info(producer, program_);
    const std::optional<Codes> x = dequantized(producer.inputs[0]);
    const auto weight = DequantizedWeight::find(program_, rewriter_, producer.inputs[1]);
    if (!x || !weight || weight->blockSize > 0 || weight->scales.dtype() != DType::Float32 || info.flag("transA") ||
        info.number("alpha", 1) != 1 || info.number("beta", 1) != 1) {
      return false;
    }
    IntegerLayer layer{
        .kind = convolves                                     ? Kind::Filters
                : info.flag("transB") != weight->isTransposed ? Kind::Rows
                                                              : Kind::Columns,
        .x = x->inputs[0],
        .weight = weight->codes,
        .zeroPoint = x->inputs[2],
        .weightZeroPoints = weight->zeroPoints ? std::optional(weight->zeroPoints->reshape({-1})) : std::nullopt,
        .dtype = result ? result->dtype : DType::Float32,
        .range = result ? result->range : kernels::CodeRange(),
        .attributes = convolves ? producer.attributes : file::Attributes()};
    if (!layer.hasSoundWeight() || (weight->axis && *weight->axis != (layer.kind == Kind::Columns ? 1 : 0)))
      return false;
    // Narrow groups would leave most of each panel empty, so floats do better.
    const std::int64_t width = layer.outputs() / layer.groups();
    if (layer.groups() > 1 && width < 8 && (width > 1 || layer.weight->shape()[1] > 1)) return false;

    const Tensor steps = weight->scales.reshape({-1}) * x->scale;
    layer.scales = result ? steps / result->scale : steps;
    if (info.has(2)) {
      const std::optional<Tensor> bias = biasOf(producer.inputs[2]);
      if (!bias || bias->size() != layer.outputs() || bias->rank() > 2 ||
          (bias->rank() > 0 && bias->size(-1) != bias->size()))
        return false;
      layer.bias = round(bias->reshape({-1}) / steps);
    }
    if (!fitSums(layer, x->range)) return false;
    if (layer.bias) layer.bias = layer.bias->to(DType::Int32);
    return rewriter_.replaceWith(node, layer);
  }

  /// Whether no sum can pass 32 bits. A quantiser leaves the bias of a dead channel just short of that. Such an output
  /// has one code whatever its inputs are, and keeps it with a smaller bias and a larger scale.
  static bool fitSums(IntegerLayer& layer, const kernels::CodeRange& x) {
    constexpr double kSafeBias = 1 << 30;
    const Tensor bias = layer.bias.value_or(zeros({1}, {DType::Float64, hostDevice()}));
    const double most = std::max(x.high - x.zeroPoint, x.zeroPoint - x.low);
    const std::int64_t depth = layer.weight->size() / layer.outputs();
    if (all(abs(bias) + most * 255 * static_cast<double>(depth) < INT32_MAX).item<bool>()) return true;

    const Tensor stored = layer.weight->read().to(DType::Float64);
    const Tensor columns = layer.kind == IntegerLayer::Kind::Columns ? stored : stored.reshape({-1, depth}).transpose();
    const Tensor reach = sum(abs(layer.weightZeroPoints ? columns - *layer.weightZeroPoints : columns), {0}) * most;
    const Tensor fits = abs(bias) + reach < INT32_MAX;
    if (all(fits).item<bool>()) return true;
    if (!isByteCode(layer.dtype)) return false;

    const Tensor factors = where(fits, 1, abs(bias) / kSafeBias);
    const auto codeAt = [&, &range = layer.range](const Tensor& sums) {
      return round(clip(sums * layer.scales.value(), range.low - range.zeroPoint, range.high - range.zeroPoint));
    };
    const Tensor isDead = (reach < kSafeBias) & (codeAt(bias - reach * factors) == codeAt(bias + reach * factors));
    if (!all(fits | isDead).item<bool>()) return false;
    layer.bias = bias / factors;
    layer.scales = (layer.scales.value() * factors).to(DType::Float32);
    return true;
  }

  Program& program_;
  IntegerRewriter rewriter_;
};

}  // namespace

void fuseQdq(Program& program) {
  QdqFusion fusion(program);
  forEachNode(program.graph, [&](Node& node) { fusion.fuseInto(node); });
  forEachNode(program.graph, [&](Node& node) { fusion.fuseAlone(node); });
}

}  // namespace tenon::onnx
