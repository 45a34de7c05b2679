#include <algorithm>
#include <numeric>

#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/reduce.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/exact_reduce.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

/// A reduction over any axes of any view, as one over the middle axis of a row-major [outer, count, inner].
class Folding {
 public:
  Folding(std::string_view op, const Tensor& x, const AxisChoice& axes, bool keepDims)
      : reduced_(axes.listed ? checkedAxes(op, *axes.listed, x.rank()) : (1U << x.rank()) - 1),
        order_(Axes::filled(x.rank(), 0)),
        x_(x) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (isReduced(axis)) count_ *= x.size(axis);
      if (!isReduced(axis) || keepDims) resultShape_.append(isReduced(axis) ? 1 : x.size(axis));
    }
    std::iota(order_.begin(), order_.end(), 0);
  }

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] const Shape& resultShape() const { return resultShape_; }

  /// If other axes lie between the reduced ones of a dense tensor, those that are innermost in memory, provided that
  /// reducing them first leaves much less to copy.
  [[nodiscard]] std::optional<Axes> innerRun() const {
    constexpr std::int64_t kMinCount = 8;
    Axes order = order_;
    std::ranges::sort(order, {}, [&](std::int64_t axis) { return x_.strides()[axis]; });
    Axes run;
    std::int64_t count = 1;
    for (const std::int64_t axis : order) {
      if (!isReduced(axis) && x_.shape()[axis] > 1 && count > 1) break;
      if (isReduced(axis)) run.append(axis), count *= x_.shape()[axis];
    }
    return count < count_ && count >= kMinCount ? std::optional(run) : std::nullopt;
  }

  /// Reads the tensor as it lies in memory if it can, and copies it otherwise. For a tensor that is not empty.
  void arrange(bool keepsElementOrder) {
    const Axes logical = order_;
    std::ranges::sort(order_, {}, [&](std::int64_t axis) { return std::pair(-x_.strides()[axis], axis); });
    if (!x_.permute(order_).isContiguous() || !foldsInPlace(keepsElementOrder)) order_ = logical;
    if (!foldsInPlace(keepsElementOrder)) std::ranges::stable_partition(order_, [&](auto a) { return !isReduced(a); });

    std::int64_t outer = 1;
    for (const std::int64_t axis : order_) {
      if (isReduced(axis) && x_.shape()[axis] > 1) break;
      outer *= x_.shape()[axis];
    }
    folded_ = x_.permute(order_).contiguous().view({outer, count_, -1});
  }

  /// A copy with a row for each result, whose elements are in row-major order however they lie.
  [[nodiscard]] Tensor asRows(DType dtype) {
    std::ranges::stable_partition(order_, [&](auto axis) { return !isReduced(axis); });
    return asDense(x_.permute(order_), dtype).view({-1, count_});
  }

  template <class Op>
  [[nodiscard]] Tensor run(DType working, DType result, const std::optional<Tensor>& center, double divisor) const {
    Tensor out({folded_.size(0), folded_.size(2)}, result, folded_.device());
    backend::dispatch<Op>(working, out, folded_, center, divisor);
    return out;
  }

  /// What `run` gave, in the result's shape and row-major.
  [[nodiscard]] Tensor unfold(const Tensor& out) const {
    if (std::ranges::is_sorted(order_)) return out.view(resultShape_);
    Shape shape = order_;
    Axes inverse = order_;
    for (int i = 0; i < order_.size(); ++i) {
      shape[i] = isReduced(order_[i]) ? 1 : x_.shape()[order_[i]];
      inverse[order_[i]] = i;
    }
    return out.view(shape).permute(inverse).contiguous().view(resultShape_);
  }

 private:
  [[nodiscard]] bool isReduced(std::int64_t axis) const { return (reduced_ >> axis & 1) != 0; }

  /// Whether the reduced axes are neighbours in `order_`.
  [[nodiscard]] bool foldsInPlace(bool keepsElementOrder) const {
    std::int64_t lastReduced = -1;
    bool ended = false;
    for (const std::int64_t axis : order_) {
      if (x_.shape()[axis] == 1) continue;
      if (isReduced(axis) && (ended || (keepsElementOrder && axis < lastReduced))) return false;
      if (isReduced(axis)) lastReduced = axis;
      ended = !isReduced(axis) && lastReduced >= 0;
    }
    return true;
  }

  std::uint32_t reduced_;
  Axes order_;
  const Tensor& x_;
  Shape resultShape_;
  std::int64_t count_ = 1;
  Tensor folded_;
};

DType sumDType(DType dtype) {
  if (isFloat(dtype)) return dtype;
  return dtype == DType::Bool || isSignedInteger(dtype) ? DType::Int64 : DType::UInt64;
}

struct Recipe {
  std::optional<DType> dtype{};     // Of the result, if it is not the working dtype.
  std::optional<Scalar> ifEmpty{};  // If absent, an empty axis is an error.
  double correction = 0;
};

/// A smaller tensor is quicker to copy than to reduce in two stages.
constexpr std::int64_t kMinForStages = 1 << 14;

