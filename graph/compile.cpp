#include <optional>

#include <tenon/exact.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "graph/execution_plan.hpp"

namespace tenon {
namespace {

using graph::ExecutionPlan;
using graph::kCompile;

void requireOutputs(std::span<const Tensor> outputs, std::span<const Tensor> results) {
  if (outputs.size() != results.size())
    fail<ValueError>(kCompile, "there are {} results but {} outputs", results.size(), outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = results[i];
    fmt::basic_memory_buffer<char, 32> label;  // A replay allocates nothing.
    fmt::format_to(fmt::appender(label), "result {}", i);
    requireOut(kCompile, outputs[i], result.shape(), result.dtype(), result.device(), {label.data(), label.size()});
  }
}

/// It is on the stack for all but the longest lists of inputs.
using InputsKey = fmt::basic_memory_buffer<std::int64_t, 256>;

void describe(std::span<const Tensor> inputs, InputsKey& key) {
  key.push_back(isExact() ? 1 : 0);
  for (const Tensor& x : inputs) {
    key.push_back(reinterpret_cast<std::int64_t>(&detail::stateOf(x.device())));
    key.push_back(static_cast<std::int64_t>(x.dtype()));
    key.push_back(x.rank());
    for (int axis = 0; axis < x.rank(); ++axis) {
      key.push_back(x.shape()[axis]);
      key.push_back(x.shape()[axis] > 1 ? x.strides()[axis] : 0);
    }
  }
}

}  // namespace

class CompiledFunction::Recordings {
 public:
  // They hold little, and the function would run again for one that had gone. The arenas' memory does yield.
  Recordings(Function function, std::size_t capacity)
      : function_(std::move(function)), plans_({.maxEntries = capacity, .yields = false}) {}

  /// Calls `replay(plan)` or, if the function's own ops have to run, gives their results.
  template <class Replay>
  std::optional<std::vector<Tensor>> call(std::span<const Tensor> inputs, const Replay& replay) {
    if (graph::mustRunEagerly()) return graph::runEagerly(function_, inputs);
    InputsKey buffer;
    describe(inputs, buffer);
    const std::span key(buffer.data(), buffer.size());
    if (const auto known = plans_.find(key)) {
      if (!known->suits(inputs)) return graph::runEagerly(function_, inputs);
      replay(*known);
      return std::nullopt;
    }
    graph::FirstCall first = graph::record(function_, inputs, graph::Effects::Any);
    const auto fresh = std::make_shared<ExecutionPlan>(std::move(first.recording), graph::PlanOptions());
    if (!first.results) replay(*fresh);
    plans_.insert(fresh->recording.device, key, {fresh, 0});
    return std::move(first.results);
  }

  graph::Arenas arenas;

 private:
  Function function_;
  backend::Cache<ExecutionPlan> plans_;
};

CompiledFunction::CompiledFunction(Function function, const CompileOptions& options) {
  if (!function) fail<ValueError>(kCompile, "the function is empty");
  if (options.capacity == 0) fail<ValueError>(kCompile, "the capacity is 0; it must be 1 or more");
  recordings_ = std::make_shared<Recordings>(std::move(function), options.capacity);
}

std::vector<Tensor> CompiledFunction::operator()(std::span<const Tensor> inputs) const {
  std::vector<Tensor> results;
  auto eager = recordings_->call(inputs, [&](ExecutionPlan& plan) {
    results.resize(plan.recording.results.size());
    plan.run(recordings_->arenas, inputs, results);
  });
  return std::move(eager ? *eager : results);
}

void CompiledFunction::into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const auto eager = recordings_->call(inputs, [&](ExecutionPlan& plan) {
    requireOutputs(outputs, plan.recording.results);
    // Each is defined, so none is assigned to.
    plan.run(recordings_->arenas, inputs, {const_cast<Tensor*>(outputs.data()), outputs.size()});
  });
  if (!eager) return;
  requireOutputs(outputs, *eager);
  for (std::size_t i = 0; i < outputs.size(); ++i) Tensor(outputs[i]).copyCast((*eager)[i]);
}

}  // namespace tenon
