#pragma once

#include <memory>
#include <optional>
#include <span>

#include <tenon/backend/dispatch.hpp>

#include "graph/recording.hpp"

// For the passes that put one step in the place of several.
namespace tenon::graph {

/// The call is null if the backend has no kernel.
template <class Slot, class... Arguments>
[[nodiscard]] Step makeStep(Tensor& out, Arguments&&... arguments) {
  auto* const kernel = registry::at<typename Slot::Signature>(backend::kernelsFor<Slot>(out.device(), out.dtype()),
                                                              backend::backendId(out.device()), out.dtype());
  if (kernel == nullptr) return {};
  return {Slot::name, out.dtype(),
          std::make_unique<detail::SavedCallOf<typename Slot::Signature>>(kernel, out, arguments...)};
}

/// The operands of an element-wise step. There are none unless it is of that op.
template <class Op>
[[nodiscard]] std::span<const Operand> operandsOf(const Step& step) {
  const auto* const arguments = step.call ? step.argumentsOf<Op>() : nullptr;
  if (arguments == nullptr) return {};
  return std::get<1>(*arguments).operands;
}

/// The source of a step that is a copy.
[[nodiscard]] inline const Tensor& sourceOf(const Step& copy) { return *copy.uses().begin()[1].tensor; }

/// The steps of a recording, with the users of each buffer. A step that has gone keeps its place, with a null call.
class StepEditor {
 public:
  explicit StepEditor(Recording& recording) : recording_(recording), users_(recording.users()) {}

  [[nodiscard]] Step& operator[](std::size_t index) const { return recording_.steps[index]; }
  [[nodiscard]] const Buffer& bufferOf(const Tensor& view) const { return recording_.bufferOf(view); }
  [[nodiscard]] const IndexLists::List& usersOf(const Tensor& view) { return users_[Recording::indexOf(view)]; }

  /// The step that writes all of a temporary, if no other writes to it.
  [[nodiscard]] std::optional<std::size_t> makerOf(const Tensor& view);

  /// The steps that read the result of that one, which is all of a temporary that no other writes to. Otherwise none.
  [[nodiscard]] std::span<const std::size_t> readersOf(std::size_t index);

  /// Whether no step between the two places writes to what `step` uses.
  [[nodiscard]] bool mayMove(const Step& step, std::size_t from, std::size_t to);

  /// Whether the step's kernel takes it.
  [[nodiscard]] bool isTaken(Step& step) const;

  /// Whether a new step can stand at `index` for those others: it has a kernel that takes it, its result overlaps
  /// nothing that it reads, and what those use stays as it is until then.
  [[nodiscard]] bool mayStandFor(Step& step, std::size_t index, std::span<const std::size_t> others);

  void put(std::size_t index, Step step);

  /// A row-major view of a new temporary.
  [[nodiscard]] Tensor addTemporary(const Shape& shape, DType dtype);

  /// Has the steps that use the buffer of `view` find its elements from the start of `place` on.
  void relocate(const Tensor& view, const Tensor& place);

  /// Closes the gaps that steps have left. The editor is of no use afterwards.
  void finish();

 private:
  Recording& recording_;
  IndexLists users_;
};

}  // namespace tenon::graph
