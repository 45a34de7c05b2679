#include <algorithm>

#include <tenon/backend/run_scope.hpp>

#include "onnx/program.hpp"

namespace tenon::onnx {
namespace {

Attributes publicAttributes(const file::Attributes& stored) {
  Attributes attributes;
  for (const auto& [name, attribute] : stored) {
    const auto convert = [&]<class T>(const T& value) -> Attribute {
      if constexpr (std::is_same_v<T, ConstantPtr>) {
        return value->values();
      } else if constexpr (std::is_same_v<T, file::Unusable>) {
        fail<UnsupportedError>("the attribute {:?}: {}", name, value.reason);
      } else if constexpr (std::is_constructible_v<Attribute, T>) {
        return value;
      } else {
        fail<UnsupportedError>("the attribute {:?} is of a kind that an application's operator cannot take", name);
      }
    };
    attributes.emplace(name, std::visit(convert, attribute));
  }
  return attributes;
}

}  // namespace

std::vector<std::string> loadOperator(Node& node, const Program& program) {
  const auto found = operators().find(node.op);
  if (found == operators().end()) throw UnsupportedError(std::string(whyUnsupported(node.op)));
  const Operator& wanted = found->second;
  if (node.opset < wanted.since) fail<UnsupportedError>("Tenon has this operator from opset {} on", wanted.since);
  const std::span given(node.inputs);
  if (given.size() < wanted.minInputs || given.size() > wanted.maxInputs ||
      std::ranges::count(given.first(wanted.minInputs), kNoValue) > 0) {
    fail<UnsupportedError>("it has too few or too many inputs");
  }
  NodeInfo info(node, program);
  node.definition = &wanted;
  node.kernel = wanted.load ? wanted.load(info) : nullptr;
  node.valueKernel = wanted.loadValueKernel ? wanted.loadValueKernel(info) : nullptr;
  node.isOpaque = node.valueKernel || info.isDataDependent();
  node.isRandom = info.isRandom();
  return info.unasked();
}

void loadCustomOperator(Node& node, const CustomOperator& custom) {
  static const Operator& kCustom = *new Operator{0, 0, Operator::kAny};
  node.definition = &kCustom;
  node.isOpaque = node.isCustom = true;
  node.kernel = [custom, attributes = publicAttributes(node.attributes)](Call& in) {
    std::vector<Tensor> inputs(in.count());
    for (std::size_t i = 0; i < in.count(); ++i) inputs[i] = in.optional(i).value_or(Tensor());
    backend::RunSettings settings = backend::runSettings();
    settings.math = backend::MathMode::Float32;  // The math mode is for the model's own nodes.
    const backend::RunScope scope(settings);
    Outputs outputs = custom(inputs, attributes);
    for (Tensor& output : outputs) {
      if (output.defined()) output = output.to(in.device());  // The application may write to its own again.
    }
    return outputs;
  };
}

}  // namespace tenon::onnx