/// `First`, if given, is a reduction whose result is `Op`'s center.
template <class Op, class First = void>
Tensor reduce(const Tensor& x, const AxisChoice& axes, bool keepDims, const Recipe& recipe) {
  const DType working = workingDType(Op::name, Op::kDomain, x.dtype());
  const DType dtype = recipe.dtype.value_or(working);
  Folding folding(Op::name, x, axes, keepDims);
  if (x.size() == 0) {
    if (folding.count() == 0 && !recipe.ifEmpty) {
      fail<ShapeError>(Op::name, "it has no value over an empty axis of {}", x.shape());
    }
    Tensor result(folding.resultShape(), dtype, x.device());
    result.fill(recipe.ifEmpty.value_or(0));
    return result;
  }
  const auto count = static_cast<double>(folding.count());
  const double divisor = std::max(count - recipe.correction, 0.0);
  if constexpr (requires { reduceExactly(Op{}, x, divisor); }) {
    if (isExact() && isFloat(working))
      return asDType(reduceExactly(Op{}, folding.asRows(wideDType(working)), divisor), dtype)
          .view(folding.resultShape());
  }
  constexpr bool kFindsIndex = std::is_same_v<Op, kernels::ArgMin> || std::is_same_v<Op, kernels::ArgMax>;
  if constexpr (std::is_void_v<First> && !kFindsIndex) {
    if (const std::optional<Axes> inner = folding.innerRun(); inner && x.size() >= kMinForStages) {
      const Tensor partial = reduce<Op>(x, *inner, true, {isFloat(dtype) ? wideDType(dtype) : dtype});
      return reduce<Op>(partial, axes, keepDims, {dtype});
    }
  }
  folding.arrange(kFindsIndex);
  std::optional<Tensor> center;
  if constexpr (!std::is_void_v<First>) {
    center = folding.run<First>(working, promote(Op::name, working, DType::Float32), {}, count);
  }
  return folding.unfold(folding.run<Op>(working, dtype, center, divisor));
}

/// Along axis 1. Each pass doubles the number of terms in every sum.
Tensor composeCumsum(const Tensor& x) {
  const Tensor sums = x.to(isFloat(x.dtype()) ? wideDType(x.dtype()) : sumDType(x.dtype()));
  for (std::int64_t terms = 1; terms < x.size(1); terms *= 2) {
    add(sums.slice(1, {.start = terms}), sums.slice(1, {.stop = -terms}), sums.slice(1, {.start = terms}));
  }
  return sums;
}

AxisChoice axesOf(const ArgOptions& options) { return options.axis ? AxisChoice(*options.axis) : AxisChoice(); }

}  // namespace

Tensor sum(const Tensor& x, const ReduceOptions& options) {
  return reduce<kernels::Sum>(x, options.axes, options.keepDims, {sumDType(x.dtype()), 0});
}

Tensor prod(const Tensor& x, const ReduceOptions& options) {
  return reduce<kernels::Prod>(x, options.axes, options.keepDims, {sumDType(x.dtype()), 1});
}

Tensor mean(const Tensor& x, const ReduceOptions& options) {
  return reduce<kernels::Mean>(x, options.axes, options.keepDims, {.ifEmpty = NAN});
}

Tensor var(const Tensor& x, const VarianceOptions& options) {
  return reduce<kernels::Var, kernels::Mean>(x, options.axes, options.keepDims, {{}, NAN, options.correction});
}

Tensor std(const Tensor& x, const VarianceOptions& options) {
  return reduce<kernels::Std, kernels::Mean>(x, options.axes, options.keepDims, {{}, NAN, options.correction});
}

Tensor logsumexp(const Tensor& x, const ReduceOptions& options) {
  return reduce<kernels::LogSumExp, kernels::Max>(x, options.axes, options.keepDims, {.ifEmpty = -INFINITY});
}

Tensor min(const Tensor& x, const ReduceOptions& options) {
  return withOneZero(reduce<kernels::Min>(x, options.axes, options.keepDims, {}));
}

Tensor max(const Tensor& x, const ReduceOptions& options) {
  return withOneZero(reduce<kernels::Max>(x, options.axes, options.keepDims, {}));
}

Tensor argmin(const Tensor& x, const ArgOptions& options) {
  return reduce<kernels::ArgMin>(x, axesOf(options), options.keepDims, {DType::Int64});
}

Tensor argmax(const Tensor& x, const ArgOptions& options) {
  return reduce<kernels::ArgMax>(x, axesOf(options), options.keepDims, {DType::Int64});
}

Tensor any(const Tensor& x, const ReduceOptions& options) {
  return reduce<kernels::Any>(x, options.axes, options.keepDims, {DType::Bool, false});
}

Tensor all(const Tensor& x, const ReduceOptions& options) {
  return reduce<kernels::All>(x, options.axes, options.keepDims, {DType::Bool, true});
}

Tensor cumulativeSum(const Tensor& x, int axis) {
  const DType dtype = workingDType("cumulativeSum", kernels::Domain::All, x.dtype());
  axis = checkedAxis("cumulativeSum", axis, x.rank());
  Tensor result(x.shape(), sumDType(dtype), x.device());
  if (x.size() == 0) return result;
  const Shape folded{Shape(x.shape().begin(), x.shape().begin() + axis).product(), x.size(axis), -1};
  Tensor out = result.view(folded);
  const Tensor lines = x.contiguous().view(folded);
  if (!backend::tryDispatch<kernels::Cumsum, backend::Otherwise::BaseOrCompose>(dtype, out, lines)) {
    out.copyCast(composeCumsum(lines));
  }
  return result;
}

}  // namespace tenon
