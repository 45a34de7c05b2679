#include <algorithm>
#include <optional>

#include <tenon/kernels/activation_ops.hpp>
#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/elementwise/arithmetic.hpp>
#include <tenon/kernels/integer.hpp>
#include <tenon/kernels/matmul.hpp>
#include <tenon/kernels/packed.hpp>
#include <tenon/kernels/quantized.hpp>

#include "graph/passes.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

using backend::Loop;
using kernels::Epilogue;

/// A product or a convolution, taken apart.
struct Producer {
  Epilogue epilogue;
  int featureAxis;
  std::function<Step(Tensor out, const Epilogue&)> remake;  ///< The call is null if the backend has no kernel.
};

template <class Slot>
std::optional<Producer> asProduct(const Step& step) {
  const auto* const arguments = step.argumentsOf<Slot>();
  if (arguments == nullptr) return std::nullopt;
  Epilogue epilogue;
  constexpr bool kIsPlain = std::is_same_v<Slot, kernels::Matmul>;
  if constexpr (!kIsPlain) epilogue = std::get<Epilogue>(*arguments);
  using Longer = std::conditional_t<kIsPlain, kernels::Linear, Slot>;
  return Producer{epilogue, step.out().rank() - 1, [=](Tensor out, const Epilogue& longer) {
                    return makeStep<Longer>(out, std::get<1>(*arguments), std::get<2>(*arguments), longer);
                  }};
}

template <class Slot>
std::optional<Producer> asConvolution(const Step& step) {
  const auto* const arguments = step.argumentsOf<Slot>();
  if (arguments == nullptr) return std::nullopt;
  return Producer{std::get<Epilogue>(*arguments), 1, [=](Tensor out, const Epilogue& longer) {
                    const auto& [oldOut, x, weight, windows, settings, oldEpilogue] = *arguments;
                    return makeStep<Slot>(out, x, weight, windows, settings, longer);
                  }};
}

std::optional<Producer> asProducer(const Step& step) {
  for (const auto as :
       {asProduct<kernels::Matmul>, asProduct<kernels::Linear>, asProduct<kernels::PackedLinear>,
        asProduct<kernels::QuantizedLinear>, asConvolution<kernels::Conv>, asConvolution<kernels::PackedConv>,
        asConvolution<kernels::ConvTranspose>, asConvolution<kernels::IntegerConv>}) {
    if (auto producer = as(step)) return producer;
  }
  return std::nullopt;
}

/// How `other` moves while `result` is walked in the order of its memory.
Loop<2> walk(const Tensor& result, const Layout& other) {
  return Loop<2>{result.shape(), {result.strides(), backend::broadcastStrides(other, result.rank())}}.simplify();
}

bool isInStep(const Tensor& result, const Tensor& other) {
  return walk(result, other.layout()).strides[1] == Strides{1};
}

bool isRelu6(const Step& step) {
  const auto* const arguments = step.argumentsOf<kernels::Clip>();
  if (arguments == nullptr) return false;
  const std::vector<Operand>& operands = std::get<1>(*arguments).operands;
  const auto is = [](const Operand& bound, double value) {
    return !bound.isTensor() && bound.scalar().to<double>() == value;
  };
  return is(operands[1], 0) && is(operands[2], 6);
}

/// The epilogue that also does what `next` does to `sums`, if there is one.
std::optional<Epilogue> extended(const Producer& producer, const Tensor& sums, const Step& next) {
  Epilogue epilogue = producer.epilogue;
  const Tensor& result = next.out();
  const auto isSums = [&](const auto& use) {
    return !use.writes && use.tensor->sharesStorage(sums) && fillsStorage(*use.tensor) && isInStep(result, *use.tensor);
  };
  const auto hasDType = [&](const auto& use) { return use.tensor->dtype() == sums.dtype(); };
  if (epilogue.activation != Activation::None || next.dtype != sums.dtype() ||
      !std::ranges::all_of(next.uses(), hasDType) || !fillsStorage(result) || result.size() != sums.size() ||
      std::ranges::count_if(next.uses(), isSums) != 1) {
    return std::nullopt;
  }
  if (isExact() && sums.dtype() != DType::Float32) return std::nullopt;  // It would round once for two ops.
  const auto& names = kernels::kActivationOps;
  if (const auto* const found = std::ranges::find(names, next.op); found != names.end()) {
    epilogue.activation = static_cast<Activation>(found - names.begin());
    return epilogue;
  }
  if (isRelu6(next)) {
    epilogue.activation = Activation::Relu6;
    return epilogue;
  }
  if (next.op != kernels::Add::name || std::ranges::distance(next.uses()) != 3) return std::nullopt;

  const Tensor& term = *next.uses().begin()[isSums(next.uses().begin()[1]) ? 2 : 1].tensor;
  Layout features{sums.shape(), Strides::filled(sums.rank(), 0)};
  features.strides[producer.featureAxis] = 1;
  const Loop<2> given = walk(result, term.layout());
  if (const Loop<2> ofBias = walk(sums, features); !epilogue.bias && !(isExact() && epilogue.residual) &&
                                                   given.shape == ofBias.shape && given.strides == ofBias.strides) {
    epilogue.bias = term.withLayout({{sums.size(producer.featureAxis)}, {1}, term.layout().offset});
  } else if (!epilogue.residual && isInStep(result, term)) {
    epilogue.residual = term.withLayout({sums.shape(), sums.strides(), term.layout().offset});
  } else {
    return std::nullopt;
  }
  return epilogue;
}

class EpilogueFusion {
 public:
  explicit EpilogueFusion(Recording& recording) : recording_(recording), steps_(recording.steps), editor_(recording) {}

  /// The folded step takes the place of the later of the two, by when its residual is there.
  void foldIntoNextUser(std::size_t index) {
    const auto producer = asProducer(steps_[index]);
    if (!producer) return;
    const Tensor& sums = steps_[index].out();
    const IndexLists::List& users = editor_.usersOf(sums);
    if (users.back() == index || !fillsStorage(sums)) return;
    const std::size_t next = *std::ranges::upper_bound(users, index);
    const Tensor& result = steps_[next].out();
    const bool isLastUse = recording_.bufferOf(sums).role == Buffer::Role::Temporary && next == users.back();
    if (!isLastUse && !result.sharesStorage(sums)) return;

    const auto epilogue = extended(*producer, sums, steps_[next]);
    if (!epilogue) return;
    Step folded = producer->remake(result.withLayout(sums.layout()), *epilogue);
    if (!folded.call || !editor_.mayMove(steps_[index], index, next)) return;
    const auto clashes = [&](const auto& use) {
      return !use.writes && (use.tensor->sharesStorage(result) || use.tensor->sharesStorage(sums));
    };
    if (std::ranges::any_of(folded.uses(), clashes) || !editor_.isTaken(folded)) return;
    folded.label = steps_[index].label;
    editor_.put(next, std::move(folded));
    steps_[index].call.reset();
  }

 private:
  Recording& recording_;
  std::vector<Step>& steps_;
  StepEditor editor_;
};

}  // namespace

void foldEpilogues(Recording& recording) {
  EpilogueFusion fusion(recording);
  for (std::size_t i = 0; i < recording.steps.size(); ++i) fusion.foldIntoNextUser(i);
  std::erase_if(recording.steps, [](const Step& step) { return !step.call; });
}

}  // namespace tenon::graph
