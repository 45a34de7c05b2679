#include "graph/step_edits.hpp"

#include <algorithm>
#include <utility>

#include <tenon/error.hpp>

#include "core/dry_run.hpp"

namespace tenon::graph {

std::optional<std::size_t> StepEditor::makerOf(const Tensor& view) {
  if (bufferOf(view).role != Buffer::Role::Temporary) return std::nullopt;
  const auto writes = [&](std::size_t index) {
    const auto writesView = [&](const auto& use) { return use.writes && use.tensor->sharesStorage(view); };
    return (*this)[index].call && std::ranges::any_of((*this)[index].uses(), writesView);
  };
  const IndexLists::List& users = usersOf(view);
  if (std::ranges::count_if(users, writes) != 1) return std::nullopt;
  const auto maker = std::ranges::find_if(users, [&](std::size_t index) { return (*this)[index].call != nullptr; });
  const Step& step = (*this)[*maker];
  const auto usesView = [&](const auto& use) { return use.tensor->sharesStorage(view); };
  const bool makesAll = writes(*maker) && step.out().sharesStorage(view) && fillsStorage(step.out()) &&
                        std::ranges::count_if(step.uses(), usesView) == 1;
  return makesAll ? std::optional(*maker) : std::nullopt;
}

std::span<const std::size_t> StepEditor::readersOf(std::size_t index) {
  const Tensor& result = (*this)[index].out();
  if (makerOf(result) != index) return {};
  const IndexLists::List& users = usersOf(result);
  return {std::ranges::upper_bound(users, index), users.end()};
}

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

bool StepEditor::mayStandFor(Step& step, std::size_t index, std::span<const std::size_t> others) {
  const auto clashes = [&](const auto& use) { return !use.writes && use.tensor->sharesStorage(step.out()); };
  const auto stays = [&](std::size_t other) { return mayMove((*this)[other], other, index); };
  return step.call && std::ranges::none_of(step.uses(), clashes) && std::ranges::all_of(others, stays) && isTaken(step);
}

Tensor StepEditor::addTemporary(const Shape& shape, DType dtype) {
  const std::size_t index = recording_.addBuffer(Buffer::Role::Temporary, Tensor(shape, dtype, recording_.device));
  const Tensor view = recording_.buffers()[index].placeholder.view(shape);
  recording_.bufferOf(view).isWritten = true;
  users_.append();
  return view;
}

void StepEditor::relocate(const Tensor& view, const Tensor& place) {
  for (const std::size_t index : usersOf(view)) {
    Step& step = (*this)[index];
    if (!step.call) continue;
    step.call->replaceTensors([&](const Tensor& x) {
      return x.sharesStorage(view)
                 ? place.withLayout({x.shape(), x.strides(), x.layout().offset + place.layout().offset})
                 : x;
    });
    put(index, std::exchange(step, {}));
  }
}

void StepEditor::finish() {
  std::erase_if(recording_.steps, [](const Step& step) { return !step.call; });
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
