#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include <tenon/backend/label.hpp>

#include "onnx/operator.hpp"

// A model with its names resolved and its operators loaded. It has no extents, so one serves every run.
namespace tenon::onnx {

/// Each value has one, and one node or constant that defines it. A region draws on the same numbers as its graph.
using ValueId = std::size_t;
inline constexpr ValueId kNoValue = SIZE_MAX;

struct Node;

struct Graph {
  std::vector<Node> nodes;  ///< Each after those that it needs.
  std::vector<ValueId> outputs;
  std::vector<ValueId> inputs{};  ///< Of a body.
};

struct Node {
  std::string op;  ///< With its domain in front, unless that is ONNX's own.
  std::int64_t opset = 0;
  file::Attributes attributes{};
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  /// A body, or an If's branches: then, and else. They may use the values of the graphs around them.
  std::vector<Graph> regions{};
  std::shared_ptr<const backend::Label> label{};
  const Operator* definition = nullptr;
  /// An If has neither.
  Kernel kernel{};
  ValueKernel valueKernel{};
  /// Whether its kernel cannot be recorded. It then runs between two segments, on real tensors, in every run.
  bool isOpaque = false;
  bool isRandom = false;
  bool isCustom = false;  ///< The application's own.

  /// kNoValue if it is left out, at the end too.
  [[nodiscard]] ValueId input(std::size_t i) const { return i < inputs.size() ? inputs[i] : kNoValue; }
  /// Whether it is that operator of Tenon's own, and not the application's in its place.
  [[nodiscard]] bool is(std::string_view name) const { return op == name && !isCustom; }
  /// Whether its kernel gives the same tensors whenever it gets the same.
  [[nodiscard]] bool isPure() const { return kernel && !isRandom && !isCustom; }
};

struct Program {
  Summary summary;
  Graph graph;
  /// For each id; null for the rest. The inputs have the first ids, in the summary's order, and theirs are defaults.
  std::vector<ConstantPtr> constants;
  std::optional<std::uint64_t> seed;

  [[nodiscard]] bool isInput(ValueId id) const { return id < summary.inputs.size(); }

  /// Null unless it is the same in every run.
  [[nodiscard]] Constant* constantOf(ValueId id) const {
    return id != kNoValue && !isInput(id) ? constants[id].get() : nullptr;
  }

  [[nodiscard]] bool hasConstantInputs(const Node& node) const {
    return std::ranges::all_of(node.inputs, [this](ValueId id) { return id == kNoValue || constantOf(id) != nullptr; });
  }

  ValueId addValue(ConstantPtr constant = nullptr) {
    constants.push_back(std::move(constant));
    return constants.size() - 1;
  }
};

/// Throws FileError. What is unsupported goes into the summary.
[[nodiscard]] Program link(file::ModelDef model, const ModelOptions& options);

/// Finds the node's operator, and has it read the attributes. Gives the names of those that it does not know, and
/// throws UnsupportedError for anything else that Tenon lacks.
std::vector<std::string> loadOperator(Node& node, const Program& program);

/// Makes the node a call of the application's operator. Throws UnsupportedError.
void loadCustomOperator(Node& node, const CustomOperator& custom);

/// Bytes that two nodes share only if they do the same to the same inputs. It reads their attributes.
[[nodiscard]] std::string behaviourOf(const Node& node);

/// How often each value is used, by nodes and as an output.
[[nodiscard]] std::vector<std::size_t> countUses(const Program& program);

/// Puts each node after those that it needs, and keeps the given order where that is sound. Throws FileError for a
/// cycle.
void sortByNeeds(std::vector<Node>& nodes);

/// Calls `f` on each node of the graph and of its regions, those before their owner.
template <class G, class F>
void forEachNode(G& graph, const F& f) {
  for (auto& node : graph.nodes) {
    for (auto& region : node.regions) forEachNode(region, f);
    f(node);
  }
}

/// Calls `f` on each input of the node that is not left out, and on each value that its regions use or give.
template <class N, class F>
void forEachUse(N& node, const F& f) {
  for (auto& id : node.inputs) {
    if (id != kNoValue) f(id);
  }
  for (auto& region : node.regions) {
    for (auto& inner : region.nodes) forEachUse(inner, f);
    for (auto& id : region.outputs) f(id);
  }
}

}  // namespace tenon::onnx
