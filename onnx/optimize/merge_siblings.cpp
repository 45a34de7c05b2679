// Three products of one input, as attention's queries, keys and values are, become one product with their weights side
// by side. A pair is left alone: it is mostly a gated layer, whose gate joins its own product's epilogue.

#include <algorithm>
#include <map>

#include <tenon/backend/loop.hpp>

#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

constexpr std::size_t kSiblings = 3;

struct Sibling {
  Node* product;
  Node* sum = nullptr;  ///< The Add of its bias.
  ConstantPtr weight;
  ConstantPtr bias{};
};

/// Matrices of one height, which are read from the file only as the result is.
ConstantPtr sideBySide(const std::vector<ConstantPtr>& parts, std::int64_t width) {
  const auto read = [parts, width](const Tensor& wanted, std::int64_t first) {
    const std::int64_t top = first / width;
    const Tensor rows({backend::ceilDiv(first + wanted.size(), width) - top, width}, wanted.dtype(), wanted.device());
    for (std::int64_t left = 0; const ConstantPtr& part : parts) {
      const std::int64_t columns = part->shape()[1];
      const Tensor values = part->reader() ? Tensor({rows.size(0), columns}, rows.dtype(), rows.device())
                                           : part->values().slice(0, {top, top + rows.size(0)});
      if (part->reader()) part->reader()(values, top * columns);
      rows.slice(1, {left, left + columns}).copyCast(values);
      left += columns;
    }
    wanted.view({-1}).copyCast(rows.view({-1}).slice(0, {first % width, first % width + wanted.size()}));
  };
  return std::make_shared<Constant>(Shape{parts[0]->shape()[0], width}, parts[0]->dtype(), read);
}

class SiblingMerging {
 public:
  explicit SiblingMerging(Program& program) : program_(program), rewriter_(program) {}

  /// The nodes that it replaces lose their names.
  void visit(Graph& graph) {
    std::map<ValueId, Node*> sums;
    for (Node& node : graph.nodes) {
      for (const ValueId id : node.inputs) {
        if (node.is("Add") && rewriter_.maker(id, "MatMul") != nullptr) sums[id] = &node;
      }
    }
    std::map<std::tuple<ValueId, std::int64_t, DType>, std::vector<Sibling>> families;
    for (Node& node : graph.nodes) {
      const Constant* const weight =
          node.is("MatMul") && node.outputs.size() == 1 ? program_.constantOf(node.inputs[1]) : nullptr;
      if (weight == nullptr || weight->pack || weight->shape().size() != 2 || weight->size() == 0 ||
          !isFloat(weight->dtype()) || rewriter_.usesOf(node.inputs[1]) != 1 ||
          rewriter_.usesOf(node.outputs[0]) == 0) {
        continue;
      }
      auto& family = families[{node.inputs[0], weight->shape()[0], weight->dtype()}];
      family.push_back(siblingOf(node, sums[node.outputs[0]]));
      if (family.size() == kSiblings) merge(std::exchange(family, {}));
    }
    for (Node& node : graph.nodes) {
      for (Graph& region : node.regions) visit(region);
    }
  }

 private:
  [[nodiscard]] Sibling siblingOf(Node& product, Node* sum) const {
    const ConstantPtr& weight = program_.constants[product.inputs[1]];
    const ValueId other = sum != nullptr ? sum->inputs[sum->inputs[0] == product.outputs[0] ? 1 : 0] : kNoValue;
    const Constant* const bias = program_.constantOf(other);
    const bool isBias =
        bias != nullptr && bias->shape() == Shape{weight->shape()[1]} && bias->dtype() == weight->dtype();
    return isBias ? Sibling{&product, sum, weight, program_.constants[other]} : Sibling{&product, nullptr, weight};
  }

  void merge(const std::vector<Sibling>& family) {
    std::vector<ConstantPtr> weights;
    std::vector<Tensor> biases;
    std::vector<ValueId> outputs;
    Ints widths;
    for (const auto& [product, sum, weight, bias] : family) {
      weights.push_back(weight);
      widths.push_back(weight->shape()[1]);
      biases.push_back(bias ? bias->values() : zeros({widths.back()}, {weight->dtype(), hostDevice()}));
      outputs.push_back((sum != nullptr ? sum : product)->outputs[0]);
    }
    const Tensor bias = concat(biases);
    Node& node = *family[0].product;
    node.inputs[1] = program_.addValue(sideBySide(weights, bias.size()));
    if (std::ranges::any_of(family, [](const Sibling& each) { return each.sum != nullptr; }))
      node.inputs.push_back(program_.addValue(std::make_shared<Constant>(bias)));
    for (const Sibling& each : family) {
      for (Node* const gone : {each.product, each.sum}) {
        if (gone != nullptr && gone != &node) gone->op.clear();
      }
    }
    node.op = "tenon.SiblingProducts";
    node.opset = 1;
    node.outputs = outputs;
    node.attributes = {{"widths", widths}};
    loadOperator(node, program_);
  }

  Program& program_;
  Rewriter rewriter_;
};

void dropUnnamedNodes(Graph& graph) {
  std::erase_if(graph.nodes, [](const Node& node) { return node.op.empty(); });
  for (Node& node : graph.nodes) std::ranges::for_each(node.regions, dropUnnamedNodes);
}

}  // namespace

void mergeSiblings(Program& program) {
  SiblingMerging(program).visit(program.graph);
  dropUnnamedNodes(program.graph);
}

}  // namespace tenon::onnx
