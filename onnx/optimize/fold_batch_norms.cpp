#include <algorithm>
#include <array>
#include <unordered_map>

#include "onnx/folding.hpp"
#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

/// A convolution's parameters.
struct Filters {
  Tensor weight;
  std::optional<Tensor> bias;
};

struct BatchNormParameters {
  Tensor scale;
  Tensor bias;
  Tensor mean;
  Tensor variance;
  double epsilon;
};

/// The weight and the bias that do the work of `filters` and then of the norm. There are none if they could
/// overflow or underflow, or if the shapes do not fit.
std::optional<std::pair<Tensor, Tensor>> foldBatchNorm(const Filters& filters, const BatchNormParameters& norm) {
  const DType dtype = filters.weight.dtype();
  if (filters.weight.rank() < 3 || isLargeBroadcast(filters.weight)) return std::nullopt;
  const Shape channels{filters.weight.size(0)};
  const Tensor offsets = filters.bias.value_or(zeros(channels, like(filters.weight)));
  const auto fits = [&](const Tensor& x) {
    return x.shape() == channels && isFloat(x.dtype()) && itemSize(x.dtype()) > 1;
  };
  if (filters.weight.size() == 0 || !isFloat(dtype) ||
      !std::ranges::all_of(std::array{offsets, norm.scale, norm.bias, norm.mean, norm.variance}, fits)) {
    return std::nullopt;
  }

  const Tensor factor = widened(norm.scale) / sqrt(widened(norm.variance) + norm.epsilon);
  Shape column = Shape::filled(filters.weight.rank(), 1);
  column[0] = channels[0];
  const Tensor weight = asDType(filters.weight * factor.reshape(column), dtype);
  const Tensor bias = asDType((widened(offsets) - norm.mean) * factor + norm.bias, dtype);
  if (!fitFloat16(weight, bias)) return std::nullopt;
  return std::pair(weight, bias);
}

/// A weight that has had a norm folded into it.
struct Folding {
  std::string source;                    ///< The norm, and the constants that went in.
  std::array<ConstantPtr, 2> constants;  ///< The weight and the bias.
  std::array<ValueId, 2> ids;
};

void foldIntoConv(Node& norm, Program& program, Rewriter& rewriter, std::unordered_map<ValueId, Folding>& foldings) {
  const Node* const conv = rewriter.maker(norm.inputs[0], "Conv");
  NodeInfo info(norm, program);
  if (conv == nullptr || info.flag("training_mode") || !info.flag("spatial", true)) return;
  const auto areConstant = [&](const Node& node) {
    return std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                       [&](ValueId id) { return id == kNoValue || program.constantOf(id) != nullptr; });
  };
  if (!areConstant(*conv) || !areConstant(norm)) return;
  const std::string source =
      fmt::format("{} {} {}", conv->input(2), std::span(norm.inputs).subspan(1), behaviourOf(norm));
  if (!foldings.contains(conv->inputs[1])) {
    const auto input = [&](const Node& node, std::size_t i) { return program.constants[node.inputs[i]]->values(); };
    const auto folded =
        foldBatchNorm({input(*conv, 1), NodeInfo(*conv, program).constantInput(2)},
                      {input(norm, 1), input(norm, 2), input(norm, 3), input(norm, 4), info.number("epsilon", 1e-5F)});
    if (!folded) return;
    foldings[conv->inputs[1]] = {
        source,
        {std::make_shared<Constant>(folded->first), std::make_shared<Constant>(folded->second)},
        {program.addValue(), program.addValue()}};
  }
  const Folding& folding = foldings[conv->inputs[1]];
  if (folding.source != source) return;  // A shared weight is not copied for each of its norms.
  // Each use sets them, since the rewriter drops those that have had a further norm folded into them.
  for (const int k : {0, 1}) program.constants[folding.ids[k]] = folding.constants[k];
  norm.label = conv->label;
  rewriter.replace(norm, "Conv", {conv->inputs[0], folding.ids[0], folding.ids[1]}, conv->attributes, conv->opset);
}

}  // namespace

void foldBatchNorms(Program& program) {
  Rewriter rewriter(program);
  std::unordered_map<ValueId, Folding> foldings;
  forEachNode(program.graph, [&](Node& node) {
    if (node.is("BatchNormalization") && node.outputs.size() == 1) foldIntoConv(node, program, rewriter, foldings);
  });
}

}  // namespace tenon::onnx
