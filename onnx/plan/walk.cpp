#include "onnx/walk.hpp"

#include <algorithm>
#include <forward_list>

#include <tenon/backend/run_scope.hpp>

#include "onnx/evaluate.hpp"

namespace tenon::onnx {

RunState::Live Executable::placed(ValueId id, Tensor input) const {
  const bool isKnown = isShapeInput(id, input);
  if (isKnown) graph::requireValuesFor("run");
  const Device where = isKnown ? hostDevice() : device;
  if (input.device() != where || !input.isContiguous()) input = input.to(where);
  return {id, std::move(input), isKnown};
}

Walk::Walk(const Executable& model, const Schedule& schedule, const RunState& from)
    : model_(model), schedule_(schedule), position_(from.position) {
  for (const auto& [id, tensor, isKnown, sequence] : from.values) {
    Value& value = values_[id];
    (isKnown ? value.host : value.device) = tensor;
    value.sequence = sequence;
  }
}

void Walk::throughSegment(const Block& block) {
  while (position_ < std::min(block.end, schedule_.end()) && !endsSegment(schedule_.instructions[position_])) step();
}

void Walk::step(Body* body) {
  backend::throwIfCancelled();
  const Instruction& instruction = schedule_.instructions[position_++];
  inputs_.clear();
  std::forward_list<Value> read;  // Later plans must not depend on these.
  for (std::size_t i = 0; const ValueId id : instruction.inputs) {
    Value*& input = inputs_.emplace_back(id != kNoValue ? &at(id) : nullptr);
    if (instruction.readsOnHost(i++) && !input->host.defined())
      input = &read.emplace_front(Value{readFor(*instruction.node, input->device), input->device});
  }
  switch (instruction.kind) {
    case Instruction::Kind::Compute:
      compute(instruction, body);
      position_ += instruction.jump;
      break;
    case Instruction::Kind::Branch: {
      const Tensor& condition = inputs_[0]->host;
      if (condition.size() != 1)
        fail<ShapeError>("{}: the condition is {}, not one value", instruction.node->label->text, condition.shape());
      if (!Call::precomputed([&] { return condition.item<bool>(); })) position_ += instruction.jump;
      break;
    }
    case Instruction::Kind::Yield:
    case Instruction::Kind::Return:
      for (std::size_t k = 0; k < instruction.outputs.size(); ++k)
        values_[instruction.outputs[k]] = {inputs_[k]->host, inputs_[k]->device, {}, false, inputs_[k]->sequence};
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
    if (!value.isConstant && schedule_.isLive(id, position_)) state.values.push_back(RunState::Live::of(id, value));
  }
  std::ranges::sort(state.values, {}, &RunState::Live::id);
  return state;
}

std::vector<Value> Walk::outputs() {
  std::vector<Value> values(schedule_.outputs.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    Value& value = at(schedule_.outputs[k]);
    if (value.isTensor()) values[k].device = value.on(model_.device).contiguous();
    values[k].sequence = value.sequence;
  }
  return values;
}

std::vector<Value> Walk::returned() {
  std::vector<Value> values;
  for (const ValueId id : schedule_.instructions[position_].inputs) values.emplace_back(at(id)).isConstant = false;
  return values;
}

Value& Walk::at(ValueId id) {
  const auto found = values_.find(id);
  return found != values_.end() ? found->second : values_.emplace(id, model_.weights.values.at(id)).first->second;
}

bool Walk::endsSegment(const Instruction& instruction) {
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    const ValueId id = instruction.inputs[i];
    if (instruction.passesOn() ? !at(id).isTensor() : instruction.readsOnHost(i) && !at(id).host.defined()) return true;
  }
  return instruction.kind == Instruction::Kind::Return || instruction.isOpaque();
}

/// Its inputs are known, and it is either small or leads to something that the host has to read.
bool Walk::belongsOnHost(const Instruction& instruction) const {
  bool isSmall = !instruction.node->definition->grows;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (!instruction.needsValuesOf(i)) continue;
    if (!inputs_[i]->host.defined() || inputs_[i]->packed) return false;
    isSmall = isSmall && inputs_[i]->host.size() <= kMaxShapeValues;
  }
  const auto isNeededOnHost = [&](ValueId id) { return model_.isNeededOnHost(id); };
  return instruction.mayRunOnHost() && (isSmall || std::ranges::any_of(instruction.outputs, isNeededOnHost));
}

void Walk::compute(const Instruction& instruction, Body* body) {
  if (instruction.node->valueKernel) {
    std::vector<Value> outputs = evaluateValues(*instruction.node, inputs_, model_.device, body);
    for (std::size_t k = 0; k < instruction.outputs.size(); ++k) {
      Value& output = outputs[k];
      if (output.isTensor()) output = {.device = output.on(model_.device)};
      if (instruction.outputs[k] != kNoValue) values_[instruction.outputs[k]] = std::move(output);
    }
    return;
  }
  const bool isOnHost = belongsOnHost(instruction);
  Outputs outputs = isOnHost ? evaluateOnHost(*instruction.node, inputs_)
                             : evaluateDistinct(*instruction.node, inputs_, model_.device);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const ValueId id = instruction.outputs[k];
    if (id == kNoValue) continue;
    Value& value = values_[id];
    (isOnHost ? value.host : value.device) = std::move(outputs[k]);
    if (!isOnHost || value.host.size() <= kMaxShapeValues || model_.isNeededOnHost(id)) continue;
    value = {.device = value.on(model_.device)};  // It is too large for a plan's key.
  }
}

}  // namespace tenon::onnx
