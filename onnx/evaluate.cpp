#include "onnx/evaluate.hpp"

namespace tenon::onnx {
namespace {

Outputs callKernel(const Node& node, Call call) {
  return backend::withLabel(node.label.get(), [&] {
    Outputs outputs = node.kernel(call);
    const std::size_t given = outputs.size();
    outputs.resize(node.outputs.size());
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (node.outputs[k] != kNoValue && !outputs[k].defined())
        fail<ValueError>("it has {} outputs, and the operator gives {}", outputs.size(), std::min(given, k));
    }
    return outputs;
  });
}

}  // namespace

Outputs evaluate(const Node& node, std::span<Value* const> inputs, Device device) {
  return callKernel(node, {inputs, device, false});
}

Outputs evaluateOnHost(const Node& node, std::span<Value* const> inputs) {
  return Call::precomputed([&] { return callKernel(node, {inputs, hostDevice(), true}); });
}

std::vector<Value> evaluateValues(const Node& node, std::span<Value* const> inputs, Device device, Body* body) {
  return backend::withLabel(node.label.get(), [&] {
    Call call(inputs, device, false, body);
    std::vector<Value> outputs = node.valueKernel(call);
    if (outputs.size() < node.outputs.size())
      fail<ValueError>("it has {} outputs, and the operator gives {}", node.outputs.size(), outputs.size());
    return outputs;
  });
}

}  // namespace tenon::onnx
