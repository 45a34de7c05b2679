#include "graph/step_edits.hpp"

#include <algorithm>

#include <tenon/error.hpp>

#include "core/dry_run.hpp"

namespace tenon::graph {

bool StepEditor::mayMove(const Step& step, std::size_t from, std::size_t to) {
  for (const auto& use : step.uses()) {
    const IndexLists::List& users = usersOf(*use.tensor);
    const auto overwrites = [&](const auto& other) { return other.writes && other.tensor->sharesStorage(*use.tensor); };
    for (auto user = std::ranges::upper_bound(users, from); user != users.end() && *user < to; ++user) {
      if (recording_.steps[*user].call && std::ranges::any_of(recording_.steps[*user].uses(), overwrites)) return false;
    }
  }
  return true;
}

/// A kernel that has no dry run is run on zeros, into memory of its own.
bool StepEditor::isTaken(Step& step) const try {
  if (detail::supportsDryRun(*step.call)) return recording_.dryRun(step);
  const auto trial = step.call->clone();
  trial->replaceTensors([&](const Tensor& view) {
    const Buffer& buffer = recording_.bufferOf(view);
    if (buffer.role == Buffer::Role::Captured && !view.sharesStorage(step.out()))
      return buffer.captured.withLayout(view.layout());
    Tensor zeros = storageLike(view);
    zeros.fill(0);
    return zeros.withLayout(view.layout());
  });
  backend::Context context(recording_.device, trial->uses);
  return trial->run(context);
} catch (const OutOfMemoryError&) {
  return false;
}

void StepEditor::put(std::size_t index, Step step) {
  for (const auto& use : step.uses()) {
    IndexLists::List& list = users_[Recording::indexOf(*use.tensor)];
    if (const auto place = std::ranges::lower_bound(list, index); place == list.end() || *place != index)
      list.insert(place, index);
  }
  recording_.steps[index] = std::move(step);
}

}  // namespace tenon::graph
