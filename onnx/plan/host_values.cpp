#include <algorithm>
#include <ranges>

#include "onnx/schedule.hpp"

namespace tenon::onnx {
namespace {

bool mayBeShapeInput(const Port& port) {
  const auto isShort = [](const Dimension& axis) { return axis.extent.value_or(0) <= kMaxShapeValues; };
  if (port.isSequence) return false;
  return !port.shape || (port.shape->size() <= 1 && std::ranges::all_of(*port.shape, isShort));
}

/// Whether each value follows from shapes, small or integer constants and small inputs alone.
std::vector<bool> findHostComputable(const Program& program, const Schedule& schedule) {
  std::vector<bool> isComputable(program.constants.size(), true);
  for (ValueId id = 0; id < isComputable.size(); ++id) {
    if (const ConstantPtr& constant = program.constants[id]) {
      isComputable[id] = constant->size() <= kMaxShapeValues || !isFloat(constant->dtype());
    } else if (program.isInput(id)) {
      isComputable[id] = mayBeShapeInput(program.summary.inputs[id]);
    }
  }
  for (const Instruction& instruction : schedule.instructions) {
    const bool isYield = instruction.kind == Instruction::Kind::Yield;
    bool all = instruction.mayRunOnHost();
    if (instruction.hasBody()) {
      for (const ValueId id : instruction.node->regions[0].inputs) isComputable[id] = false;
    }
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      if (instruction.needsValuesOf(i) && !isComputable[instruction.inputs[i]]) all = false;
    }
    for (std::size_t k = 0; k < instruction.outputs.size(); ++k) {
      const ValueId id = instruction.outputs[k];
      if (id != kNoValue && !(isYield ? isComputable[instruction.inputs[k]] : all)) isComputable[id] = false;
    }
  }
  return isComputable;
}

}  // namespace

HostValues findHostValues(const Program& program, const Schedule& schedule) {
  const std::vector<bool> isComputable = findHostComputable(program, schedule);
  std::vector<bool> isNeeded(program.constants.size());
  const auto isWanted = [&](ValueId id) { return id != kNoValue && isNeeded[id] && isComputable[id]; };
  for (const Instruction& instruction : std::views::reverse(schedule.instructions)) {
    const bool isYield = instruction.kind == Instruction::Kind::Yield;
    const bool runsOnHost = std::ranges::any_of(instruction.outputs, isWanted);
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      const bool leadsOn = isYield ? isWanted(instruction.outputs[i]) : runsOnHost;
      if (instruction.needsValuesOf(i) && (leadsOn || instruction.readsOnHost(i)))
        isNeeded[instruction.inputs[i]] = true;
    }
  }
  return {isComputable, isNeeded};
}

std::vector<Block> splitIntoBlocks(const Schedule& schedule, const HostValues& host) {
  std::vector<Block> blocks(1);
  bool endsBlock = false;
  for (std::size_t position = 0; position < schedule.end(); ++position) {
    const Instruction& instruction = schedule.instructions[position];
    bool startsBlock = std::exchange(endsBlock, instruction.hasBody() || instruction.kind == Instruction::Kind::Return);
    startsBlock |= instruction.isOpaque();
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i)
      startsBlock |= instruction.readsOnHost(i) && !host.isComputable[instruction.inputs[i]];
    if (startsBlock && position > 0) blocks.emplace_back();
    blocks.back().end = position + 1;
    // A body takes what it uses of the graphs around it from the state of its owner.
    const std::size_t count = instruction.hasBody() ? instruction.jump + 1 : 1;
    for (const Instruction& user : std::span(schedule.instructions).subspan(position, count))
      std::ranges::remove_copy(user.inputs, std::back_inserter(blocks.back().uses), kNoValue);
  }
  if (endsBlock) blocks.emplace_back();
  blocks.back().end = schedule.end() + 1;  // The outputs are used at the end.
  std::ranges::copy(schedule.outputs, std::back_inserter(blocks.back().uses));
  for (auto& [end, uses] : blocks) {
    std::ranges::sort(uses);
    uses.erase(std::ranges::unique(uses).begin(), uses.end());
  }
  return blocks;
}

}  // namespace tenon::onnx
