// The operators that may see a cache with its padding: those of attention, in which the padding gets no weight.

#include <cmath>

#include "onnx/length_rules.hpp"

namespace tenon::onnx {
namespace {

using Holds = CachePadding::Holds;

class PaddingRules {
 public:
  PaddingRules(const Node& node, TracedInputs inputs, const Tensor& result)
      : node_(node), inputs_(inputs), result_(result) {}

  /// The length must stay an axis of its own.
  [[nodiscard]] std::optional<PaddedUse> ofView(std::int64_t past) const {
    const auto isFixedOrLinear = [](const Traced* x) { return x == nullptr || x->kind <= Traced::Kind::Linear; };
    if (!isPadded(0) || !std::ranges::all_of(inputs_.subspan(1), isFixedOrLinear)) return std::nullopt;
    const Shape& before = inputs_[0]->tensor().shape();
    const Shape longer = resultForLongerPast(node_, inputs_, past).shape();
    const auto after = [](const Shape& shape, int axis) {
      return Shape(shape.end() + axis + 1, shape.end()).product();
    };
    for (int axis = -result_.rank(); axis < 0; ++axis) {
      Shape expected = result_.shape();
      if (expected[axis]++ != before[padding(0).axis] || expected != longer) continue;
      if (node_.is("Reshape") && after(longer, axis) != after(before, padding(0).axis)) break;
      return PaddedUse{CachePadding{padding(0).holds, axis}};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<PaddedUse> ofCast() const {
    const bool keepsInfinity = isFloat(result_.dtype()) && itemSize(result_.dtype()) > 1;
    const DType from = inputs_[0]->tensor().dtype();
    return sameAs(0, isPadded(0) && (from == result_.dtype() || (isFloat(from) && keepsInfinity)));
  }

  [[nodiscard]] std::optional<PaddedUse> ofScaling() const {
    const std::size_t side = node_.is("Mul") && isPadded(1) ? 1 : 0;
    const double factor = number(1 - side);
    return sameAs(side, (holds(side, Holds::Zeros) || areScores(side)) && factor > 0 && std::isfinite(factor));
  }

  [[nodiscard]] std::optional<PaddedUse> ofProduct() const {
    if (!holds(1, Holds::Zeros) || inputs_[1]->tensor().rank() < 2) return std::nullopt;
    if (holds(0, Holds::Weights) && padding(0).axis == -1 && padding(1).axis == -2) return PaddedUse{};
    if (isPadded(0) || padding(1).axis != -1) return std::nullopt;
    return PaddedUse{CachePadding{Holds::Scores, -1}};
  }

  [[nodiscard]] std::optional<PaddedUse> ofSum() const {
    const std::size_t side = isPadded(0) ? 0 : 1;
    if (!areScores(side) && !(holds(side, Holds::Hidden) && padding(side).axis == -1)) return std::nullopt;
    if (!isMask(1 - side)) return std::nullopt;
    return PaddedUse{CachePadding{Holds::Hidden, -1}, 1 - side};
  }

  [[nodiscard]] std::optional<PaddedUse> ofChoice() const {
    if (holds(0, Holds::Flags))
      return sameAs(2, holds(2, Holds::Weights) && padding(0).axis == padding(2).axis && std::isfinite(number(1)));
    const std::size_t side = isPadded(1) ? 1 : 2;
    if (!isMask(0) || !areScores(side) || !(number(3 - side) <= 0)) return std::nullopt;
    return PaddedUse{padding(side), 0};
  }

  [[nodiscard]] std::optional<PaddedUse> ofSoftmax(int axis) const {
    if (axisOf(axis, result_.rank()) != result_.rank() - 1 || padding(0).axis != -1) return std::nullopt;
    if (!areScores(0) && !holds(0, Holds::Hidden)) return std::nullopt;
    return PaddedUse{CachePadding{Holds::Weights, -1}, {}, areScores(0)};
  }

  /// Without a past of its own, it counts positions from the first key, so its window does not move.
  [[nodiscard]] std::optional<PaddedUse> ofAttention() const {
    const auto isCache = [&](std::size_t i) { return holds(i, Holds::Zeros) && padding(i).axis == -2; };
    const auto has = [&](std::size_t i) { return i < inputs_.size() && inputs_[i] != nullptr; };
    if (isPadded(0) || !isCache(1) || !isCache(2) || (has(3) && !isMask(3)) || has(4) || has(5) || has(6))
      return std::nullopt;
    return PaddedUse{{}, 3};
  }

  [[nodiscard]] std::optional<PaddedUse> ofAttentionToFilled() const {
    if (isPadded(kFilledQueries)) return std::nullopt;
    if (inputs_[kFilledMask] == nullptr) return PaddedUse{};
    return isMask(kFilledMask) ? std::optional(PaddedUse{{}, kFilledMask}) : std::nullopt;
  }

  [[nodiscard]] std::optional<PaddedUse> ofFunction() const {
    if (node_.is("Tanh")) return sameAs(0, areScores(0));
    if (!node_.is("IsNaN") || !holds(0, Holds::Weights)) return std::nullopt;
    return PaddedUse{CachePadding{Holds::Flags, padding(0).axis}};
  }

 private:
  [[nodiscard]] bool isPadded(std::size_t i) const { return inputs_[i]->kind == Traced::Kind::Padded; }
  [[nodiscard]] const CachePadding& padding(std::size_t i) const { return inputs_[i]->padding; }
  [[nodiscard]] bool holds(std::size_t i, Holds what) const { return isPadded(i) && padding(i).holds == what; }
  [[nodiscard]] bool areScores(std::size_t i) const { return holds(i, Holds::Scores) && padding(i).axis == -1; }

  [[nodiscard]] bool isMask(std::size_t i) const {
    if (!inputs_[i]->isLight()) return false;
    const DType dtype = inputs_[i]->tensor().dtype();
    return dtype == DType::Bool || (isFloat(dtype) && itemSize(dtype) > 1);
  }

  /// NaN unless the input is one known value.
  [[nodiscard]] double number(std::size_t i) const {
    const Traced& input = *inputs_[i];
    return input.kind == Traced::Kind::Known && input.tensor().size() == 1 ? input.tensor().item<double>() : NAN;
  }

  [[nodiscard]] std::optional<PaddedUse> sameAs(std::size_t i, bool isSound) const {
    return isSound ? std::optional(PaddedUse{padding(i)}) : std::nullopt;
  }

  const Node& node_;
  TracedInputs inputs_;
  const Tensor& result_;
};

}  // namespace

std::optional<PaddedUse> paddedUse(const Node& node, TracedInputs inputs, const Tensor& result, std::int64_t past,
                                   int axis) {
  const PaddingRules rules(node, inputs, result);
  if (isAnyOf(node, {"Expand", "Reshape", "Squeeze", "Transpose", "Unsqueeze"})) return rules.ofView(past);
  if (isAnyOf(node, {"Cast", "CastLike", "tenon.Narrow", "tenon.Widen"})) return rules.ofCast();
  if (isAnyOf(node, {"Div", "Mul"})) return rules.ofScaling();
  if (node.is("MatMul")) return rules.ofProduct();
  if (node.is("Add")) return rules.ofSum();
  if (node.is("Where")) return rules.ofChoice();
  if (node.is("Softmax")) return rules.ofSoftmax(axis);
  if (node.is("Attention")) return rules.ofAttention();
  if (node.is(kAttendToFilled)) return rules.ofAttentionToFilled();
  return rules.ofFunction();
}

}  // namespace tenon::onnx
