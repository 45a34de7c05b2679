// Products of the same few rows become one step, with the RMS norm before them and the gate after them.

#include <algorithm>
#include <utility>

#include <tenon/kernels/elementwise/arithmetic.hpp>
#include <tenon/kernels/matmul.hpp>
#include <tenon/kernels/normalize.hpp>
#include <tenon/kernels/quantized_decoding.hpp>

#include "core/checks.hpp"
#include "graph/passes.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

using kernels::Projections;

struct FewRowProduct {
  std::size_t step;
  Tensor out;
  Tensor x;       ///< [rows, depth]
  Tensor weight;  ///< [outputs, depth], or the codes of `quantized`.
  kernels::Epilogue epilogue;
  std::optional<kernels::QuantizedPanels> quantized{};

  [[nodiscard]] auto format() const {
    return quantized ? std::optional(std::pair(quantized->format, quantized->quantizesActivations)) : std::nullopt;
  }
};

std::optional<FewRowProduct> asFewRowProduct(const StepEditor& editor, std::size_t index) {
  const Step& step = editor[index];
  const auto from = [&](const Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue = {}) {
    const bool suits =
        out.size(0) == 1 && out.size(1) <= Projections::kMaxRows && a.strides()[2] == 1 && b.strides()[1] == 1;
    return suits ? std::optional(FewRowProduct{index, out, a[0], b[0].transpose(), epilogue}) : std::nullopt;
  };
  if (!step.call) return std::nullopt;
  if (const auto* const plain = step.argumentsOf<kernels::Matmul>()) return std::apply(from, *plain);
  if (const auto* const quantized = step.argumentsOf<kernels::QuantizedLinear>()) {
    const auto& [out, x, weight, epilogue] = *quantized;
    if (out.size(0) > Projections::kMaxRows) return std::nullopt;
    return FewRowProduct{index, out, x, weight.codes, epilogue, weight};
  }
  const auto* const linear = step.argumentsOf<kernels::Linear>();
  return linear != nullptr ? std::apply(from, *linear) : std::nullopt;
}

class ProjectionMatch {
 public:
  ProjectionMatch(StepEditor& editor, const FewRowProduct& first)
      : editor_(editor), index_(first.step), x_(first.x), products_{first} {}

  void tryToFuse() {
    takeSiblings();
    const std::optional<std::size_t> gating = takeGate();
    if (!gating && products_.size() > 1) {  // Only the first may have more of an epilogue than its bias.
      const auto hasMore = [](const FewRowProduct& p) { return p.epilogue.activation != Activation::None; };
      products_.erase(std::remove_if(products_.begin() + 1, products_.end(), hasMore), products_.end());
    }
    takeNorm();
    // On the host, a lone product has nothing to gain.
    if (products_.size() == 1 && !projections_.normEpsilon && x_.device().isHost()) return;

    constexpr std::int64_t kAlignment = 128;  // Elements. The results' readers have been asked about aligned ones.
    std::int64_t size = 0;
    projections_.weightsAreConstant = true;
    for (const FewRowProduct& product : products_) {
      const std::size_t k = projections_.count++;
      if (!product.quantized) projections_.weights[k] = product.weight;
      projections_.biases[k] = product.epilogue.bias;
      projections_.weightsAreConstant &= isConstant(product.weight);
      if (k == 0 || !gating)
        projections_.offsets[k] =
            std::exchange(size, size + backend::ceilDiv(product.out.size(), kAlignment) * kAlignment);
    }
    projections_.activation = products_[0].epilogue.activation;
    projections_.residual = products_[0].epilogue.residual;
    Tensor out = products_.size() == 1 ? products_[0].out.view({-1}) : editor_.addTemporary({size}, x_.dtype());
    Step fused = fusedStep(out);
    fused.label = editor_[index_].label;
    if (!editor_.mayStandFor(fused, index_, {})) return;

    const Tensor gated = gating ? editor_[*gating].out() : Tensor();
    for (const FewRowProduct& product : products_) editor_[product.step].call.reset();
    if (gating) editor_[*gating].call.reset();
    editor_.put(index_, std::move(fused));
    if (gating) return editor_.relocate(gated, out);
    for (std::size_t k = 0; products_.size() > 1 && k < products_.size(); ++k)
      editor_.relocate(products_[k].out, out.slice(0, {.start = projections_.offsets[k]}));
  }

