// Rotary embedding is `x * cosines + concat(-second, first) * sines`, where those are the halves of each head.

#include <algorithm>

#include <tenon/backend/loop.hpp>
#include <tenon/kernels/attention.hpp>
#include <tenon/kernels/elementwise.hpp>

#include "core/checks.hpp"
#include "graph/passes.hpp"
#include "graph/step_edits.hpp"

namespace tenon::graph {
namespace {

/// Whether the step is that copy, however it has merged the axes.
bool isCopy(const Step& step, const Tensor& to, const Tensor& from) {
  if (!step.call || step.op != kCopy) return false;
  const auto startsAlike = [](const Tensor& a, const Tensor& b) {
    return a.sharesStorage(b) && a.layout().offset == b.layout().offset;
  };
  const auto walkOf = [](const Tensor& a, const Tensor& b) {
    return backend::Loop<2>{a.shape(), {a.strides(), b.strides()}}.simplify();
  };
  const backend::Loop<2> given = walkOf(step.out(), sourceOf(step));
  const backend::Loop<2> wanted = walkOf(to, from);
  return startsAlike(step.out(), to) && startsAlike(sourceOf(step), from) && given.shape == wanted.shape &&
         given.strides == wanted.strides;
}

class RotaryMatch {
 public:
  RotaryMatch(StepEditor& editor, std::size_t sum) : editor_(editor), sum_(sum), out_(editor[sum].out()) {}

  void tryToFuse() {
    const auto terms = operandsOf<kernels::Add>(editor_[sum_]);
    const std::array products{productOf(terms[0]), productOf(terms[1])};
    if (!products[0] || !products[1]) return;
    for (std::size_t order = 0; order < 8; ++order) {
      const auto plain = operandsOf<kernels::Multiply>(editor_[products[order % 2].value()]);
      const auto turned = operandsOf<kernels::Multiply>(editor_[products[1 - order % 2].value()]);
      const std::size_t i = order / 2 % 2;
      const std::size_t j = order / 4;
      std::vector<std::size_t> involved{products[order % 2].value(), products[1 - order % 2].value()};
      if (isTurned(turned[j].tensor(), plain[i].tensor(), involved))
        return replace(plain[i].tensor(), plain[1 - i].tensor(), turned[1 - j].tensor(), involved);
    }
  }

 private:
  /// The step that makes the term, if that multiplies two tensors of the sum's dtype for the sum alone.
  [[nodiscard]] std::optional<std::size_t> productOf(const Operand& term) {
    const std::optional<std::size_t> index = term.isTensor() ? editor_.makerOf(term.tensor()) : std::nullopt;
    if (!index || operandsOf<kernels::Multiply>(editor_[*index]).empty()) return std::nullopt;
    const Step& product = editor_[*index];
    const auto hasDType = [&](const auto& use) { return use.tensor->dtype() == out_.dtype(); };
    const bool suits = std::ranges::count_if(product.uses(), hasDType) == 3 &&
                       isSameView(product.out(), term.tensor()) && product.out().shape() == out_.shape() &&
                       editor_.readersOf(*index).size() == 1;
    return suits ? index : std::nullopt;
  }

  /// Whether `turned` is `concat(-second, first)` of `x`. If so, it adds the steps that make it.
  [[nodiscard]] bool isTurned(const Tensor& turned, const Tensor& x, std::vector<std::size_t>& involved) {
    const IndexLists::List& users = editor_.usersOf(turned);
    if (turned.shape() != out_.shape() || x.shape() != out_.shape() || users.size() != 3 ||
        users[2] > std::ranges::max(involved) || editor_.bufferOf(turned).role != Buffer::Role::Temporary ||
        !editor_[users[0]].call || editor_[users[0]].op != kCopy) {
      return false;
    }
    const Slice first{.stop = x.size(3) / 2};
    const Slice second{.start = x.size(3) / 2};
    const std::optional<std::size_t> negation = editor_.makerOf(sourceOf(editor_[users[0]]));
    const auto negated = negation ? operandsOf<kernels::Negative>(editor_[*negation]) : std::span<const Operand>();
    if (!negation || negated.empty() || !isSameView(negated[0].tensor(), x.slice(3, second)) ||
        !isCopy(editor_[users[0]], turned.slice(3, first), editor_[*negation].out()) ||
        !isCopy(editor_[users[1]], turned.slice(3, second), x.slice(3, first))) {
      return false;
    }
    involved.insert(involved.end(), {*negation, users[1]});
    return true;
  }

  void replace(Tensor x, const Tensor& givenCosines, const Tensor& givenSines, std::span<const std::size_t> involved) {
    Tensor out = out_;
    Tensor cosines = givenCosines.expand(x.shape());
    Tensor sines = givenSines.expand(x.shape());
    const auto servesAllHeads = [&] { return x.size(1) == 1 || cosines.strides()[1] == 0; };
    if (!servesAllHeads()) {  // The heads may come after the length.
      for (Tensor* const each : {&out, &x, &cosines, &sines}) *each = each->transpose(1, 2);
    }
    if (!servesAllHeads() || !sameStrides(cosines.layout(), sines.layout()) || x.strides()[3] != 1 ||
        out.strides()[3] != 1 || cosines.strides()[3] != 1) {
      return;
    }
    const Shape halves{x.size(0), x.size(2), 2, x.size(3) / 2};
    Step fused = makeStep<kernels::RotaryEmbedding>(
        out, x, kernels::Angles{cosines.select(1, 0).view(halves), sines.select(1, 0).view(halves), false});
    fused.label = editor_[sum_].label;
    if (editor_.mayStandFor(fused, sum_, involved)) editor_.put(sum_, std::move(fused));
  }

  StepEditor& editor_;
  std::size_t sum_;
  Tensor out_;
};

}  // namespace

void fuseRotaryEmbeddings(Recording& recording, StepEditor& editor) {
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    const Step& step = recording.steps[i];
    if (!operandsOf<kernels::Add>(step).empty() && step.out().rank() == 4 && step.out().size(3) % 2 == 0)
      RotaryMatch(editor, i).tryToFuse();
  }
}

}  // namespace tenon::graph
