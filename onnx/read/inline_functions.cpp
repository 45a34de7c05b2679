#include <tuple>
#include <unordered_map>

#include "onnx/fail.hpp"
#include "onnx/file.hpp"

namespace tenon::onnx::file {
namespace {

/// Functions that each call the next twice come to a number of nodes that is exponential in the file's size.
constexpr std::int64_t kMaxInlinedItems = 1 << 22;

/// One call of a function, or the model's own graph.
struct Frame {
  const NodeDef* call = nullptr;
  const FunctionDef* function = nullptr;
  std::string prefix{};  ///< Sets the function's own values apart from those of its other calls.
  std::unordered_map<std::string, std::string> arguments{};

  [[nodiscard]] std::string renamed(const std::string& name) const {
    const auto found = arguments.find(name);
    return found != arguments.end() ? found->second : name.empty() ? name : prefix + name;
  }

  /// The call's attribute, or the function's default, or null.
  [[nodiscard]] const Attribute* attribute(const std::string& name) const {
    for (const NodeDef* owner : {call, &function->signature}) {
      if (const auto found = owner->attributes.find(name); found != owner->attributes.end()) return &found->second;
    }
    return nullptr;
  }
};

/// What a copy counts for against the limit. An item is about 64 bytes.
template <class T>
std::size_t itemsIn(const T& value) {
  if constexpr (std::is_same_v<T, NodeDef>) {
    return itemsIn(value.name) + (value.domain.size() + value.op.size() + value.overload.size()) / 64 +
           itemsIn(value.inputs) + itemsIn(value.outputs) + itemsIn(value.attributes);
  } else if constexpr (std::is_same_v<T, Attribute>) {
    return std::visit([](const auto& each) { return itemsIn(each); }, value);
  } else if constexpr (std::is_same_v<T, Port>) {
    return itemsIn(value.name) + (value.shape ? itemsIn(*value.shape) : 0);
  } else if constexpr (requires { value.name; }) {
    return itemsIn(value.name);
  } else if constexpr (requires { value.first; }) {
    return itemsIn(value.first) - 1 + itemsIn(value.second);
  } else if constexpr (!std::ranges::range<T>) {
    return 1;
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    return 1 + value.size() * sizeof(value[0]) / 64;
  } else {
    std::size_t items = 0;
    for (const auto& each : value) items += itemsIn(each);
    return items;
  }
}

class Inliner {
 public:
  Inliner(const std::vector<FunctionDef>& functions, const std::function<bool(const NodeDef&)>& isOperator)
      : isOperator_(isOperator) {
    for (const FunctionDef& function : functions) functions_.emplace(keyOf(function.signature), &function);
  }

  /// A copy in the frame's names, without calls.
  GraphDef expand(const GraphDef& graph, const Frame& frame, int depth) {
    count(frame, 1 + itemsIn(graph.inputs) + itemsIn(graph.outputs) + itemsIn(graph.initializers));
    GraphDef result{graph.inputs, graph.outputs, {}, {}};
    for (std::vector<Port>* side : {&result.inputs, &result.outputs}) {
      for (Port& port : *side) port.name = counted(frame, frame.renamed(port.name));
    }
    for (const auto& [name, values] : graph.initializers)
      result.initializers.emplace(counted(frame, frame.renamed(name)), values);
    expandInto(result.nodes, graph.nodes, frame, depth);
    return result;
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string>;
  static Key keyOf(const NodeDef& node) { return {node.domain, node.op, node.overload}; }

  void count(const Frame& frame, std::size_t items) {
    if (frame.call != nullptr) inlined_ += static_cast<std::int64_t>(items);
    if (inlined_ > kMaxInlinedItems)
      fail<FileError>(
          "its functions come to more than {} nodes, inputs, outputs and attributes, where a long name or list counts "
          "as several",
          kMaxInlinedItems);
  }

  /// For what takes the place of a part that has been counted, and may be far longer.
  template <class T>
  T counted(const Frame& frame, T value) {
    count(frame, std::max<std::size_t>(itemsIn(value), 1) - 1);
    return value;
  }

  void expandInto(std::vector<NodeDef>& result, const std::vector<NodeDef>& nodes, const Frame& frame, int depth) {
    if (depth > kMaxNesting)
      fail<FileError>("its functions and graphs are nested more than {} deep, or call themselves", kMaxNesting);
    for (const NodeDef& stored : nodes) {
      NodeDef node = instantiated(stored, frame, depth);
      const auto found = functions_.find(keyOf(node));
      if (found == functions_.end() || isOperator_(node)) {
        result.push_back(std::move(node));
      } else {
        expandCall(result, node, *found->second, depth);
      }
    }
  }

  NodeDef instantiated(const NodeDef& stored, const Frame& frame, int depth) {
    count(frame, itemsIn(stored));
    NodeDef node = stored;
    for (std::vector<std::string>* side : {&node.inputs, &node.outputs}) {
      for (std::string& name : *side) name = counted(frame, frame.renamed(name));
    }
    for (const auto& [name, attribute] : stored.attributes) {
      if (const auto* const graph = std::get_if<std::shared_ptr<GraphDef>>(&attribute))
        node.attributes[name] = std::make_shared<GraphDef>(expand(**graph, frame, depth + 1));
      const auto* const reference = std::get_if<Reference>(&attribute);
      if (reference == nullptr || frame.call == nullptr) continue;
      const Attribute* const given = frame.attribute(reference->name);
      const bool isGraph = given != nullptr && std::holds_alternative<std::shared_ptr<GraphDef>>(*given);
      if (given == nullptr) node.attributes.erase(name);
      if (given != nullptr)
        node.attributes[name] =
            isGraph ? Unusable{"it is a graph that is passed to a function"} : counted(frame, *given);
    }
    if (frame.call == nullptr) return node;
    const std::string& caller = frame.call->name.empty() ? frame.call->op : frame.call->name;
    node.name = counted(frame, caller + "/" + (node.name.empty() ? node.op : node.name));
    if (const auto own = frame.function->opsets.find(node.domain); own != frame.function->opsets.end())
      node.opset = own->second;
    return node;
  }

  void expandCall(std::vector<NodeDef>& result, const NodeDef& call, const FunctionDef& function, int depth) {
    const NodeDef& signature = function.signature;
    if (call.inputs.size() > signature.inputs.size() || call.outputs.size() > signature.outputs.size())
      fail<FileError>("the node {:?} has more inputs or outputs than the function {:?}", call.name, call.op);
    Frame frame{&call, &function, fmt::format("{}#{}/", call.op, calls_++)};
    count(frame, 1 + itemsIn(signature.inputs) + itemsIn(signature.outputs));
    for (std::size_t i = 0; i < signature.inputs.size(); ++i)
      frame.arguments[signature.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    expandInto(result, function.nodes, frame, depth + 1);
    // An output may be an input, or another output.
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      const std::string output = frame.renamed(signature.outputs[i]);
      result.push_back(counted(frame, NodeDef{call.name, "", "Identity", "", {output}, {call.outputs[i]}, {}, 1}));
    }
  }

  const std::function<bool(const NodeDef&)>& isOperator_;
  std::map<Key, const FunctionDef*> functions_;
  std::int64_t calls_ = 0;
  std::int64_t inlined_ = 0;
};

}  // namespace

void inlineFunctions(ModelDef& model, const std::function<bool(const NodeDef&)>& isOperator) {
  if (!model.functions.empty()) model.graph = Inliner(model.functions, isOperator).expand(model.graph, {}, 0);
  model.functions.clear();
}

}  // namespace tenon::onnx::file
