// A function of one 8-bit code has 256 values, however many operators spell it: a quantised SiLU is five.

#include <algorithm>
#include <array>

#include "onnx/evaluate.hpp"
#include "onnx/integer_layers.hpp"
#include "onnx/passes.hpp"

namespace tenon::onnx {
namespace {

constexpr const char* kLookUp = "tenon.LookUp";

constexpr std::array kOperatorsOnValues{"Abs",      "Add",      "Celu", "Clip",        "Div",       "Elu",       "Erf",
                                        "Exp",      "Gelu",     "Log",  "HardSigmoid", "HardSwish", "LeakyRelu", "Mish",
                                        "Mul",      "Neg",      "Pow",  "Relu",        "Selu",      "Sigmoid",   "Sqrt",
                                        "Softplus", "Softsign", "Sub",  "Tanh"};

/// Where these take codes, the zero point is two inputs on.
constexpr std::array kOperatorsOnCodes{"com.microsoft.QLinearAdd", "com.microsoft.QLinearLeakyRelu",
                                       "com.microsoft.QLinearMul", "com.microsoft.QLinearSigmoid"};

template <std::size_t N>
bool isAmong(const Node& node, const std::array<const char*, N>& names) {
  return std::ranges::any_of(names, [&](const char* name) { return node.is(name); });
}

/// Runs the operators before a value on all the codes that it comes from. They run on `reference`, so that a table does
/// not depend on the processor.
class Tabulation {
 public:
  Tabulation(const Program& program, const IntegerRewriter& rewriter) : program_(program), rewriter_(rewriter) {}

  /// Undefined unless the node is such a function.
  [[nodiscard]] Tensor resultOf(const Node& node) {
    const bool takesCodes = node.is("DequantizeLinear") || isAmong(node, kOperatorsOnCodes);
    if (++visits_ > kMaxVisits || node.outputs.size() != 1 ||
        !(takesCodes || node.is("QuantizeLinear") || isAmong(node, kOperatorsOnValues))) {
      return {};
    }
    std::vector<Value> values(node.inputs.size());
    std::vector<Value*> inputs(node.inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      inputs[i] = &values[i];
      const bool isOperand = i == 0 || isAmong(node, kOperatorsOnValues) || (i == 3 && inputs.size() > 5);
      if (const ConstantPtr constant = rewriter_.constant(node, i)) {
        if (isOperand ? !constant->shape().empty() : constant->size() != 1) return {};
        values[i].host = constant->values();
      } else {
        if (isOperand) values[i].device = takesCodes ? codesAt(node, i) : valuesOf(node.inputs[i]);
        if (!values[i].device.defined()) return {};
      }
    }
    return evaluate(node, inputs, device_)[0];
  }

  [[nodiscard]] ValueId source() const { return source_; }

 private:
  static constexpr int kMaxVisits = 32;

  Tensor valuesOf(ValueId id) {
    const Node* const maker = rewriter_.anyMaker(id);
    return maker != nullptr ? resultOf(*maker) : Tensor();
  }

  /// Place `i` of a table is for the code whose byte is `i`.
  Tensor codesAt(const Node& node, std::size_t input) {
    const ConstantPtr zeroPoint = rewriter_.constant(node, input + 2);
    if (!zeroPoint || !isByteCode(zeroPoint->dtype())) return {};
    const Node* const earlier = rewriter_.anyMaker(node.inputs[input], kLookUp);
    const ValueId source = earlier != nullptr ? earlier->inputs[0] : node.inputs[input];
    if (source_ != kNoValue && source != source_) return {};
    source_ = source;
    return earlier != nullptr ? program_.constantOf(earlier->inputs[1])->values().to(device_)
                              : arange(256, {DType::Int32, device_}).to(zeroPoint->dtype());
  }

  const Program& program_;
  const IntegerRewriter& rewriter_;
  Device device_{"reference"};
  ValueId source_ = kNoValue;
  int visits_ = 0;
};

}  // namespace

void makeLookupTables(Program& program) {
  IntegerRewriter rewriter(program);
  forEachNode(program.graph, [&](Node& node) {
    if (!node.is("QuantizeLinear") && !isAmong(node, kOperatorsOnCodes)) return;
    Tabulation tabulation(program, rewriter);
    Tensor table;
    try {
      table = Call::precomputed([&] { return tabulation.resultOf(node); });
    } catch (const Error&) {  // The run that reaches the node reports it.
      return;
    }
    if (!table.defined() || tabulation.source() == kNoValue || !isByteCode(table.dtype())) return;
    const ValueId stored = program.addValue(std::make_shared<Constant>(table.to(hostDevice())));
    rewriter.replace(node, kLookUp, {tabulation.source(), stored}, {});
  });
}

}  // namespace tenon::onnx
