#include <unordered_map>

#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

/// Bytes that are equal for two things only if those are.
struct Signature : std::string {
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_pointer_v<T> || std::is_enum_v<T>
  void add(T value) {
    append(reinterpret_cast<const char*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  }

  template <std::ranges::sized_range R>
  void add(const R& values) {
    add(std::ranges::size(values));
    for (const auto& value : values) add(value);
  }

  /// A large one is equal to itself alone.
  void add(const ConstantPtr& constant) {
    add(constant->dtype());
    add(constant->hasFourBits);
    add(constant->shape());
    if (constant->size() > kMaxShapeValues) return add(static_cast<const void*>(constant.get()));
    const std::size_t start = size();
    resize(start + static_cast<std::size_t>(constant->size() * itemSize(constant->dtype())));
    constant->values().copyCastTo(data() + start, constant->dtype(), constant->size());
  }

  /// An operator takes these only if it has no use for them.
  void add(const file::Unusable& /*value*/) {}
  void add(const file::Reference& /*value*/) {}
  void add(const std::shared_ptr<file::GraphDef>& /*value*/) {}
};

Signature signatureOf(const Node& node) {
  Signature signature{behaviourOf(node)};
  signature.add(node.inputs);
  signature.add(node.outputs.size());
  for (const ValueId output : node.outputs) signature.add(output == kNoValue);
  return signature;
}

class RepeatMerging {
 public:
  explicit RepeatMerging(Program& program) : substitutions_(program) {
    std::unordered_map<std::string, ValueId> constants;
    for (ValueId id = 0; id < program.constants.size(); ++id) {
      if (program.constantOf(id) == nullptr) continue;
      Signature signature;
      signature.add(program.constants[id]);
      substitutions_.replace(id, constants.try_emplace(std::move(signature), id).first->second);
    }
  }

  void merge(Graph& graph) {
    scopes_.emplace_back();
    std::vector<Node> kept;
    for (Node& node : graph.nodes) {
      substitutions_.apply(node.inputs);
      for (Graph& region : node.regions) merge(region);
      if (!node.isPure() || !mergeIntoEarlier(node)) kept.push_back(std::move(node));
    }
    graph.nodes = std::move(kept);
    substitutions_.apply(graph.outputs);
    scopes_.pop_back();
  }

 private:
  bool mergeIntoEarlier(const Node& node) {
    Signature signature = signatureOf(node);
    for (const auto& scope : scopes_) {
      const auto found = scope.find(signature);
      if (found == scope.end()) continue;
      for (std::size_t k = 0; k < node.outputs.size(); ++k) substitutions_.replace(node.outputs[k], found->second[k]);
      return true;
    }
    scopes_.back().emplace(std::move(signature), node.outputs);
    return false;
  }

  Substitutions substitutions_;
  std::vector<std::unordered_map<std::string, std::vector<ValueId>>> scopes_;  // A region's nodes serve only within it.
};

}  // namespace

std::string behaviourOf(const Node& node) {
  Signature signature;
  signature.add(node.op);
  signature.add(node.opset);
  signature.add(static_cast<const void*>(node.regions.empty() ? nullptr : &node));  // An owner is like no other.
  signature.add(node.attributes.size());
  for (const auto& [name, attribute] : node.attributes) {
    signature.add(name);
    signature.add(attribute.index());
    std::visit([&](const auto& value) { signature.add(value); }, attribute);
  }
  return signature;
}

void mergeRepeats(Program& program) { RepeatMerging(program).merge(program.graph); }

}  // namespace tenon::onnx
