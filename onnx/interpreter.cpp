#include "onnx/interpreter.hpp"

#include <algorithm>
#include <optional>

#include "onnx/step_call.hpp"

namespace tenon::onnx {
namespace {

using Level = Value::Level;

/// The steps that a plan runs on the device, with what they read on the host the first time.
struct Trace {
  struct Entry {
    const Step* step;  ///< Null to pass `from` on as `to`, out of a branch.
    mutable Memory memory{};
    Slot from = kNoSlot;
    Slot to = kNoSlot;
    std::vector<Slot> lastUses{};
  };

  Device device;
  std::vector<Value> known{};  ///< For each slot. Of those that are not known, it holds nothing.
  std::vector<Entry> entries{};
  std::vector<Slot> inputs{};
  std::vector<Slot> results{};  ///< What the outputs, and the steps that are left, need of it.

  void noteLastUses() {
    std::set<Slot> needed(results.begin(), results.end());
    needed.insert(kNoSlot);
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
      for (const Slot slot : entry->step != nullptr ? entry->step->inputs : std::vector{entry->from}) {
        if (needed.insert(slot).second) entry->lastUses.push_back(slot);
      }
    }
  }

  std::vector<Tensor> operator()(std::span<const Tensor> given) const {
    std::vector<Value> values = known;
    for (std::size_t i = 0; i < inputs.size(); ++i) values[inputs[i]] = {Level::Computed, {}, given[i]};
    for (const Entry& entry : entries) {
      if (entry.step == nullptr) {
        values[entry.to] = values[entry.from];
      } else {
        const Outputs outputs = StepCall(*entry.step, values, device, false, entry.memory).run();
        for (std::size_t k = 0; k < outputs.size(); ++k) {
          if (const Slot slot = entry.step->outputs[k]; slot != kNoSlot)
            values[slot] = {Level::Computed, {}, outputs[k]};
        }
      }
      for (const Slot slot : entry.lastUses) values[slot] = {};
    }
    std::vector<Tensor> tensors;
    for (const Slot slot : results)
      tensors.push_back((values[slot].known ? values[slot].known->on(device) : values[slot].tensor).contiguous());
    return tensors;
  }
};

}  // namespace

class Plan {
 public:
  const Program& program;
  Trace trace;
  std::vector<bool> isCovered;  ///< For each step.
  bool coversAll = true;
  std::optional<CompiledFunction> compiled{};
};

namespace {

class Interpreter {
 public:
  /// It adds to `draft`, or passes over the steps that `done` covers. One of the two is null.
  Interpreter(std::vector<Value> values, Plan* draft, const Plan* done)
      : values_(std::move(values)),
        draft_(draft),
        plan_(draft != nullptr ? *draft : *done),
        device_(plan_.trace.device) {}

  std::vector<Tensor> run() {
    const Graph& graph = plan_.program.graph;
    run(graph, true);
    std::vector<Tensor> outputs;
    for (const Slot slot : graph.outputs) {
      const Value& value = values_[slot];
      needFromTrace(slot);
      outputs.push_back(value.known ? value.known->on(device_) : value.tensor);
    }
    values_.clear();
    for (Tensor& output : outputs) {
      if (!output.isSoleView() || !output.isContiguous() || output.capacity() != output.size()) output = output.clone();
    }
    return outputs;
  }

  InputSet steering;

 private:
  /// `isSteady` is false within a branch that computed data chose.
  void run(const Graph& graph, bool isSteady) {
    for (const Step& step : graph.steps) {
      if (draft_ == nullptr && plan_.isCovered[step.index]) continue;
      step.kernel ? runKernel(step, isSteady) : runBranch(step, isSteady);
      for (const Slot slot : step.lastUses) values_[slot] = {};
    }
  }

  void runBranch(const Step& step, bool isSteady) {
    const Value& condition = values_[step.inputs[0]];
    if (condition.like().size() != 1)
      fail<ShapeError>("{}: the condition is {}, not one value", step.label, condition.like().shape());
    const Graph& branch = step.branches[condition.like().item<bool>() ? 0 : 1];
    isSteady = isSteady && condition.known;
    if (!condition.known) noteSteering(condition);
    if (!isSteady) leaveUncovered(step);
    const Level least = std::min(condition.level, Level::Planned);
    run(branch, isSteady);
    for (std::size_t k = 0; k < step.outputs.size(); ++k) {
      const Slot from = branch.outputs[k];
      const Slot to = step.outputs[k];
      // What the plan covers is set already, or not needed.
      if (to == kNoSlot || (draft_ == nullptr && isSteady && values_[from].level != Level::Unsteady)) continue;
      Value value = values_[from];
      value.level = std::max(value.level, least);
      if (!isSteady) value = {Level::Unsteady, {}, value.known ? value.known->on(device_) : value.tensor, {}, true};
      if (draft_ != nullptr && value.level == Level::Computed) draft_->trace.entries.push_back({nullptr, {}, from, to});
      set(to, std::move(value), isSteady);
    }
  }

