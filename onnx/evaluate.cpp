#include "onnx/evaluate.hpp"

#include <algorithm>
#include <array>
#include <forward_list>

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

Outputs evaluateDistinct(const Node& node, std::span<Value* const> inputs, Device device) {
  // Those that masks are made with.
  constexpr std::array kElementwise{"Add", "And", "Cast", "Equal", "Mul", "Not", "Or", "Sub", "Where", "tenon.Narrow"};
  const auto hasRepeats = [](const Value* input) {
    const Tensor& x = input->host.defined() ? input->host : input->device;
    return x.defined() && x.size() > 1 && std::ranges::count(x.strides(), 0) > 0;
  };
  if (std::ranges::none_of(kElementwise, [&](const char* op) { return node.is(op); }) ||
      std::ranges::none_of(inputs, hasRepeats) || !std::ranges::all_of(inputs, &Value::isTensor)) {
    return evaluate(node, inputs, device);
  }
  Shape whole;
  std::forward_list<Value> distinct;
  std::vector<Value*> pointers;
  for (Value* const input : inputs) {
    const Shape& shape = (input->host.defined() ? input->host : input->on(device)).shape();
    while (whole.size() < shape.size()) whole.insert(0, 1);
    for (int axis = -shape.size(); axis < 0; ++axis) {
      if (whole[axis] == 1) whole[axis] = shape[axis];
      if (shape[axis] != 1 && shape[axis] != whole[axis]) return evaluate(node, inputs, device);  // For its error.
    }
    pointers.push_back(hasRepeats(input) ? &distinct.emplace_front(Value{.device = withoutRepeats(input->on(device))})
                                         : input);
  }
  return evaluate(node, pointers, device)[0].expand(whole);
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
