#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "onnx/program.hpp"

namespace tenon::onnx {
namespace {

constexpr std::int64_t kLatestOpset = 29;

std::string qualifiedName(const file::NodeDef& node) {
  return node.domain.empty() ? node.op : node.domain + "." + node.op;
}

ConstantPtr valueOfConstant(NodeInfo& node) {
  const TensorOptions floats{DType::Float32, "cpu"};
  const TensorOptions integers{DType::Int64, "cpu"};
  const auto held = [](const Tensor& values) { return std::make_shared<Constant>(values); };
  if (const auto value = node.find<ConstantPtr>("value")) return *value;
  if (const auto value = node.find<double>("value_float")) return held(full({}, *value, floats));
  if (const auto value = node.find<std::int64_t>("value_int")) return held(full({}, *value, integers));
  if (const auto values = node.find<Numbers>("value_floats")) return held(tensor(*values, floats));
  if (const auto values = node.find<Ints>("value_ints")) return held(tensor(*values, integers));
  throw UnsupportedError("its value is not a dense tensor of numbers");
}

/// A node that has no name goes by its first output's.
std::shared_ptr<const backend::Label> labelOf(const file::NodeDef& stored) {
  const auto label = std::make_shared<backend::Label>();
  const auto escaped = [](const std::string& bytes) {
    const std::string quoted = fmt::format("{:?}", bytes);
    return quoted.substr(1, quoted.size() - 2);
  };
  const bool isNameless = stored.name.empty() && !stored.outputs.empty();
  label->node = escaped(isNameless ? stored.outputs[0] : stored.name);
  label->op = escaped(qualifiedName(stored));
  label->text = fmt::format("{} node {}\"{}\"", label->op, isNameless ? "that makes " : "", label->node);
  return label;
}

class Linker {
 public:
  Linker(Program& program, file::ModelDef& model, const ModelOptions& options)
      : program_(program), opsets_(model.opsets), refusals_(model.refusals), options_(options) {}

  Graph link(file::GraphDef& stored) {
    declareNames(stored);
    // An operator may look at its constant inputs as it loads.
    std::ranges::stable_partition(stored.nodes, isConstant);
    Graph graph;
    for (const Port& input : stored.inputs) {
      if (scopes_.size() > 1 && !input.hasDefault) graph.inputs.push_back(idOf(input.name, "an input of the graph"));
    }
    graph.nodes.reserve(stored.nodes.size());
    for (file::NodeDef& definition : stored.nodes) {
      Node node = nodeOf(definition);
      if (!isConstant(definition)) graph.nodes.push_back(std::move(node));
    }
    for (const Port& output : stored.outputs) graph.outputs.push_back(idOf(output.name, "an output of the graph"));
    scopes_.pop_back();
    sortByNeeds(graph.nodes);
    return graph;
  }

 private:
  static bool isConstant(const file::NodeDef& node) { return node.domain.empty() && node.op == "Constant"; }

  static bool takesFourBits(const file::NodeDef& node) {
    return node.op == "DequantizeLinear" || node.op == "QuantizeLinear" || node.op == "GatherBlockQuantized";
  }

  void declareNames(const file::GraphDef& stored) {
    auto& names = scopes_.emplace_back();
    const auto declare = [&](const std::string& name) {
      if (!names.emplace(name, program_.addValue()).second) fail<FileError>("the value {:?} is defined twice", name);
    };
    for (const Port& input : stored.inputs) declare(input.name);
    for (const auto& [name, values] : stored.initializers) {
      if (!names.contains(name)) declare(name);
      program_.constants[names[name]] = values;
    }
    for (const file::NodeDef& node : stored.nodes) {
      for (const std::string& output : node.outputs) {
        if (!output.empty()) declare(output);
      }
    }
  }

