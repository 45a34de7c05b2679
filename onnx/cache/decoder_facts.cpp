#include <ranges>

#include "onnx/buckets.hpp"
#include "onnx/equal_values.hpp"

namespace tenon::onnx {
namespace {

/// The inputs and other values that reach the scores of attention over a cache with no product on the way, or that
/// lead so to the given ones.
std::vector<bool> findMaskSources(const Schedule& schedule, std::vector<bool> leadsToMask) {
  std::vector<bool> hasLength(schedule.liveUntil.size());
  const auto isLong = [&](ValueId id) { return id != kNoValue && hasLength[id]; };
  for (const Instruction& instruction : schedule.instructions) {
    const Node& node = *instruction.node;
    const std::vector<ValueId>& inputs = instruction.inputs;
    if (!AppendingSchedule::appends(instruction) && std::ranges::none_of(inputs, isLong)) continue;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const bool mayBeMask = node.is("Attention")       ? i == 3
                             : node.is(kAttendToFilled) ? i == kFilledMask
                                                        : isAnyOf(node, {"Add", "Where"});
      if (mayBeMask && inputs[i] != kNoValue && !isLong(inputs[i])) leadsToMask[inputs[i]] = true;
    }
    for (const ValueId id : instruction.outputs) {
      if (id != kNoValue) hasLength[id] = !isAnyOf(node, {"Attention", kAttendToFilled, "Shape", "Size", "Softmax"});
    }
  }
  const auto leadsOn = [&](ValueId id) { return id != kNoValue && leadsToMask[id]; };
  for (const Instruction& instruction : std::views::reverse(schedule.instructions)) {
    if (instruction.node->definition->weightForm || std::ranges::none_of(instruction.outputs, leadsOn)) continue;
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      if (instruction.needsValuesOf(i)) leadsToMask[instruction.inputs[i]] = true;
    }
  }
  return leadsToMask;
}

}  // namespace

DecoderFacts::DecoderFacts(const Program& program, const AppendingSchedule& appending)
    : isChecked(appending.schedule.liveUntil.size()) {
  for (const LengthCheck& check : appending.checks) isChecked[check.id] = true;
  leadsToMask = findMaskSources(appending.schedule, isChecked);
  constexpr std::int64_t kMaxTableValues = 4096;
  const auto constantOf = [&](ValueId id) { return id < program.constants.size() ? program.constantOf(id) : nullptr; };
  const auto varies = [&](ValueId id) { return id != kNoValue && constantOf(id) == nullptr; };
  for (const Instruction& instruction : appending.schedule.instructions) {
    const Node& node = *instruction.node;
    behaviours[&node] = behaviourOf(node);
    if (node.is("Softmax")) softmaxAxes[&node] = NodeInfo(node, program).axis(node.opset < 13 ? 1 : -1);
    // Exporters cut a causal mask, or rotary angles, from a table for the greatest length.
    const bool cutsTable = isAnyOf(node, {"Slice", kNewRows}) && std::ranges::any_of(instruction.inputs, varies);
    for (const ValueId id : instruction.inputs) {
      Constant* const constant = node.definition->weightForm ? nullptr : constantOf(id);
      if (constant != nullptr && (cutsTable || constant->size() <= kMaxTableValues))
        hostConstants[id] = constant->values();
    }
  }
}

}  // namespace tenon::onnx
