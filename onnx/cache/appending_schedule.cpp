#include <algorithm>

#include "onnx/caches.hpp"

namespace tenon::onnx {
namespace {

constexpr std::string_view kAppend = "tenon.Append";

Outputs appendAlong(int axis, Call& in) {
  using enum AppendingSchedule::Input;
  Shape shape = in[kBuffer].shape();
  shape[axis] = in.value(kTotal) - in.value(kLength);
  if (in[kNew].shape() != shape || in[kNew].dtype() != in[kBuffer].dtype()) throw CannotAppend();
  sliceUpdate(in[kBuffer], in[kNew], in[kStart], axis);
  return in[kBuffer].slice(axis, {.stop = in.value(kTotal)});
}

}  // namespace

AppendingSchedule::AppendingSchedule(const Program& program, const Schedule& plain, std::vector<Cache> found)
    : caches(std::move(found)),
      startId(program.constants.size()),
      lengthId(startId + 1),
      totalId(startId + 2),
      schedule({}, {}, {}, 0) {
  static const Operator& kPast = *new Operator{1, 2, 2, {}, /*hostInputs=*/{1}};
  for (std::size_t k = 0; k < caches.size(); ++k) {
    add({.op = "tenon.Past",
         .inputs = {bufferId(k), lengthId},
         .outputs = {caches[k].past},
         .definition = &kPast,
         .kernel = [axis = caches[k].axis](Call& in) { return in[0].slice(axis, {.stop = in.value(1)}); }});
  }
  ValueId nextId = bufferId(caches.size());
  const auto isPresent = [&](ValueId id) { return std::ranges::count(caches, id, &Cache::present) > 0; };
  for (const Instruction& instruction : plain.instructions) {
    const Node& node = *instruction.node;
    if (std::ranges::none_of(instruction.outputs, isPresent)) {
      instructions_.push_back(instruction);
    } else if (node.is("Concat")) {
      addAppend(node.outputs[0], node.inputs[1], node);
    } else {
      SplitAttention split = splitAttention(node, program, lengthId, totalId, [&] { return nextId++; });
      for (Node& part : std::span(split.nodes).first(split.nodes.size() - 1)) add(std::move(part));
      addAppend(node.outputs[1], split.keys, node);
      addAppend(node.outputs[2], split.values, node);
      add(std::move(split.nodes.back()));
      checks.insert(checks.end(), split.checks.begin(), split.checks.end());
    }
  }

  std::vector<std::size_t> positions;
  std::vector<ValueId> outputs;
  for (std::size_t position = 0; position < plain.outputs.size(); ++position) {
    if (std::ranges::count(caches, position, &Cache::output) > 0) continue;
    positions.push_back(position);
    outputs.push_back(plain.outputs[position]);
  }
  schedule = {std::exchange(instructions_, {}), std::move(positions), std::move(outputs), nextId};
}

bool AppendingSchedule::appends(const Instruction& instruction) { return instruction.node->is(kAppend); }

void AppendingSchedule::add(Node node) {
  const Node& kept = nodes_.emplace_back(std::move(node));
  instructions_.push_back({Instruction::Kind::Compute, &kept, kept.inputs, kept.outputs});
}

void AppendingSchedule::addAppend(ValueId present, ValueId fresh, const Node& join) {
  static const Operator& kDefinition = *new Operator{1, 5, 5, {}, /*hostInputs=*/{kTotal, kLength}};
  const auto cache = std::ranges::find(caches, present, &Cache::present);
  add({.op = std::string(kAppend),
       .inputs = {bufferId(static_cast<std::size_t>(cache - caches.begin())), fresh, startId, totalId, lengthId},
       .outputs = {present},
       .label = join.label,
       .definition = &kDefinition,
       .kernel = [axis = cache->axis](Call& in) { return appendAlong(axis, in); }});
}

}  // namespace tenon::onnx
