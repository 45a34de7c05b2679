// GELU is `x / 2 * (1 + erf(x / sqrt(2)))` or, with tanh, `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`.

#include <cmath>
#include <numbers>

#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

bool isMultiple(const Rewriter::Product& product, double coefficient, const std::vector<ValueId>& factors) {
  return product.coefficient.isNear(coefficient) && product.factors == factors;
}

bool isTanhArgument(const Rewriter& graph, ValueId argument, ValueId x) {
  const Rewriter::Product scaled = graph.productOf(argument);
  const Node* const sum = scaled.factors.size() == 1 ? graph.maker(scaled.factors[0], "Add") : nullptr;
  if (sum == nullptr || !scaled.coefficient.isNear(std::sqrt(2 / std::numbers::pi))) return false;
  const auto isCubic = [&](ValueId linear, ValueId cubic) {
    return linear == x && isMultiple(graph.productOf(cubic), 0.044715, {x, x, x});
  };
  return isCubic(sum->inputs[0], sum->inputs[1]) || isCubic(sum->inputs[1], sum->inputs[0]);
}

/// Gelu's `approximate`, if `gate` is twice the gate of `x`.
std::optional<std::string> approximationOf(const Rewriter& graph, ValueId gate, ValueId x) {
  const auto sum = graph.withNumber(graph.maker(gate, "Add"));
  if (!sum || sum->second.value != 1) return std::nullopt;
  const Node* const erf = graph.maker(sum->first, "Erf");
  if (erf != nullptr && isMultiple(graph.productOf(erf->inputs[0]), 1 / std::numbers::sqrt2, {x})) return "none";
  const Node* const tanh = graph.maker(sum->first, "Tanh");
  if (tanh != nullptr && isTanhArgument(graph, tanh->inputs[0], x)) return "tanh";
  return std::nullopt;
}

}  // namespace

void fuseGelus(Program& program) {
  Rewriter graph(program);
  forEachNode(program.graph, [&](Node& node) {
    const auto [coefficient, factors] = graph.productOf(node);
    if (factors.size() != 2 || coefficient.value != 0.5) return;
    for (const auto& [gate, x] : {std::pair(factors[0], factors[1]), std::pair(factors[1], factors[0])}) {
      if (const auto approximation = approximationOf(graph, gate, x))
        return graph.replace(node, "Gelu", {x}, {{"approximate", *approximation}}, 20);
    }
  });
}

}  // namespace tenon::onnx