  [[nodiscard]] ValueId idOf(const std::string& name, std::string_view user) const {
    for (const auto& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    if (!refusals_.empty()) return kNoValue;  // It may be of a kind that was passed over.
    fail<FileError>("{} needs the value {:?}, which nothing defines", user, name);
  }

  Node nodeOf(file::NodeDef& stored) {
    const auto imported = opsets_.find(stored.domain);
    Node node{.op = qualifiedName(stored),
              .opset = stored.opset.value_or(imported != opsets_.end() ? imported->second : 0),
              .attributes = std::move(stored.attributes),
              .label = labelOf(stored)};
    ++program_.summary.operators[node.op];
    for (const std::string& name : stored.inputs)
      node.inputs.push_back(name.empty() ? kNoValue : idOf(name, node.label->text));
    for (const std::string& name : stored.outputs)
      node.outputs.push_back(name.empty() ? kNoValue : idOf(name, node.label->text));
    const auto refuse = [&](std::string_view reason) {
      refusals_.add(node.op, node.label->text, fmt::format(", in opset {}: {}", node.opset, reason));
    };
    try {
      for (const std::string& name : load(node, stored)) refuse(fmt::format("the attribute {:?} is unknown", name));
    } catch (const FileError&) {
      throw;
    } catch (const OutOfMemoryError&) {
      throw;
    } catch (const Error& error) {
      refuse(error.what());
    }
    return node;
  }

  /// Gives the attributes that are unknown.
  std::vector<std::string> load(Node& node, const file::NodeDef& stored) {
    NodeInfo info(node, program_);
    if (isConstant(stored)) {
      const ConstantPtr value = valueOfConstant(info);
      if (node.outputs.size() > 1) throw UnsupportedError("it has more than one output");
      if (info.wants(0)) program_.constants[node.outputs[0]] = value;
      return info.unasked();
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (info.hasFourBits(i) && !takesFourBits(stored))
        fail<UnsupportedError>("input {} has four bits, which only the operators that quantise and dequantise take", i);
    }
    if (const auto custom = options_.operators.find({stored.domain, stored.op}); custom != options_.operators.end()) {
      loadCustomOperator(node, custom->second);
      return {};
    }
    if (node.op.starts_with(kInnerPrefix)) throw UnsupportedError("Tenon does not have this operator");
    std::vector<std::string> unknown = loadOperator(node, program_);
    for (const std::string& name : node.definition->regions) {
      node.regions.push_back(link(*info.required<std::shared_ptr<file::GraphDef>>(name)));
      const Graph& region = node.regions.back();
      if (node.is("If") && !region.inputs.empty()) fail<FileError>("the {} of {} has an input", name, node.label->text);
      if (node.is("If") && region.outputs.size() != node.outputs.size())
        fail<FileError>("{} and its {} differ in their number of outputs", node.label->text, name);
      node.attributes.erase(name);
      std::erase(unknown, name);
    }
    return unknown;
  }

  Program& program_;
  const file::Opsets& opsets_;
  Refusals& refusals_;
  const ModelOptions& options_;
  std::vector<std::unordered_map<std::string, ValueId>> scopes_;
};

}  // namespace

Program link(file::ModelDef model, const ModelOptions& options) {
  file::inlineFunctions(model, [&](const file::NodeDef& node) {
    return options.operators.contains({node.domain, node.op}) || operators().contains(qualifiedName(node));
  });
  Program program;
  program.seed = options.seed;
  Summary& summary = program.summary = std::move(model.summary);
  summary.opset = model.opsets[""];
  summary.inputs = model.graph.inputs;
  summary.outputs = model.graph.outputs;
  if (summary.opset > kLatestOpset) {
    model.refusals.add("opset", fmt::format("its opset is {}", summary.opset),
                       fmt::format(", and the latest that Tenon knows is {}", kLatestOpset));
  }
  program.graph = Linker(program, model, options).link(model.graph);
  summary.unsupported = model.refusals.lines();
  return program;
}

}  // namespace tenon::onnx
