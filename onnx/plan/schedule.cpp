#include "onnx/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace tenon::onnx {
namespace {

using Kind = Instruction::Kind;

/// It works from the outputs back, so the list is in reverse.
class Scheduler {
 public:
  Scheduler(std::vector<Instruction>& reversed, std::vector<bool> isNeeded)
      : reversed_(reversed), isNeeded_(std::move(isNeeded)) {}

  void add(const Graph& graph) {
    for (const Node& node : std::views::reverse(graph.nodes)) {
      if (std::ranges::none_of(node.outputs, [&](ValueId id) { return isNeeded(id); })) continue;
      if (node.is("If")) {
        addIf(node);
      } else if (!node.regions.empty()) {
        addWithBody(node);
      } else {
        const bool isIdentity = node.is("Identity") && node.outputs.size() == 1;
        add({isIdentity ? Kind::Yield : Kind::Compute, &node, node.inputs, node.outputs});
      }
    }
  }

 private:
  [[nodiscard]] bool isNeeded(ValueId id) const { return id != kNoValue && isNeeded_[id]; }

  void add(Instruction instruction) {
    for (const ValueId id : instruction.inputs) {
      if (id != kNoValue) isNeeded_[id] = true;
    }
    reversed_.push_back(std::move(instruction));
  }

  void addWithBody(const Node& node) {
    const std::size_t end = reversed_.size();
    add({Kind::Return, &node, node.regions[0].outputs, {}});
    add(node.regions[0]);
    add({Kind::Compute, &node, node.inputs, node.outputs, reversed_.size() - end});
  }

  void addIf(const Node& node) {
    const std::size_t end = reversed_.size();
    addRegion(node, node.regions[1], 0);
    const std::size_t elseStart = reversed_.size();
    addRegion(node, node.regions[0], elseStart - end);
    add({Kind::Branch, &node, node.inputs, {}, reversed_.size() - elseStart});
  }

  void addRegion(const Node& node, const Graph& region, std::size_t jump) {
    Instruction yield{Kind::Yield, &node, {}, {}, jump};
    for (std::size_t k = 0; k < node.outputs.size(); ++k) {
      if (!isNeeded(node.outputs[k])) continue;
      yield.inputs.push_back(region.outputs[k]);
      yield.outputs.push_back(node.outputs[k]);
    }
    add(std::move(yield));
    add(region);
  }

  std::vector<Instruction>& reversed_;
  std::vector<bool> isNeeded_;
};

std::vector<std::size_t> allBelow(std::size_t count) {
  std::vector<std::size_t> positions(count);
  std::iota(positions.begin(), positions.end(), std::size_t{0});
  return positions;
}

}  // namespace

Schedule::Schedule(const Program& program) : Schedule(program, allBelow(program.graph.outputs.size())) {}

Schedule::Schedule(const Program& program, std::vector<std::size_t> wanted)
    : outputPositions(std::move(wanted)), liveUntil(program.constants.size()) {
  std::vector<bool> isNeeded(program.constants.size());
  for (const std::size_t position : outputPositions)
    isNeeded[outputs.emplace_back(program.graph.outputs[position])] = true;
  Scheduler(instructions, std::move(isNeeded)).add(program.graph);
  std::ranges::reverse(instructions);
  findLastUses();
}

Schedule::Schedule(std::vector<Instruction> list, std::vector<std::size_t> wanted, std::vector<ValueId> results,
                   std::size_t valueCount)
    : instructions(std::move(list)),
      outputPositions(std::move(wanted)),
      outputs(std::move(results)),
      liveUntil(valueCount) {
  findLastUses();
}

void Schedule::findLastUses() {
  for (std::size_t position = 0; position < end(); ++position) {
    for (const ValueId id : instructions[position].inputs) {
      if (id != kNoValue) liveUntil[id] = position + 1;
    }
  }
  for (const ValueId id : outputs) liveUntil[id] = end() + 1;
}

}  // namespace tenon::onnx
