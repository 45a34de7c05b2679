// The integer operators whose weights are constants become the two that pack theirs. No result changes.

#include <algorithm>
#include <set>

#include "onnx/integer_layers.hpp"
#include "onnx/passes.hpp"

namespace tenon::onnx {
namespace {

using LayerKind = IntegerLayer::Kind;

class IntegerLowering {
 public:
  explicit IntegerLowering(Program& program) : program_(program), rewriter_(program) {
    forEachNode(program.graph, [&](const Node& node) {
      if (node.is("DynamicQuantizeLinear") && node.outputs.size() == 3)
        scalars_.insert({node.outputs[1], node.outputs[2]});
    });
  }

  /// Dynamic quantisation spells `sums * (xScale * weightScales)` out after the sums.
  void lowerScaling(Node& node) {
    for (std::size_t side = 0; node.is("Mul") && side < 2; ++side) {
      const Node* const cast = rewriter_.maker(node.inputs[side], "Cast");
      const Node* const factors = rewriter_.anyMaker(node.inputs[1 - side], "Mul");
      if (cast == nullptr || factors == nullptr || NodeInfo(*cast, program_).dtype("to") != DType::Float32) continue;
      const Node* const product = rewriter_.maker(cast->inputs[0], "MatMulInteger");
      const Node* const sums = product != nullptr ? product : rewriter_.maker(cast->inputs[0], "ConvInteger");
      const std::size_t dynamic = scalars_.contains(factors->inputs[0]) ? 0 : 1;
      std::optional<IntegerLayer> layer = sums != nullptr ? layerOf(*sums, {0, 2, 1, 3}) : std::nullopt;
      if (!layer || !scalars_.contains(factors->inputs[dynamic])) continue;
      layer->scales = rewriter_.values(*factors, 1 - dynamic);
      layer->inputScale = factors->inputs[dynamic];
      layer->dtype = DType::Float32;
      // A vector would broadcast along a convolution's last axis.
      if (!layer->scales || (product == nullptr && layer->scales->size() > 1)) continue;
      const auto label = sums->label;
      if (rewriter_.replaceWith(node, *layer)) node.label = label;
    }
  }

  void lower(Node& node) {
    if (node.outputs.size() != 1 || rewriter_.usesOf(node.outputs[0]) == 0) return;
    std::optional<IntegerLayer> layer;
    if (node.is("MatMulInteger") || node.is("ConvInteger")) layer = layerOf(node, {0, 2, 1, 3});
    if (node.is("QLinearMatMul")) layer = requantizingLayer(node, SIZE_MAX, 6);
    if (node.is("QLinearConv")) layer = requantizingLayer(node, 8, 6);
    if (node.is("com.microsoft.QGemm")) layer = requantizingLayer(node, 6, 7);
    if (node.is("com.microsoft.MatMulIntegerToFloat")) layer = floatLayer(node, {0, 4, 1, 5}, 2, 3, 6);
    if (node.is("com.microsoft.DynamicQuantizeMatMul")) layer = floatLayer(node, {0, SIZE_MAX, 1, 3}, SIZE_MAX, 2, 4);
    if (layer) rewriter_.replaceWith(node, *layer);
  }

 private:
  /// Where they are among a node's inputs.
  struct Operands {
    std::size_t x;
    std::size_t zeroPoint;
    std::size_t weight;
    std::size_t weightZeroPoints;
  };

  [[nodiscard]] bool isScalar(ValueId id) const {
    const Constant* const constant = program_.constantOf(id);
    return constant != nullptr ? constant->size() == 1 : scalars_.contains(id);
  }

  [[nodiscard]] bool isConstantIfThere(const Node& node, std::size_t input) const {
    return node.input(input) == kNoValue || rewriter_.constant(node, input);
  }

  [[nodiscard]] std::optional<IntegerLayer> layerOf(const Node& node, const Operands& at) const {
    const ValueId zeroPoint = node.input(at.zeroPoint);
    NodeInfo info(node, program_);
    if ((zeroPoint != kNoValue && !isScalar(zeroPoint)) || !isConstantIfThere(node, at.weightZeroPoints) ||
        info.flag("transA"))
      return std::nullopt;
    const bool convolves = node.op.find("Conv") != std::string::npos;
    return IntegerLayer{.kind = convolves             ? LayerKind::Filters
                                : info.flag("transB") ? LayerKind::Rows
                                                      : LayerKind::Columns,
                        .x = node.inputs[at.x],
                        .weight = rewriter_.constant(node, at.weight),
                        .zeroPoint = zeroPoint,
                        .weightZeroPoints = rewriter_.values(node, at.weightZeroPoints),
                        .attributes = convolves ? node.attributes : file::Attributes()};
  }

  /// The result's scale is at input `last`, if it has one, and its zero point at the next.
  [[nodiscard]] std::optional<IntegerLayer> requantizingLayer(const Node& node, std::size_t bias,
                                                              std::size_t last) const {
    std::optional<IntegerLayer> layer = layerOf(node, {0, 2, 3, 5});
    const auto [xScale, scales] = std::pair(rewriter_.values(node, 1), rewriter_.values(node, 4));
    if (!layer || !xScale || xScale->size() != 1 || !scales || !isConstantIfThere(node, bias)) return std::nullopt;
    layer->bias = rewriter_.values(node, bias);
    layer->scales = widened(*xScale).reshape({}) * widened(*scales) * NodeInfo(node, program_).number("alpha", 1);
    layer->dtype = DType::Float32;
    if (node.input(last) == kNoValue) return layer;
    const auto [scale, zeroPoint] = std::pair(rewriter_.values(node, last), rewriter_.values(node, last + 1));
    if (!scale || !zeroPoint || scale->size() != 1 || zeroPoint->size() != 1 || !isByteCode(zeroPoint->dtype()))
      return std::nullopt;
    layer->scales = *layer->scales / widened(*scale).reshape({});
    layer->dtype = zeroPoint->dtype();
    layer->range = codesOf(layer->dtype, zeroPoint->item<std::int32_t>());
    return layer;
  }

  /// Without a scale of its own, x is floats.
  [[nodiscard]] std::optional<IntegerLayer> floatLayer(const Node& node, const Operands& at, std::size_t xScale,
                                                       std::size_t scales, std::size_t bias) const {
    std::optional<IntegerLayer> layer = layerOf(node, at);
    const ValueId inputScale = node.input(xScale);
    const Constant* const given = program_.constantOf(inputScale);
    if (!layer || !rewriter_.constant(node, scales) || (inputScale != kNoValue && !isScalar(inputScale)) ||
        (given != nullptr && given->dtype() != DType::Float32)) {
      return std::nullopt;
    }
    layer->scales = rewriter_.values(node, scales);
    layer->inputScale = inputScale;
    layer->floatBias = node.input(bias);
    layer->quantizesX = inputScale == kNoValue;
    layer->dtype = DType::Float32;
    return layer;
  }

  Program& program_;
  IntegerRewriter rewriter_;
  std::set<ValueId> scalars_;  // Those that are computed, and known to have one value.
};

}  // namespace

void lowerIntegerOperators(Program& program) {
  IntegerLowering lowering(program);
  forEachNode(program.graph, [&](Node& node) { lowering.lowerScaling(node); });
  forEachNode(program.graph, [&](Node& node) { lowering.lower(node); });
}

}  // namespace tenon::onnx
