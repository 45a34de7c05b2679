// A node is narrowed if any of its data follows from a float32 input or a weight matrix. All its float32 data is then
// cast to float16. So the arithmetic of shapes, positions and masks, for which float16 is too coarse, stays as it is
// until it meets the activations.

#include <algorithm>
#include <unordered_map>

#include <tenon/backend/tensor_impl.hpp>

#include "onnx/passes.hpp"
#include "onnx/schedule.hpp"

namespace tenon::onnx {
namespace {

bool isWeightMatrix(const Constant& constant) {
  return constant.dtype() == DType::Float32 &&
         std::ranges::count_if(constant.shape(), [](std::int64_t n) { return n > 1; }) > 1;
}

bool mayBeFloat32(const Port& port) {
  return !port.isSequence && !port.isOptional && port.dtype.value_or(DType::Float32) == DType::Float32;
}

class FloatNarrowing {
 public:
  explicit FloatNarrowing(Program& program)
      : program_(program),
        isNeededOnHost_(findHostValues(program, Schedule(program)).isNeeded),
        states_(program.constants.size()) {
    for (ValueId id = 0; id < states_.size(); ++id) {
      const ConstantPtr& constant = program.constants[id];
      const bool isSource =
          constant ? isWeightMatrix(*constant) : program.isInput(id) && mayBeFloat32(program.summary.inputs[id]);
      if (isSource) states_[id] = State::Wide;
      if (isSource && constant && program.isInput(id)) defaults_.push_back(id);
    }
  }

  void run() {
    Graph& graph = program_.graph;
    rewrite(graph);
    for (const ValueId id : defaults_) {
      const ValueId narrow = narrowedConstant(id);
      program_.constants[id] = program_.constants[narrow];
    }
    for (std::size_t k = 0; k < graph.outputs.size(); ++k) {
      if (states_[graph.outputs[k]] != State::Apart && mayBeFloat32(program_.summary.outputs[k]))
        graph.outputs[k] = append(graph.nodes, "tenon.Widen", graph.outputs[k], nullptr);
    }
  }

 private:
  enum class State {
    Apart,   ///< It does not follow from the activations.
    Wide,    ///< It does, and may be float32.
    Narrow,  ///< It does, and is not.
  };

  void rewrite(Graph& graph) {
    std::unordered_map<ValueId, ValueId> casts;  // Those made in a region serve only within it.
    std::vector<Node> nodes;
    for (Node& node : graph.nodes) {
      if (node.is("If")) {
        rewriteBranches(node);
      } else {
        const State state = narrowInputs(node, nodes, casts);
        if (!node.regions.empty()) rewriteBody(node.regions[0], node);
        for (const ValueId id : node.outputs) {
          if (id != kNoValue) states_[id] = state;
        }
      }
      nodes.push_back(std::move(node));
    }
    graph.nodes = std::move(nodes);
  }

  void rewriteBranches(Node& node) {
    for (Graph& region : node.regions) {
      rewrite(region);
      for (std::size_t k = 0; k < node.outputs.size(); ++k) {
        if (node.outputs[k] != kNoValue && states_[region.outputs[k]] != State::Apart)
          states_[node.outputs[k]] = State::Wide;
      }
    }
  }

  /// What passes from trip to trip keeps the file's dtypes.
  void rewriteBody(Graph& body, const Node& owner) {
    rewrite(body);
    for (ValueId& id : body.outputs) {
      if (states_[id] != State::Apart) id = append(body.nodes, "tenon.Widen", id, owner.label);
    }
  }

