#include "graph/plan.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/device_state.hpp"

namespace tenon::graph {
namespace {

/// A graph has fixed addresses, so the inputs and the results are copied. That has to cost less than the launches that
/// it saves, each of which takes as long as copying a few megabytes.
bool gainsFromGraph(const Recording& recording) {
  constexpr std::int64_t kBytesALaunch = std::int64_t{4} << 20;
  std::int64_t cost = kBytesALaunch;
  for (const std::vector<Tensor>* side : {&recording.inputs, &recording.results}) {
    for (const Tensor& x : *side) cost += std::max(kBytesALaunch, x.impl().capacity() * itemSize(x.dtype()));
  }
  return detail::stateOf(recording.device).backend.traits().captures &&
         cost < std::ssize(recording.steps) * kBytesALaunch;
}

}  // namespace

bool isAligned(const Tensor& x) {
  const auto base = reinterpret_cast<std::int64_t>(x.impl().storage().data());
  return x.device().isHost() || (base + x.layout().offset * itemSize(x.dtype())) % 32 == 0;
}

Plan::Plan(Recording recorded) : recording(std::move(recorded)) {
  dropDeadSteps(recording);
  for (const Buffer& buffer : recording.buffers()) {
    if (buffer.role == Buffer::Role::Captured) captured.push_back({&buffer.captured, buffer.isWritten});
  }
  for (const auto& use : captured) {
    const auto overlaps = [&](const auto& other) { return &other != &use && mayOverlap(*use.tensor, *other.tensor); };
    capturedOverlap_ = capturedOverlap_ || (use.writes && std::ranges::any_of(captured, overlaps));
  }
  foldEpilogues(recording);
  fuseElementwise(recording);
  usesGraph = gainsFromGraph(recording);
  branches = splitIntoBranches(recording, usesGraph ? Branches::kMost : 1);
  memory = planMemory(recording, branches);
}

bool Plan::suits(std::span<const Tensor> inputs) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    const bool isWritten = recording.bufferOf(recording.inputs[i]).isWritten;
    const auto meetsCaptured = [&](const auto& use) {
      return (isWritten || use.writes) && mayOverlap(input, *use.tensor);
    };
    const auto meetsInput = [&](const Tensor& other) { return &other != &input && mayOverlap(input, other); };
    if (std::ranges::any_of(captured, meetsCaptured)) return false;
    if (!usesGraph && !isAligned(input) && recording.inputs[i].impl().capacity() > 4 * input.size()) return false;
    if (isWritten && (input.impl().storage().isReadOnly() || std::ranges::any_of(inputs, meetsInput))) return false;
  }
  const auto hasBeenFrozen = [](const auto& use) { return use.writes && use.tensor->impl().storage().isReadOnly(); };
  return !capturedOverlap_ && std::ranges::none_of(captured, hasBeenFrozen);
}

}  // namespace tenon::graph
