// The arithmetic of shapes. What is linear in the length is settled by its values at two lengths.

#include "onnx/evaluate.hpp"
#include "onnx/length_rules.hpp"

namespace tenon::onnx {
namespace {

bool isLinear(const Traced* input) { return input != nullptr && input->kind == Traced::Kind::Linear; }

bool keepsLinear(const Node& node, TracedInputs inputs) {
  if (isAnyOf(node, {"Add", "Sub", "Concat", "Shape", "Size"})) return true;
  if (node.is("Mul")) return !isLinear(inputs[0]) || !isLinear(inputs[1]);
  if (node.is("Where")) return !isLinear(inputs[0]);
  return isAnyOf(node, {"Cast", "Expand", "Gather", "Neg", "Reshape", "Slice", "Squeeze", "Unsqueeze"}) &&
         std::ranges::none_of(inputs.subspan(1), isLinear);
}

/// Whether each pair differs by a fixed amount, or by one that only grows from the length 1 on. Exporters compare
/// extents with -1 in this way.
bool neverMeet(const Traced& a, const Traced& b) {
  const auto gapAt = [&](std::int64_t length) {
    const auto valueOf = [&](const Traced& x) { return isLinear(&x) ? x.linear.at(length) : x.value.host; };
    return valueOf(a) - valueOf(b);
  };
  const Tensor gap = gapAt(1);
  const Tensor slope = gapAt(2) - gap;
  return all((slope == 0) | (sign(gap) == sign(slope))).item<bool>();
}

}  // namespace

Tensor resultForLongerPast(const Node& node, TracedInputs inputs, std::int64_t past) {
  std::vector<Value> longer(inputs.size());
  std::vector<Value*> operands(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    const Traced& input = *inputs[i];
    operands[i] = &longer[i];
    longer[i].host = isLinear(&input) ? input.linear.at(past + 1) : input.value.host;
    if (input.isLight()) continue;
    Shape shape = input.tensor().shape();
    ++shape[input.padding.axis];
    longer[i].host = Tensor(shape, input.tensor().dtype(), hostDevice());
  }
  return evaluateOnHost(node, operands)[0];
}

Traced linearResult(const Node& node, TracedInputs inputs, const Tensor& result, std::int64_t past) {
  using Kind = Traced::Kind;
  if (node.is("Equal")) return {neverMeet(*inputs[0], *inputs[1]) ? Kind::Known : Kind::Dynamic, {result}};
  const bool isIndex = result.dtype() == DType::Int64 || result.dtype() == DType::Int32;
  if (!isIndex || result.size() > kMaxShapeValues || !keepsLinear(node, inputs)) return {Kind::Dynamic, {result}};
  const Tensor slope = resultForLongerPast(node, inputs, past) - result;
  const Ints steps = slope.toVector<std::int64_t>();
  if (std::ranges::all_of(steps, [](std::int64_t step) { return step == 0; })) return {Kind::Known, {result}};
  // A steeper extent could pass for a broadcast at one length.
  if (std::ranges::any_of(steps, [](std::int64_t step) { return step < -1 || step > 1; }))
    return {Kind::Dynamic, {result}};
  return {Kind::Linear, {result}, {result - slope * past, slope}};
}

}  // namespace tenon::onnx
