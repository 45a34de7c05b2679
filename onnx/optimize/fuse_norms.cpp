// An RMS norm is `d / sqrt(mean(d^2) + epsilon)`, and a layer norm the same of `d = x - mean(x)`. Either takes in a
// scale and then a bias that follow it. Llama's norm is cast to float32, and back before its scale.

#include <cmath>

#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

constexpr const char* kNorm = "tenon.Norm";

class NormFusion {
 public:
  explicit NormFusion(Program& program) : program_(program), graph_(program) {}

  void visit(Node& node) {
    if (node.is("Div") && fuse(node, node.inputs[0], graph_.maker(node.inputs[1], "Sqrt"))) return;
    if (!node.is("Mul") && !node.is("Add")) return;
    for (std::size_t side = 0; side < 2; ++side) {
      const ValueId x = node.inputs[side];
      const ValueId other = node.inputs[1 - side];
      if ((node.is("Mul") && fuse(node, x, reciprocalOfRoot(other))) || takeInParameter(node, x, other)) return;
    }
  }

 private:
  /// A mean along one axis, which it keeps.
  struct Mean {
    ValueId of;
    std::int64_t axis;
  };

  [[nodiscard]] std::optional<Mean> meanOf(ValueId id) const {
    const Node* const node = graph_.maker(id, "ReduceMean");
    if (node == nullptr) return std::nullopt;
    NodeInfo info(*node, program_);
    Ints axes = node->opset < 18 ? info.integers("axes") : Ints();
    Constant* const given = node->opset >= 18 && info.has(1) ? program_.constantOf(node->inputs[1]) : nullptr;
    if (given != nullptr && given->size() == 1) axes = given->values().toVector<std::int64_t>();
    const bool suits = axes.size() == 1 && axes[0] >= -kMaxRank && axes[0] < kMaxRank && info.flag("keepdims", true);
    return suits ? std::optional(Mean{node->inputs[0], axes[0]}) : std::nullopt;
  }

  /// The Sqrt, if the value is 1 over one.
  [[nodiscard]] const Node* reciprocalOfRoot(ValueId id) const {
    if (const Node* const reciprocal = graph_.maker(id, "Reciprocal"))
      return graph_.maker(reciprocal->inputs[0], "Sqrt");
    const Node* const quotient = graph_.maker(id, "Div");
    const auto dividend = quotient != nullptr ? graph_.number(quotient->inputs[0]) : std::nullopt;
    return dividend && dividend->value == 1 ? graph_.maker(quotient->inputs[1], "Sqrt") : nullptr;
  }

  /// `node` divides `deviation` by `root`.
  bool fuse(Node& node, ValueId deviation, const Node* root) {
    const auto sum = graph_.withNumber(root != nullptr ? graph_.maker(root->inputs[0], "Add") : nullptr, /*maxRank=*/1);
    const auto variance =
        sum && sum->second.value > 0 && std::isfinite(sum->second.value) ? meanOf(sum->first) : std::nullopt;
    if (!sum || !variance) return false;
    const auto [coefficient, factors] = graph_.productOf(variance->of);
    if (coefficient.value != 1 || factors != std::vector{deviation, deviation}) return false;

    const std::size_t ownUses = graph_.maker(variance->of, "Pow") != nullptr ? 2 : 3;
    const Node* const difference = graph_.maker(deviation, "Sub", ownUses);
    const auto mean = difference != nullptr ? meanOf(difference->inputs[1]) : std::nullopt;
    const bool isCentered = mean && mean->of == difference->inputs[0] && mean->axis == variance->axis;
    graph_.replace(node, kNorm, {isCentered ? difference->inputs[0] : deviation},
                   {{"axis", variance->axis}, {"epsilon", sum->second.value}, {"centered", std::int64_t{isCentered}}});
    return true;
  }

  /// `node` multiplies or adds the two.
  bool takeInParameter(Node& node, ValueId normalized, ValueId parameter) {
    if (node.is("Mul") && takeInCasts(node, graph_.maker(normalized, "Cast"), parameter)) return true;
    const Node* const norm = graph_.maker(normalized, kNorm);
    if (norm == nullptr || !program_.constants[parameter] || norm->inputs.size() != (node.is("Mul") ? 1U : 2U))
      return false;
    std::vector<ValueId> inputs = norm->inputs;
    inputs.push_back(parameter);
    graph_.replace(node, kNorm, std::move(inputs), norm->attributes);
    return true;
  }

  /// `node` multiplies the cast's result by the scale.
  bool takeInCasts(Node& node, const Node* cast, ValueId scale) {
    const auto castsTo = [&](const Node& each, DType dtype) {
      return file::dtypeOf(NodeInfo(each, program_).integer("to", 0)) == dtype;
    };
    const Node* const norm = cast != nullptr ? graph_.maker(cast->inputs[0], kNorm) : nullptr;
    const Constant* const weight = program_.constants[scale].get();
    if (norm == nullptr || norm->inputs.size() != 1 || weight == nullptr || !isFloat(weight->dtype()) ||
        itemSize(weight->dtype()) < 2 || !castsTo(*cast, weight->dtype())) {
      return false;
    }
    const Node* const widening = graph_.maker(norm->inputs[0], "Cast");
    file::Attributes attributes = norm->attributes;
    attributes.emplace("casts", std::int64_t{1});
    graph_.replace(node, kNorm,
                   {(widening != nullptr && castsTo(*widening, DType::Float32) ? widening : norm)->inputs[0], scale},
                   std::move(attributes));
    return true;
  }

  const Program& program_;
  Rewriter graph_;
};

}  // namespace

void fuseNorms(Program& program) {
  NormFusion fusion(program);
  forEachNode(program.graph, [&](Node& node) { fusion.visit(node); });
}

}  // namespace tenon::onnx
