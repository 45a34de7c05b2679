#include "onnx/execution.hpp"

#include <algorithm>

#include <tenon/backend/run_scope.hpp>

#include "onnx/ports.hpp"

namespace tenon::onnx {

/// The instructions that follow the one at the state's position, up to their Return.
class Execution::RegionBody final : public Body {
 public:
  RegionBody(Execution& execution, const RunState& state, std::int64_t heldBytes)
      : execution_(execution),
        schedule_(execution.request_.schedule),
        owner_(schedule_.instructions[state.position]),
        captured_{state.position + 1},
        heldBytes_(heldBytes) {
    std::ranges::copy_if(state.values, std::back_inserter(captured_.values),
                         [&](const RunState::Live& value) { return schedule_.isLive(value.id, captured_.position); });
  }

  std::vector<Value> run(std::vector<Value> inputs) override {
    return execution_.run(startWith(std::move(inputs)), heldBytes_);
  }

  std::vector<Value> preview(std::vector<Value> inputs) override {
    const std::size_t end = captured_.position + owner_.jump - 1;
    try {
      RunState state = startWith(std::move(inputs));
      graph::runUnrecorded([&] { execution_.planner_.segmentAt(execution_.request_, state)->preview(state); });
      return state.position == end ? Walk(execution_.model_, schedule_, state).returned() : std::vector<Value>();
    } catch (const CancelledError&) {
      throw;
    } catch (const Error&) {
      return {};
    }
  }

  void hold(std::int64_t bytes) override { execution_.planner_.requireRoomFor(heldBytes_ += bytes); }

 private:
  [[nodiscard]] RunState startWith(std::vector<Value> inputs) const {
    RunState state = captured_;
    for (std::size_t k = 0; const ValueId id : owner_.node->regions[0].inputs) {
      Value& input = inputs[k++];
      if (!schedule_.isLive(id, state.position)) continue;
      if (input.isTensor() && !input.isConstant) input = {.device = input.on(execution_.model_.device)};
      state.values.push_back(RunState::Live::of(id, input));
    }
    std::ranges::sort(state.values, {}, &RunState::Live::id);
    return state;
  }

  Execution& execution_;
  const Schedule& schedule_;
  const Instruction& owner_;
  RunState captured_;
  std::int64_t heldBytes_;
};

std::vector<Value> Execution::run(RunState state, std::int64_t outerBytes) {
  const Schedule& schedule = request_.schedule;
  SetAside aside(model_.program, outerBytes);
  for (;;) {
    backend::throwIfCancelled();
    const Block& block = request_.blockAt(state.position);
    if (request_.blocks.size() > 1) aside.enter(block, state);
    if (state.position < schedule.end()) {
      const Instruction& next = schedule.instructions[state.position];
      if (next.kind == Instruction::Kind::Return) {
        planner_.requireRoomFor(aside.bytesWith(state));
        return Walk(model_, schedule, state).returned();
      }
      if (state.mustStep(next)) {
        step(state, aside);
        continue;
      }
      state.readOnHost(next);
    }
    if (isEager_) {
      Walk walk(model_, schedule, std::exchange(state, {}));
      walk.throughSegment(block);
      if (walk.isFinishedIn(block)) return walk.outputs();
      state = walk.state();
      continue;
    }
    const std::shared_ptr<const Segment> segment = planner_.segmentAt(request_, state);
    if (segment->isLast()) return finish(segment->plan(), state, aside.bytesWith(state));
    segment->advance(state, aside.bytesWith(state));
  }
}

void Execution::step(RunState& state, const SetAside& aside) {
  const Instruction& instruction = request_.schedule.instructions[state.position];
  std::optional<RegionBody> body;
  if (instruction.hasBody()) body.emplace(*this, state, aside.bytesWith({}));
  Walk walk(model_, request_.schedule, std::exchange(state, {}));
  walk.step(body ? &*body : nullptr);
  state = walk.state();
  backend::withLabel(instruction.node->label.get(), [&] { planner_.requireRoomFor(aside.bytesWith(state)); });
}

/// The plan's results are the outputs that are tensors. It writes them into the caller's where it can.
std::vector<Value> Execution::finish(const graph::Plan& plan, const RunState& state, std::int64_t heldBytes) const {
  const Schedule& schedule = request_.schedule;
  std::vector<Value> outputs(schedule.outputs.size());
  std::vector<Tensor> results(plan.results().size());
  const auto forEachOutput = [&](const auto& onTensor) {
    for (std::size_t k = 0, result = 0; k < outputs.size(); ++k) {
      const RunState::Live* const live = state.find(schedule.outputs[k]);
      if (live != nullptr && !live->tensor.defined()) {
        outputs[k].sequence = live->sequence;
      } else {
        onTensor(k, result++);
      }
    }
  };
  if (!into_.empty()) {
    forEachOutput([&](std::size_t k, std::size_t result) {
      const auto given = into_.find(model_.program.summary.outputs[schedule.outputPositions[k]].name);
      if (given == into_.end()) return;
      requireFits(given->first, given->second, plan.results()[result]);
      if (given->second.device() == model_.device) results[result] = given->second;
    });
  }
  if (!results.empty()) plan.run(state.computed(), results, heldBytes);
  forEachOutput([&](std::size_t k, std::size_t result) { outputs[k].device = std::move(results[result]); });
  return outputs;
}

}  // namespace tenon::onnx
