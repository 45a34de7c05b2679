#include "onnx/run_state.hpp"

#include <algorithm>

namespace tenon::onnx {

void RunState::readOnHost(const Schedule& schedule) {
  if (position == schedule.end()) return;
  const Instruction& instruction = schedule.instructions[position];
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    const auto found =
        instruction.readsOnHost(i) ? std::ranges::find(values, instruction.inputs[i], &Live::id) : values.end();
    if (found == values.end() || found->isKnown) continue;
    graph::requireValuesFor(instruction.node->label->text);
    *found = {found->id, found->tensor.to(hostDevice()), true};
  }
}

std::vector<Tensor> RunState::computed() const {
  std::vector<Tensor> tensors;
  tensors.reserve(values.size());
  for (const Live& value : values) {
    if (!value.isKnown) tensors.push_back(value.tensor);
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
  return value.isKnown || program_.isInput(value.id) ? 0 : value.tensor.size() * itemSize(value.tensor.dtype());
}

}  // namespace tenon::onnx
