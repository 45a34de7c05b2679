#include "onnx/run_state.hpp"

#include <algorithm>

namespace tenon::onnx {

Tensor readFor(const Node& node, const Tensor& value) {
  if (!value.defined())
    fail<ValueError>("{}: it needs a tensor, and has a sequence or an empty optional", node.label->text);
  graph::requireValuesFor(node.label->text);
  return value.to(hostDevice());
}

const RunState::Live* RunState::find(ValueId id) const {
  const auto found = std::ranges::lower_bound(values, id, {}, &Live::id);
  return found != values.end() && found->id == id ? &*found : nullptr;
}

bool RunState::mustStep(const Instruction& instruction) const {
  const bool isYield = instruction.kind == Instruction::Kind::Yield;
  for (std::size_t i = 0; (isYield || instruction.node->definition->isView) && i < instruction.inputs.size(); ++i) {
    const Live* const input = find(instruction.inputs[i]);
    if (input != nullptr && (isYield ? !input->tensor.defined() : instruction.readsOnHost(i) && !input->isKnown))
      return true;
  }
  return instruction.isOpaque();
}

void RunState::readOnHost(const Instruction& instruction) {
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    const Live* const input = instruction.readsOnHost(i) ? find(instruction.inputs[i]) : nullptr;
    if (input != nullptr && !input->isKnown)
      values[input - values.data()] = {input->id, readFor(*instruction.node, input->tensor), true};
  }
}

std::vector<Tensor> RunState::computed() const {
  std::vector<Tensor> tensors;
  tensors.reserve(values.size());
  for (const Live& value : values) {
    if (value.isComputed()) tensors.push_back(value.tensor);
  }
  return tensors;
}

void SetAside::enter(const Block& block, RunState& state) {
  std::erase_if(state.values, [&](const RunState::Live& value) {
    if (std::ranges::binary_search(block.uses, value.id)) return false;
    bytes_ += bytesOf(values_.emplace(value.id, value).first->second);
    return true;
  });
  for (const ValueId id : block.uses) {
    if (auto found = values_.extract(id)) bytes_ -= bytesOf(state.values.emplace_back(std::move(found.mapped())));
  }
  std::ranges::sort(state.values, {}, &RunState::Live::id);
}

std::int64_t SetAside::bytesWith(const RunState& state) const {
  std::int64_t total = bytes_;
  for (const RunState::Live& value : state.values) total += bytesOf(value);
  return total;
}

std::int64_t SetAside::bytesOf(const RunState::Live& value) const {
  if (program_.isInput(value.id)) return 0;
  return value.sequence ? value.sequence->bytes() : value.isComputed() ? onnx::bytesOf(value.tensor) : 0;
}

}  // namespace tenon::onnx
