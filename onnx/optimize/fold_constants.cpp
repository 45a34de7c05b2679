#include <algorithm>

#include "onnx/evaluate.hpp"
#include "onnx/folding.hpp"
#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

class ConstantFolding {
 public:
  ConstantFolding(Program& program, bool dequantizes)
      : program_(program), dequantizes_(dequantizes), substitutions_(program), uses_(countUses(program)) {}

  void fold(Graph& graph) {
    std::vector<Node> kept;
    foldInto(kept, graph);
    graph.nodes = std::move(kept);
  }

 private:
  void foldInto(std::vector<Node>& kept, Graph& graph) {
    for (Node& node : graph.nodes) {
      substitutions_.apply(node.inputs);
      Constant* const condition = node.is("If") ? program_.constantOf(node.inputs[0]) : nullptr;
      if (condition != nullptr && condition->size() == 1) {
        Graph& chosen = node.regions[condition->values().item<bool>() ? 0 : 1];
        foldInto(kept, chosen);
        for (std::size_t k = 0; k < node.outputs.size(); ++k) substitute(node.outputs[k], chosen.outputs[k]);
      } else if (node.is("Identity") && node.outputs.size() == 1) {
        substitute(node.outputs[0], node.inputs[0]);
      } else if (!node.isPure() || !tryToEvaluate(node)) {
        for (Graph& region : node.regions) fold(region);
        kept.push_back(std::move(node));
      }
    }
    substitutions_.apply(graph.outputs);
  }

  void substitute(ValueId from, ValueId to) {
    if (from != kNoValue) uses_[to] += uses_[from];
    substitutions_.replace(from, to);
    release(to);
  }

  /// A weight goes with its last use, so that it and the one that is made from it are not both kept.
  void release(ValueId id) {
    if (--uses_[id] == 0 && !program_.isInput(id)) program_.constants[id].reset();
  }

  /// A node that fails is left to fail in the run that reaches it, if any does.
  bool tryToEvaluate(const Node& node) {
    if (node.definition->grows || !program_.hasConstantInputs(node) || (!dequantizes_ && node.is("DequantizeLinear")))
      return false;
    std::vector<Value> values(node.inputs.size());
    std::vector<Value*> inputs(node.inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      values[i].host = program_.constants[node.inputs[i]]->values();
      inputs[i] = &values[i];
      if (isLargeBroadcast(values[i].host)) return false;
    }
    Outputs outputs;
    try {
      outputs = evaluateOnHost(node, inputs);
    } catch (const Error&) {
      return false;
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (node.outputs[k] != kNoValue) program_.constants[node.outputs[k]] = std::make_shared<Constant>(outputs[k]);
    }
    forEachUse(node, [&](ValueId id) { release(id); });
    return true;
  }

  Program& program_;
  bool dequantizes_;
  Substitutions substitutions_;
  std::vector<std::size_t> uses_;
};

}  // namespace

void foldConstants(Program& program) { ConstantFolding(program, /*dequantizes=*/false).fold(program.graph); }

void foldDequantizedConstants(Program& program) {
  if (!program.summary.operators.contains("DequantizeLinear")) return;
  dropDeadNodes(program);
  ConstantFolding(program, /*dequantizes=*/true).fold(program.graph);
}

}  // namespace tenon::onnx
