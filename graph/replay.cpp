#include "graph/replay.hpp"

#include <algorithm>
#include <utility>

#include <tenon/backend/run_scope.hpp>
#include <tenon/error.hpp>

#include "core/checks.hpp"
#include "core/eviction.hpp"
#include "core/scratch.hpp"
#include "core/storage.hpp"
#include "core/watch.hpp"
#include "graph/execution_plan.hpp"

namespace tenon::graph {
namespace {

using Role = Buffer::Role;

/// Kernels that want more allocate it at every call.
constexpr std::int64_t kMaxScratchBytes = std::int64_t{1} << 30;

/// The elements of `x`, each once.
Tensor withoutRepeats(const Tensor& x) {
  if (!x.layout().overlapsItself()) return x;
  const auto [first, last] = x.layout().span();
  return x.withLayout({{last - first + 1}, {1}, first});
}

std::int64_t offsetInBytes(const Tensor& x) { return x.layout().offset * itemSize(x.dtype()); }

}  // namespace

Replay::Replay(const ExecutionPlan& plan, bool isFirst) : plan_(plan), mayCapture_(plan.usesGraph) {
  const Recording& recording = plan.recording;
  for (const Buffer& buffer : recording.buffers()) {
    if (!isFirst) ownStorages_.push_back(storageLike(buffer.placeholder));
    storages_.push_back(&(isFirst ? buffer.placeholder : ownStorages_.back()).impl());
    if (!isFirst) storages_.back()->storage().packedLayouts = buffer.placeholder.impl().storage().packedLayouts;
  }
  const auto own = [&](const Tensor& view) {
    return isFirst ? view : ownStorages_[Recording::indexOf(view)].withLayout(view.layout());
  };
  for (std::size_t i = 0; const Step& step : recording.steps) {
    if (!isFirst) ownCalls_.emplace_back(step.call->clone())->replaceTensors(own);
    calls_.push_back(isFirst ? step.call.get() : ownCalls_.back().get());
    std::int64_t& wanted = scratchWanted_[plan.branches.branch[i++]];
    if (step.workspaceBytes <= kMaxScratchBytes) wanted = std::max(wanted, step.workspaceBytes);
  }
  std::size_t position = 0;
  for (const std::vector<Tensor>* side : {&recording.inputs, &recording.results}) {
    for (const Tensor& placeholder : *side) {
      const Buffer& buffer = recording.bufferOf(placeholder);
      if (buffer.isUsed) bindings_.push_back({position, own(placeholder), buffer.isWritten});
      ++position;
    }
  }
}

void Replay::run(Arenas::Lease& arena, std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  const Recording& recording = plan_.recording;
  const bool areOutputsFresh = std::ranges::none_of(outputs, &Tensor::defined);
  std::int64_t freshBytes = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].defined()) continue;
    outputs[i] = storageLike(recording.results[i]).withLayout(recording.results[i].layout());
    freshBytes += bytesOfStorage(outputs[i]);
  }
  const bool asGraph =
      mayCapture_ && isWarm_ && !detail::isWatching() && (!plan_.writesInputsInPlace || earnsGraphInPlace(inputs));
  const Tensor& memory = arena.memory(layOut(asGraph, inputs, outputs, areOutputsFresh), freshBytes);

  uses_ = recording.captured();
  uses_.push_back({&memory, true});
  for (const Binding& binding : bindings_) uses_.push_back({binding.given, binding.isWritten});
  backend::Context context(recording.device, uses_);
  bind(backend::data(memory));
  for (const Binding& binding : bindings_) {
    if (!binding.isDirect && binding.position < inputs.size())
      withoutRepeats(binding.view).copyCast(withoutRepeats(*binding.given));
  }
  std::size_t step = 0;
  for (; step < calls_.size() && recording.steps[step].isDraw; ++step) runInScratch(step);
  if (!asGraph || !launchGraph(context.queue<backend::Queue>())) {
    for (; step < calls_.size(); ++step) {
      backend::throwIfCancelled();
      runInScratch(step);
    }
  }
  isWarm_ = true;
  for (const Binding& binding : bindings_) {
    if (!binding.isDirect && binding.isWritten) withoutRepeats(*binding.given).copyCast(withoutRepeats(binding.view));
  }
}

bool Replay::staysInPlace(const Binding& binding, std::span<const Tensor> inputs) const {
  return plan_.writesInputsInPlace && binding.isWritten && binding.position < inputs.size() &&
         isAligned(inputs[binding.position]);
}

bool Replay::earnsGraphInPlace(std::span<const Tensor> inputs) {
  addresses_.clear();
  for (const Binding& binding : bindings_) {
    if (!staysInPlace(binding, inputs)) continue;
    if (inputs[binding.position].impl().data() == nullptr) return false;
    addresses_.push_back(backend::data(inputs[binding.position]));
  }
  return graphs_.earnsGraphInPlace(addresses_);
}

