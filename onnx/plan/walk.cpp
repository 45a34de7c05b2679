#include "onnx/walk.hpp"

#include <algorithm>

#include <tenon/backend/run_scope.hpp>

#include "onnx/evaluate.hpp"

namespace tenon::onnx {

Walk::Walk(const Executable& model, const Schedule& schedule, const RunState& from)
    : model_(model), schedule_(schedule), position_(from.position) {
  for (const auto& [id, tensor, isKnown] : from.values) (isKnown ? values_[id].host : values_[id].device) = tensor;
}

void Walk::throughSegment(const Block& block) {
  while (position_ < std::min(block.end, schedule_.end()) && !endsSegment(schedule_.instructions[position_])) step();
}

void Walk::step() {
  backend::throwIfCancelled();
  const Instruction& instruction = schedule_.instructions[position_++];
  inputs_.clear();
  for (const ValueId id : instruction.inputs) inputs_.push_back(id != kNoValue ? &at(id) : nullptr);
  switch (instruction.kind) {
    case Instruction::Kind::Compute: compute(instruction); break;
    case Instruction::Kind::Branch: {
      const Tensor& condition = inputs_[0]->host;
      if (condition.size() != 1)
        fail<ShapeError>("{}: the condition is {}, not one value", instruction.node->label->text, condition.shape());
      if (!Call::precomputed([&] { return condition.item<bool>(); })) position_ += instruction.jump;
      break;
    }
    case Instruction::Kind::Yield:
      for (std::size_t k = 0; k < inputs_.size(); ++k)
        values_[instruction.outputs[k]] = {inputs_[k]->host, inputs_[k]->device};
      position_ += instruction.jump;
  }
  for (const std::vector<ValueId>* side : {&instruction.inputs, &instruction.outputs}) {
    for (const ValueId id : *side) {
      if (id != kNoValue && !schedule_.isLive(id, position_)) values_.erase(id);
    }
  }
}

RunState Walk::state() const {
  RunState state{position_};
  for (const auto& [id, value] : values_) {
    const bool isKnown = value.host.defined();
    if (!value.isConstant && schedule_.isLive(id, position_))
      state.values.push_back({id, isKnown ? value.host : value.device, isKnown});
  }
  std::ranges::sort(state.values, {}, &RunState::Live::id);
  return state;
}

std::vector<Tensor> Walk::outputs() {
  std::vector<Tensor> tensors;
  tensors.reserve(schedule_.outputs.size());
  for (const ValueId id : schedule_.outputs) tensors.push_back(at(id).on(model_.device).contiguous());
  return tensors;
}

Value& Walk::at(ValueId id) {
  const auto found = values_.find(id);
  return found != values_.end() ? found->second : values_.emplace(id, model_.weights.values.at(id)).first->second;
}

bool Walk::endsSegment(const Instruction& instruction) {
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    if (instruction.readsOnHost(i) && instruction.inputs[i] != kNoValue && !at(instruction.inputs[i]).host.defined())
      return true;
  }
  return false;
}

/// Its inputs are known, and it is either small or leads to something that the host has to read.
bool Walk::belongsOnHost(const Instruction& instruction) const {
  const Operator& definition = *instruction.node->definition;
  bool isSmall = !definition.grows;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (!instruction.needsValuesOf(i)) continue;
    if (!inputs_[i]->host.defined() || inputs_[i]->packed) return false;
    isSmall = isSmall && inputs_[i]->host.size() <= kMaxShapeValues;
  }
  const auto isNeededOnHost = [&](ValueId id) { return id != kNoValue && model_.host.isNeeded[id]; };
  return !definition.isOpaque && !definition.prepack &&
         (isSmall || std::ranges::any_of(instruction.outputs, isNeededOnHost));
}

void Walk::compute(const Instruction& instruction) {
  const bool isOnHost = belongsOnHost(instruction);
  Outputs outputs =
      isOnHost ? evaluateOnHost(*instruction.node, inputs_) : evaluate(*instruction.node, inputs_, model_.device);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const ValueId id = instruction.outputs[k];
    if (id == kNoValue) continue;
    Value& value = values_[id];
    (isOnHost ? value.host : value.device) = std::move(outputs[k]);
    if (!isOnHost || value.host.size() <= kMaxShapeValues || model_.host.isNeeded[id]) continue;
    value = {.device = value.on(model_.device)};  // It is too large for a plan's key.
  }
}

}  // namespace tenon::onnx