  /// Gives the state of the node's outputs.
  State narrowInputs(Node& node, std::vector<Node>& nodes, std::unordered_map<ValueId, ValueId>& casts) {
    const Operator& definition = *node.definition;
    std::vector<ValueId*> data;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool isData = !definition.hostInputs.contains(i) && !definition.shapeOnlyInputs.contains(i);
      if (isData && node.inputs[i] != kNoValue) data.push_back(&node.inputs[i]);
    }
    const bool isCast = node.is("Cast") || node.is("CastLike");
    for (std::size_t i = 0; i < node.inputs.size() && !node.is("Shape") && !node.is("Size"); ++i) {
      ValueId& like = node.inputs[i];  // The result may take its dtype.
      if (definition.shapeOnlyInputs.contains(i) && like != kNoValue && states_[like] != State::Apart)
        like = append(nodes, "tenon.Widen", like, node.label);
    }
    if (std::ranges::all_of(data, [&](const ValueId* id) { return states_[*id] == State::Apart; })) return State::Apart;
    // An application wrote its operator for the file's dtypes, and the host reads what decides shapes.
    const bool staysWide =
        node.isOpaque || definition.keepsPrecision ||
        std::ranges::any_of(node.outputs, [&](ValueId id) { return id != kNoValue && isNeededOnHost_[id]; });
    for (ValueId* const id : data) {
      if (staysWide) {
        const bool mayBeNarrow = states_[*id] != State::Apart && program_.constantOf(*id) == nullptr;
        if (mayBeNarrow) *id = append(nodes, "tenon.Widen", *id, node.label);
      } else if (!isCast && states_[*id] != State::Narrow) {
        const auto [cast, isNew] = casts.try_emplace(*id);
        if (isNew)
          cast->second = program_.constantOf(*id) != nullptr ? narrowedConstant(*id)
                                                             : append(nodes, "tenon.Narrow", *id, node.label);
        *id = cast->second;
      }
    }
    if (node.valueKernel) return State::Apart;  // It may give sequences.
    return isCast || staysWide || node.outputs.size() > 1 ? State::Wide : State::Narrow;
  }

  ValueId append(std::vector<Node>& nodes, const char* op, ValueId input, std::shared_ptr<const backend::Label> label) {
    Node& node = nodes.emplace_back(
        Node{.op = op, .opset = 1, .inputs = {input}, .outputs = {addValue(nullptr)}, .label = std::move(label)});
    loadOperator(node, program_);
    return node.outputs[0];
  }

  ValueId addValue(ConstantPtr constant) {
    states_.push_back(State::Narrow);
    return program_.addValue(std::move(constant));
  }

  ValueId narrowedConstant(ValueId id) {
    Constant& wide = *program_.constants[id];
    if (wide.dtype() != DType::Float32) return id;
    const auto [found, isNew] = constants_.try_emplace(id);
    if (!isNew) return found->second;
    if (wide.size() <= kMaxShapeValues) return found->second = addValue(narrowedAwayFromZero(wide.values()));
    const ConstantPtr narrow = wide.reader() ? narrowedAsItIsRead(wide) : narrowedStorage(wide.values());
    narrow->pack = wide.pack;
    return found->second = addValue(narrow);
  }

  /// A tiny number is there to keep a divisor from 0, so it must not become that.
  static ConstantPtr narrowedAwayFromZero(const Tensor& wide) {
    constexpr double kMin = 0x1p-24;
    return std::make_shared<Constant>(narrowed(where(abs(wide) < kMin, sign(wide) * kMin, wide)));
  }

  static ConstantPtr narrowedAsItIsRead(const Constant& wide) {
    return std::make_shared<Constant>(
        wide.shape(), DType::Float16, [read = wide.reader()](const Tensor& part, std::int64_t first) {
          constexpr std::int64_t kStep = 1 << 18;
          for (std::int64_t done = 0; done < part.size(); done += kStep) {
            const Tensor values({std::min(kStep, part.size() - done)}, DType::Float32, part.device());
            read(values, first + done);
            part.view({-1}).slice(0, {done, done + kStep}).copyCast(narrowed(values));
          }
        });
  }

  /// Views of one storage, such as tied embeddings, stay so.
  ConstantPtr narrowedStorage(const Tensor& wide) {
    Tensor& flat = storages_[&wide.impl()];
    if (!flat.defined()) {
      const Tensor values = wide.withLayout({{wide.impl().capacity()}, {1}});
      const Constant whole(values.shape(), DType::Float32, [&](Tensor part, std::int64_t first) {
        part.copyCast(values.slice(0, {first, first + part.size()}));
      });
      flat = narrowedAsItIsRead(whole)->values();
    }
    return std::make_shared<Constant>(flat.withLayout(wide.layout()));
  }

  Program& program_;
  std::vector<bool> isNeededOnHost_;
  std::vector<State> states_;
  std::vector<ValueId> defaults_;
  std::unordered_map<ValueId, ValueId> constants_;
  std::unordered_map<const TensorImpl*, Tensor> storages_;
};

}  // namespace

void narrowFloats(Program& program) { FloatNarrowing(program).run(); }

}  // namespace tenon::onnx