std::int64_t Replay::layOut(bool asGraph, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                            bool areOutputsFresh) {
  std::array<std::int64_t, Branches::kMaxCount + 1> offsets{plan_.memory.bytes};
  for (std::size_t branch = 0; branch < Branches::kMaxCount; ++branch)
    offsets[branch + 1] = offsets[branch] + alignedBytes(scratchWanted_[branch]);
  if (std::exchange(scratchOffsets_, offsets) != offsets) graphs_.clear();

  const bool isInPlace = asGraph && plan_.writesInputsInPlace;
  if (!isInPlace) addresses_.clear();
  for (Binding& binding : bindings_) {
    const bool isInput = binding.position < inputs.size();
    binding.given = isInput ? &inputs[binding.position] : &outputs[binding.position - inputs.size()];
    if (isInPlace) {
      binding.isDirect = staysInPlace(binding, inputs);
      continue;
    }
    binding.isDirect =
        isAligned(*binding.given) && (isInput || areOutputsFresh || mayWriteDirectly(binding, inputs, outputs));
    if (asGraph && !areOutputsFresh && binding.isDirect && binding.given->impl().data() != nullptr)
      addresses_.push_back(backend::data(*binding.given));
  }
  if (asGraph && !isInPlace && (addresses_.size() < bindings_.size() || !graphs_.earnsGraph(addresses_))) {
    addresses_.clear();
    for (Binding& binding : bindings_) binding.isDirect = false;
  }

  std::int64_t end = offsets.back();
  for (Binding& binding : bindings_) {
    if (!binding.isDirect) binding.offset = std::exchange(end, end + alignedBytes(bytesOfStorage(binding.view)));
  }
  return end;
}

bool Replay::mayWriteDirectly(const Binding& result, std::span<const Tensor> inputs,
                              std::span<const Tensor> outputs) const {
  const Tensor& output = *result.given;
  const auto overlaps = [&](const Tensor& other) { return &other != &output && mayOverlap(output, other); };
  return sameStrides(output.layout(), result.view.layout()) && std::ranges::none_of(outputs, overlaps) &&
         std::ranges::none_of(inputs, [&](const Tensor& input) { return mayOverlap(output, input); }) &&
         std::ranges::none_of(plan_.recording.captured(),
                              [&](const auto& use) { return mayOverlap(output, *use.tensor); });
}

void Replay::bind(std::byte* arena) {
  if (std::exchange(arena_, arena) != arena) {
    graphs_.clear();
    for (std::size_t i = 0; const Buffer& buffer : plan_.recording.buffers()) {
      storages_[i]->storage().bind(buffer.role == Role::Captured ? buffer.captured.impl().data()
                                                                 : arena + plan_.memory.offsets[i]);
      ++i;
    }
  }
  for (const Binding& binding : bindings_) {
    binding.view.impl().storage().bind(binding.isDirect ? backend::data(*binding.given) - offsetInBytes(binding.view)
                                                        : arena + binding.offset);
  }
}

void Replay::runInScratch(std::size_t index) {
  const std::size_t branch = plan_.branches.branch[index];
  const detail::ScratchScope scratch(plan_.recording.device,
                                     {arena_ + scratchOffsets_[branch], arena_ + scratchOffsets_[branch + 1]});
  runStep(plan_.recording.steps[index], *calls_[index], {});
  if (scratch.wanted() <= scratchOffsets_[branch + 1] - scratchOffsets_[branch]) return;
  hasOutgrownScratch_ = true;
  if (scratch.wanted() <= kMaxScratchBytes) scratchWanted_[branch] = std::max(scratchWanted_[branch], scratch.wanted());
}

bool Replay::launchGraph(backend::Queue& queue) {
  std::unique_ptr<backend::Graph>& graph = graphs_[addresses_];
  if (graph && graph->launch(queue)) return true;
  hasOutgrownScratch_ = false;
  try {
    const detail::EvictionPause pause;
    graph = queue.capture(plan_.branches.after, [&](std::size_t step) {
      if (!plan_.recording.steps[step].isDraw) runInScratch(step);
    });
  } catch (const OutOfMemoryError&) {  // The next call may have the memory.
    graph.reset();
    return false;
  } catch (const Error&) {  // A kernel waited for the device, say. None has run, and they can still run one by one.
    graph.reset();
  }
  if (hasOutgrownScratch_) graph.reset();  // It would go on using the memory that a kernel took from the allocator.
  mayCapture_ = graph && graph->launch(queue);
  return mayCapture_;
}

}  // namespace tenon::graph
