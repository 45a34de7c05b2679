#include <tenon/graph/plan.hpp>

#include "core/checks.hpp"
#include "core/device_state.hpp"
#include "core/recorder.hpp"
#include "core/scratch.hpp"
#include "core/storage.hpp"
#include "core/watchers.hpp"
#include "graph/execution_plan.hpp"

namespace tenon::graph {

ArenaPool::ArenaPool(std::int64_t maxBytes) : arenas_(std::make_shared<Arenas>(maxBytes)) {}

Plan::Plan(ArenaPool pool, const CompiledFunction::Function& function, std::span<const Tensor> inputs,
           const PlanOptions& options)
    : pool_(std::move(pool)),
      plan_(std::make_shared<ExecutionPlan>(record(function, inputs, Effects::None).recording, options)) {}

void Plan::run(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::int64_t heldBytes) const {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = results()[i];
    if (outputs[i].defined()) requireOut("run", outputs[i], result.shape(), result.dtype(), result.device());
  }
  plan_->run(*pool_.arenas_, inputs, outputs, heldBytes);
}

std::span<const Tensor> Plan::results() const { return plan_->recording.results; }
std::int64_t Plan::bytes() const { return plan_->bytes(); }
bool Plan::capturesOn(Device device) { return detail::stateOf(device).backend.traits().captures; }

bool mustRunEagerly() noexcept {
  return detail::Recorder::current() != nullptr || detail::ScratchScope::isOpen() || detail::isOn(detail::kCheck);
}

std::vector<Tensor> runEagerly(const CompiledFunction::Function& function, std::span<const Tensor> inputs) {
  std::vector<Tensor> results = function(inputs);
  for (Tensor& result : results) {
    const detail::Storage& storage = result.impl().storage();
    if (!detail::isSoleView(result) || storage.isOutside() || !fillsStorage(result)) result = result.clone();
  }
  return results;
}

void requireValuesFor(std::string_view op) { detail::refuseWhileRecording(op); }

void runUnrecorded(const std::function<void()>& f) {
  const detail::RecorderScope hidden(nullptr);
  f();
}

}  // namespace tenon::graph