 private:
  [[nodiscard]] Step fusedStep(Tensor& out) const {
    if (!products_[0].quantized) return makeStep<kernels::Project>(out, x_, projections_);
    kernels::QuantizedWeights weights;
    for (std::size_t k = 0; k < weights.size(); ++k)
      weights[k] = products_[k < products_.size() ? k : 0].quantized.value();
    return makeStep<kernels::ProjectQuantized>(out, x_, weights, projections_);
  }

  [[nodiscard]] bool isConstant(const Tensor& view) const {
    return editor_.bufferOf(view).role == Buffer::Role::Captured && !editor_.bufferOf(view).isWritten;
  }

  /// A sibling runs early, so nothing may change what it reads, and nothing before it may touch its result.
  void takeSiblings() {
    const auto mayJoin = [&](const FewRowProduct& p) {
      return p.format() == products_[0].format() && editor_.makerOf(p.out) == p.step && !p.epilogue.residual &&
             !editor_.bufferOf(p.weight).isWritten &&
             (!p.epilogue.bias || !editor_.bufferOf(*p.epilogue.bias).isWritten);
    };
    if (!mayJoin(products_[0])) return;
    const IndexLists::List& users = editor_.usersOf(x_);
    for (auto user = std::ranges::upper_bound(users, index_);
         user != users.end() && products_.size() < Projections::kMaxCount; ++user) {
      const std::optional<FewRowProduct> other = asFewRowProduct(editor_, *user);
      if (other && isSameView(other->x, x_) && mayJoin(*other) && editor_.mayMove(editor_[index_], index_, *user))
        products_.push_back(*other);
    }
  }

  /// The step that multiplies the results of two siblings, if that alone reads them.
  [[nodiscard]] std::optional<std::size_t> takeGate() {
    if (products_.size() != 2) return std::nullopt;
    const std::span readers = editor_.readersOf(products_[0].step);
    if (readers.size() != 1 || !std::ranges::equal(readers, editor_.readersOf(products_[1].step))) return std::nullopt;
    const Step& step = editor_[readers[0]];
    const auto isWhole = [&](const auto& use) {
      return use.tensor->isContiguous() && fillsStorage(*use.tensor) && use.tensor->shape() == step.out().shape() &&
             use.tensor->dtype() == x_.dtype();
    };
    const auto isPlain = [](const FewRowProduct& p) { return p.epilogue.activation == Activation::None; };
    if (operandsOf<kernels::Multiply>(step).empty() || !std::ranges::all_of(step.uses(), isWhole) ||
        editor_.makerOf(step.out()) != readers[0] || std::ranges::none_of(products_, isPlain)) {
      return std::nullopt;
    }
    if (!isPlain(products_[1])) std::swap(products_[0], products_[1]);
    projections_.isGated = true;
    return readers[0];
  }

  void takeNorm() {
    const std::optional<std::size_t> index = editor_.makerOf(x_);
    const auto* const arguments = index ? editor_[*index].argumentsOf<kernels::RmsNorm>() : nullptr;
    if (!index || arguments == nullptr) return;
    const auto& [out, x, weight, bias, epsilon] = *arguments;
    if (bias || !isSameView(out, x_) || !editor_.mayMove(editor_[*index], *index, index_)) return;
    x_ = x;
    projections_.normEpsilon = epsilon;
    projections_.normWeight = weight;
  }

  StepEditor& editor_;
  std::size_t index_;
  Tensor x_;
  std::vector<FewRowProduct> products_;
  Projections projections_;
};

}  // namespace

void fuseProjections(Recording& recording, StepEditor& editor) {
  if (registry::find<kernels::Project>(backend::backendId(recording.device), DType::Float32) == nullptr) return;
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    if (const std::optional<FewRowProduct> product = asFewRowProduct(editor, i))
      ProjectionMatch(editor, *product).tryToFuse();
  }
}

}  // namespace tenon::graph
