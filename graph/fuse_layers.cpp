#include <algorithm>
#include <vector>

#include <tenon/kernels/elementwise/arithmetic.hpp>
#include <tenon/kernels/fused_layers.hpp>
#include <tenon/kernels/normalize.hpp>
#include <tenon/kernels/packed.hpp>

#include "graph/passes.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

/// Steps of which each alone reads all that the one before has written.
class Chain {
 public:
  Chain(Recording& recording, StepEditor& editor, std::size_t first)
      : recording_(recording), editor_(editor), indices_{first} {}

  [[nodiscard]] const Step& last() const { return recording_.steps[indices_.back()]; }

  /// Takes in the step that reads the last one's result, and gives it. Null if there is no single such step.
  const Step* extend() {
    const Tensor& result = last().out();
    const IndexLists::List& users = editor_.usersOf(result);
    if (recording_.bufferOf(result).role != Buffer::Role::Temporary || !fillsStorage(result)) return nullptr;
    if (users.size() != 2 || users.front() != indices_.back() || !recording_.steps[users.back()].call) return nullptr;
    indices_.push_back(users.back());
    const auto hasDType = [&](const auto& use) { return use.tensor->dtype() == result.dtype(); };
    const auto isResult = [&](const auto& use) { return use.tensor->sharesStorage(result); };
    between_ = &result;
    return std::ranges::all_of(last().uses(), hasDType) && std::ranges::count_if(last().uses(), isResult) == 1
               ? &last()
               : nullptr;
  }

  /// Whether an operand of the last step is the result of the one before, with its values in the order of memory.
  [[nodiscard]] bool passesOn(const Tensor& operand) const {
    return operand.sharesStorage(*between_) && operand.isContiguous() && fillsStorage(operand);
  }

  /// Puts `fused` in the place of the last step, and drops the others, if that is allowed and its kernel takes it.
  void replaceBy(Step fused) {
    const auto clashes = [&](const auto& use) { return !use.writes && use.tensor->sharesStorage(fused.out()); };
    const auto mayMove = [&](std::size_t index) {
      return editor_.mayMove(recording_.steps[index], index, indices_.back());
    };
    if (!fused.call || std::ranges::any_of(fused.uses(), clashes) || !std::ranges::all_of(indices_, mayMove) ||
        !editor_.isTaken(fused)) {
      return;
    }
    fused.label = recording_.steps[indices_.front()].label;
    for (const std::size_t index : indices_) recording_.steps[index].call.reset();
    editor_.put(indices_.back(), std::move(fused));
  }

 private:
  Recording& recording_;
  StepEditor& editor_;
  std::vector<std::size_t> indices_;
  const Tensor* between_ = nullptr;
};

void fuseConvolutions(Chain chain) {
  const auto& [wide, x, panels, pointwise, one, first] = *chain.last().argumentsOf<kernels::PackedConv>();
  if (pointwise.kernel.product() != 1 || pointwise.stride.product() != 1 || first.residual ||
      wide.size() / wide.size(1) != x.size() / x.size(1)) {
    return;
  }
  if (chain.extend() == nullptr || chain.last().argumentsOf<kernels::Conv>() == nullptr) return;
  auto [out, input, weight, windows, groups, second] = *chain.last().argumentsOf<kernels::Conv>();
  const bool readsWide =
      input.sharesStorage(wide) && input.shape() == wide.shape() && input.strides() == wide.strides();
  if (readsWide && groups == wide.size(1) && groups == out.size(1) && !second.residual)
    chain.replaceBy(makeStep<kernels::PointwiseDepthwise>(out, x, panels, first, weight, windows, second));
}

}  // namespace

void fuseLayers(Recording& recording) {
  const auto id = backend::backendId(recording.device);
  if (registry::find<kernels::PointwiseDepthwise>(id, DType::Float32) == nullptr) return;
  StepEditor editor(recording);
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    if (recording.steps[i].argumentsOf<kernels::PackedConv>() != nullptr) fuseConvolutions({recording, editor, i});
  }
  std::erase_if(recording.steps, [](const Step& step) { return !step.call; });
}

}  // namespace tenon::graph
