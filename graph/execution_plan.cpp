#include "graph/execution_plan.hpp"

#include <algorithm>

#include <tenon/exact.hpp>

#include "core/storage.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

void fuseLayers(Recording& recording, std::initializer_list<void (*)(Recording&, StepEditor&)> passes) {
  StepEditor editor(recording);
  for (const auto pass : passes) pass(recording, editor);
  editor.finish();
  dropDeadSteps(recording);
}

Recording optimized(Recording recording, const PlanOptions& options) {
  dropDeadSteps(recording);
  const bool fusesLayers = options.fusesLayers && !isExact();  // A fused layer rounds otherwise than its ops.
  if (fusesLayers) fuseLayers(recording, {shareRepeatedHeads, fuseAttention, fuseRotaryEmbeddings});
  if (options.foldsEpilogues) foldEpilogues(recording);
  if (fusesLayers) fuseLayers(recording, {fuseConvolutions, fuseAppends, fuseProjections});
  if (options.fusesElementwise) fuseElementwise(recording);
  recording.dropUnusedBuffers();
  return recording;
}

/// A graph has fixed addresses, so the inputs and the results may have to be copied. That has to cost less than the
/// launches that it saves, each of which takes as long as copying a few megabytes.
bool gainsFromGraph(const Recording& recording, bool writesInputsInPlace) {
  constexpr std::int64_t kBytesALaunch = std::int64_t{4} << 20;
  std::int64_t cost = kBytesALaunch;
  for (const std::vector<Tensor>* side : {&recording.inputs, &recording.results}) {
    for (const Tensor& x : *side) {
      const Buffer& buffer = recording.bufferOf(x);
      const bool staysInPlace = writesInputsInPlace && side == &recording.inputs && buffer.isWritten;
      if (buffer.isUsed && !staysInPlace) cost += std::max(kBytesALaunch, bytesOfStorage(x));
    }
  }
  return Plan::capturesOn(recording.device) && cost < std::ssize(recording.steps) * kBytesALaunch;
}

}  // namespace

ExecutionPlan::ExecutionPlan(Recording recorded, const PlanOptions& options)
    : recording(optimized(std::move(recorded), options)),
      writesInputsInPlace(options.writesInputsInPlace),
      usesGraph(gainsFromGraph(recording, writesInputsInPlace)),
      branches(splitIntoBranches(recording, usesGraph ? Branches::kMaxCount : 1)),
      memory(planMemory(recording, branches)) {}

bool ExecutionPlan::suits(std::span<const Tensor> inputs) const {
  return (usesGraph || std::ranges::none_of(inputs, isCostlyToAlign)) && recording.mayReplayOn(inputs);
}

void ExecutionPlan::run(Arenas& arenas, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                        std::int64_t heldBytes) {
  Arenas::Lease arena(arenas, recording.device, heldBytes);
  replayIn(arena).run(arena, inputs, outputs);
}

Replay& ExecutionPlan::replayIn(const Arenas::Lease& arena) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [identity, replay] : replays_) {
    if (identity == arena.identity()) return *replay;
  }
  return *replays_.emplace_back(arena.identity(), std::make_unique<Replay>(*this, replays_.empty())).second;
}

std::int64_t ExecutionPlan::bytes() const {
  constexpr std::int64_t kBytesAStep = 2560;
  constexpr std::int64_t kBytesABuffer = 1024;
  std::int64_t total = std::ssize(recording.steps) * kBytesAStep + std::ssize(recording.buffers()) * kBytesABuffer;
  for (const auto& use : recording.captured()) {
    if (detail::isSoleView(*use.tensor)) total += bytesOfStorage(*use.tensor);  // A constant of its own.
  }
  return total;
}

}  // namespace tenon::graph
