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

/// If the chain's last step is that op of the scores and of something that broadcasts to them, the latter.
template <class Op>
const Operand* otherOperand(const Chain& chain, bool commutes) {
  const auto* const arguments = chain.last().argumentsOf<Op>();
  if (arguments == nullptr || !chain.last().out().isContiguous()) return nullptr;
  const std::vector<Operand>& operands = std::get<1>(*arguments).operands;
  const auto isScores = [&](const Operand& operand) {
    return operand.isTensor() && chain.passesOn(operand.tensor()) &&
           operand.tensor().size() == chain.last().out().size();
  };
  return isScores(operands[0]) ? &operands[1] : commutes && isScores(operands[1]) ? operands.data() : nullptr;
}

void fuseAttention(Chain chain) {
  const auto& [scores, q, k] = *chain.last().argumentsOf<kernels::Matmul>();
  if (chain.extend() == nullptr) return;

  kernels::ScoreSteps steps;
  const Operand* const divisor = otherOperand<kernels::Divide>(chain, false);
  if (const Operand* scale = divisor != nullptr ? divisor : otherOperand<kernels::Multiply>(chain, true)) {
    steps.divides = divisor != nullptr;
    if (scale->isTensor()) {
      steps.scaleTensor = scale->tensor();
    } else {
      steps.scale = scale->scalar().to<double>();
    }
    if ((scale->isTensor() && scale->tensor().size() != 1) || chain.extend() == nullptr) return;
  }
  if (const Operand* mask = otherOperand<kernels::Add>(chain, true); mask != nullptr && mask->isTensor()) {
    steps.mask = mask->tensor().expand(chain.last().out().shape());
    if (steps.mask->rank() < 2 || steps.mask->size(-1) != k.size(2) || steps.mask->strides()[-1] != 1) return;
    if (chain.extend() == nullptr) return;
  }

  const auto* const softmax = chain.last().argumentsOf<kernels::Softmax>();
  if (softmax == nullptr || !chain.passesOn(std::get<1>(*softmax)) || std::get<1>(*softmax).size(1) != k.size(2))
    return;
  if (chain.extend() == nullptr || chain.last().argumentsOf<kernels::Matmul>() == nullptr) return;
  auto [out, weights, v] = *chain.last().argumentsOf<kernels::Matmul>();
  if (chain.passesOn(weights) && weights.shape() == scores.shape())
    chain.replaceBy(makeStep<kernels::FusedAttention>(out, q, k, steps, v));
}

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
  const bool hasAttention = registry::find<kernels::FusedAttention>(id, DType::Float32) != nullptr;
  const bool hasConvolutions = registry::find<kernels::PointwiseDepthwise>(id, DType::Float32) != nullptr;
  if (!hasAttention && !hasConvolutions) return;
  StepEditor editor(recording);
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    if (recording.steps[i].argumentsOf<kernels::Matmul>() != nullptr) fuseAttention({recording, editor, i});
    if (recording.steps[i].argumentsOf<kernels::PackedConv>() != nullptr) fuseConvolutions({recording, editor, i});
  }
  std::erase_if(recording.steps, [](const Step& step) { return !step.call; });
}

}  // namespace tenon::graph
