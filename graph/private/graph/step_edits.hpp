#pragma once

#include <memory>

#include "graph/recording.hpp"

// For the passes that put one step in the place of several.
namespace tenon::graph {

/// The call is null if the backend has no kernel.
template <class Slot, class... Arguments>
[[nodiscard]] Step makeStep(Tensor& out, const Arguments&... arguments) {
  auto* const kernel = registry::find<Slot>(backend::backendId(out.device()), out.dtype());
  if (kernel == nullptr) return {};
  return {Slot::name, out.dtype(),
          std::make_unique<detail::SavedCallOf<typename Slot::Signature>>(kernel, out, arguments...)};
}

/// The steps of a recording, with the users of each buffer. A step that has gone keeps its place, with a null call.
class StepEditor {
 public:
  explicit StepEditor(Recording& recording) : recording_(recording), users_(recording.users()) {}

  [[nodiscard]] const IndexLists::List& usersOf(const Tensor& view) { return users_[Recording::indexOf(view)]; }

  /// Whether no step between the two places writes to what `step` uses.
  [[nodiscard]] bool mayMove(const Step& step, std::size_t from, std::size_t to);

  /// Whether the step's kernel takes it.
  [[nodiscard]] bool isTaken(Step& step) const;

  void put(std::size_t index, Step step);

 private:
  Recording& recording_;
  IndexLists users_;
};

}  // namespace tenon::graph