  void runKernel(const Step& step, bool isSteady) {
    Value result;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] == kNoSlot) continue;
      const Value& input = values_[step.inputs[i]];
      const bool isShapeAlone = i >= step.valueInputs && input.level == Level::Computed;
      result.level = std::max(result.level, isShapeAlone ? Level::Planned : input.level);
      if (isShapeAlone) continue;
      result.hasLargeSource |= i >= step.valueInputs && !input.known;
      result.sources |= input.sources;
      result.hasLargeSource |= input.hasLargeSource;
    }
    if (result.level <= Level::Planned) {
      if (draft_ != nullptr && isSteady) draft_->isCovered[step.index] = true;
      const auto outputs = fold(step, result.level);
      for (std::size_t k = 0; k < outputs.size(); ++k) set(step.outputs[k], {result.level, outputs[k]}, isSteady);
      return;
    }

    Memory memory;
    StepCall call(step, values_, device_, false, memory);
    const Outputs outputs = call.run();
    for (const Value* value : call.steering) noteSteering(*value);
    if (draft_ == nullptr || !isSteady || !call.steering.empty()) result.level = Level::Unsteady;
    if (result.level == Level::Unsteady) {
      leaveUncovered(step);
    } else {
      draft_->isCovered[step.index] = true;
      draft_->trace.entries.push_back({&step, std::move(memory)});
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      result.tensor = outputs[k];
      set(step.outputs[k], result, isSteady);
    }
  }

  /// Runs it on the host: once for the model, if its inputs are constants.
  std::vector<std::shared_ptr<const Known>> fold(const Step& step, Level level) {
    const auto work = [&] {
      Memory memory;
      std::vector<std::shared_ptr<const Known>> outputs;
      for (const Tensor& output : StepCall(step, values_, "cpu", true, memory).run())
        outputs.push_back(output.defined() ? std::make_shared<Known>(output) : nullptr);
      return outputs;
    };
    if (level != Level::Constant) return work();
    const std::scoped_lock lock(step.kept->mutex);
    if (step.kept->outputs.empty()) step.kept->outputs = work();
    return step.kept->outputs;
  }

  void set(Slot slot, Value value, bool isSteady) {
    if (slot == kNoSlot) return;
    if (draft_ != nullptr && isSteady && value.known) draft_->trace.known[slot] = value;
    values_[slot] = std::move(value);
  }

  void noteSteering(const Value& value) {
    if (!value.hasLargeSource) steering |= value.sources;
  }

  void leaveUncovered(const Step& step) {
    if (draft_ == nullptr) return;
    draft_->coversAll = false;
    for (const Slot slot : step.inputs) needFromTrace(slot);
  }

  void needFromTrace(Slot slot) {
    if (draft_ == nullptr || slot == kNoSlot || values_[slot].level != Level::Computed) return;
    if (std::ranges::count(draft_->trace.results, slot) == 0) draft_->trace.results.push_back(slot);
  }

  std::vector<Value> values_;
  Plan* draft_;
  const Plan& plan_;
  Device device_;
};

/// A copy whose axes lie in the same order, such as channels-last.
Tensor keepingOrder(const Tensor& x, Device device) {
  Axes order = axesBetween(0, x.rank());
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t axis) { return x.strides()[axis]; });
  Axes back = order;
  for (int i = 0; i < order.size(); ++i) back[order[i]] = i;
  return x.permute(order).to(device).permute(back);
}

}  // namespace

const Tensor& Known::on(Device device) const {
  if (device == host.device()) return host;
  const std::scoped_lock lock(mutex_);
  if (!placed_.defined()) {
    placed_ = keepingOrder(host, device);
    placed_.freeze();
  }
  return placed_;
}

Outcome runAndPlan(const Program& program, Device device, const std::vector<Value>& inputs) {
  const auto plan = std::make_shared<Plan>(program, Trace{device}, std::vector<bool>(program.stepCount));
  Trace& trace = plan->trace;
  for (const auto& constant : program.constants) trace.known.push_back({Level::Constant, constant});
  std::vector<Value> values = trace.known;
  for (Slot slot = 0; slot < inputs.size(); ++slot) {
    if (!inputs[slot].isSet()) continue;
    values[slot] = inputs[slot];
    trace.known[slot] = inputs[slot].known ? inputs[slot] : Value();
    if (!inputs[slot].known) trace.inputs.push_back(slot);
  }

  Interpreter interpreter(std::move(values), plan.get(), nullptr);
  std::vector<Tensor> outputs = interpreter.run();
  if (plan->coversAll) trace.results = program.graph.outputs;
  trace.noteLastUses();
  plan->compiled.emplace(std::cref(trace), CompileOptions{1});
  return {std::move(outputs), plan, interpreter.steering};
}

std::vector<Tensor> runByPlan(const Plan& plan, std::span<const Tensor> computedInputs) {
  std::vector<Tensor> results = plan.compiled.value()(computedInputs);
  if (plan.coversAll) return results;
  std::vector<Value> values = plan.trace.known;
  for (std::size_t i = 0; i < results.size(); ++i)
    values[plan.trace.results[i]] = {Level::Computed, {}, std::move(results[i]), {}, true};
  return Interpreter(std::move(values), nullptr, &plan).run();
}

}  // namespace tenon::onnx
