#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// The negative log likelihood, of scores that `normalizes` first makes log probabilities.
Kernel loadLoss(NodeInfo& node, bool normalizes) {
  enum class Reduction { Mean, Sum, None };
  return [=, reduction = node.choice<Reduction>("reduction", {"mean", "sum", "none"}),
          ignored = node.find<std::int64_t>("ignore_index")](Call& in) -> Outputs {
    requireRank("the input", in[0], 2, kMaxRank);
    Shape shape = in[0].shape();
    shape.erase(1);
    requireShape("the target", in[1], shape);
    if (in.has(2)) requireShape("the weights", in[2], {in[0].size(1)});
    const Tensor logs = normalizes ? logSoftmax(widened(in[0]), 1) : widened(in[0]);
    const Tensor counts = ignored ? asDType(in[1], DType::Int64) != *ignored : ones(shape, {DType::Bool, in.device()});
    const Tensor classes = withoutWrapping(where(counts, in[1], 0));
    const Tensor weights = in.has(2) ? where(counts, widened(take(in[2], classes, 0)), 0) : counts.to(logs.dtype());
    Tensor loss = where(counts, -takeAlongAxis(logs, classes.unsqueeze(1), 1).squeeze(1) * weights, 0);
    if (reduction != Reduction::None) loss = reduction == Reduction::Sum ? sum(loss) : sum(loss) / sum(weights);
    return {asDType(loss, in[0].dtype()), asDType(logs, in[0].dtype())};
  };
}

}  // namespace

Operators lossOperators() {
  return {
      {"NegativeLogLikelihoodLoss", {12, 2, 3, [](NodeInfo& node) { return loadLoss(node, /*normalizes=*/false); }}},
      {"SoftmaxCrossEntropyLoss", {12, 2, 3, [](NodeInfo& node) { return loadLoss(node, /*normalizes=*/true); }}},
  };
}

}  // namespace tenon::onnx
