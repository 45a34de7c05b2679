#include <algorithm>
#include <cmath>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

using Reduce = Tensor (*)(const Tensor&, const ReduceOptions&);

/// `axesSince` is the opset from which its axes are an input. The result has the dtype of the data.
Operator reduction(std::int64_t axesSince, Reduce reduce) {
  return {1, 1, 2,
          [=](NodeInfo& node) -> Kernel {
            return [reduce, axesOf = listOf(node, "axes", axesSince, 1), keepDims = node.flag("keepdims", true),
                    noneIsNone = node.flag("noop_with_empty_axes")](Call& in) {
              const Axes axes = dimsOf(axesOf(in));
              return asDType(reduce(in[0], {axes.empty() && !noneIsNone ? AxisChoice() : axes, keepDims}),
                             in[0].dtype());
            };
          },
          /*hostInputs=*/{1}};
}

/// In float32 or wider, and in float64 if that is needed to hold integers.
Tensor asFloats(const Tensor& x) { return isFloat(x.dtype()) ? widened(x) : x.to(DType::Float64); }

Tensor euclideanNorm(const Tensor& x, const ReduceOptions& options) {
  const Tensor terms = x.dtype() == DType::BFloat16 ? x.to(DType::Float64) : asFloats(x);  // It has float32's range.
  return sqrt(sum(terms * terms, options));
}

/// Over an empty axis it is the end of the dtype's range.
template <bool Greatest>
Tensor extreme(const Tensor& x, const ReduceOptions& options) {
  if (x.size() > 0) return Greatest ? max(x, options) : min(x, options);
  return full(sum(x, options).shape(),
              x.dtype() == DType::Bool ? Scalar(!Greatest) : Scalar(Greatest ? -INFINITY : INFINITY), like(x));
}

Operator argReduction(Tensor (*find)(const Tensor&, const ArgOptions&)) {
  return {1, 1, 1, [find](NodeInfo& node) -> Kernel {
            return [find, axis = node.axis(0), keepDims = node.flag("keepdims", true),
                    takesLast = node.flag("select_last_index")](Call& in) {
              return takesLast ? in[0].size(axis) - 1 - find(in[0].flip(axis), {axis, keepDims})
                               : find(in[0], {axis, keepDims});
            };
          }};
}

using Running = Tensor (*)(const Tensor&, int axis);

/// `identity` is what an exclusive one starts with.
Operator cumulative(std::int64_t since, Running running, int identity) {
  const auto load = [=](NodeInfo& node) -> Kernel {
    return [=, isExclusive = node.flag("exclusive"), isReversed = node.flag("reverse")](Call& in) {
      const int axis = axisOf(in.value(1), in[0].rank());
      const auto turned = [&](const Tensor& x) { return isReversed ? x.flip(axis) : x; };
      Tensor terms = turned(in[0]);
      if (isExclusive && terms.size() > 0) {
        const Tensor first = full(terms.slice(axis, {.stop = 1}).shape(), identity, like(terms));
        terms = concat({first, terms.slice(axis, {.stop = -1})}, axis);
      }
      return asDType(turned(running(terms, axis)), terms.dtype());
    };
  };
  return {since, 2, 2, load, /*hostInputs=*/{1}};
}

/// Running results of an associative function, in passes that each double how far back they reach.
template <class Combine>
Tensor scannedByDoubling(const Tensor& x, int axis, const Combine& combine) {
  Tensor results = widened(x);
  for (std::int64_t gap = 1; gap < x.size(axis); gap *= 2) {
    const Tensor later = combine(results.slice(axis, {.stop = -gap}), results.slice(axis, {.start = gap}));
    results = concat({results.slice(axis, {.stop = gap}), later}, axis);
  }
  return results;
}

Tensor cumulativeProduct(const Tensor& x, int axis) { return scannedByDoubling(x, axis, std::multiplies()); }

Kernel loadLogCumSumExp(NodeInfo& node) {
  return [axis = node.axis(0)](Call& in) {
    const auto logAddExp = [](const Tensor& a, const Tensor& b) {
      const Tensor greater = maximum(a, b);
      return where(isinf(greater), greater, greater + log1p(exp(-abs(a - b))));
    };
    return asDType(scannedByDoubling(in[0], axisOf(axis, in[0].rank()), logAddExp), in[0].dtype());
  };
}

}  // namespace

Operators reduceOperators() {
  using X = const Tensor&;
  using Options = const ReduceOptions&;
  return {
      {"ArgMax", argReduction(argmax)},
      {"ArgMin", argReduction(argmin)},
      {"CumProd", cumulative(26, cumulativeProduct, 1)},
      {"CumSum", cumulative(11, cumulativeSum, 0)},
      {"LogCumSumExp", {29, 1, 1, loadLogCumSumExp}},
      {"ReduceL1", reduction(18, [](X x, Options options) { return sum(abs(x), options); })},
      {"ReduceL2", reduction(18, euclideanNorm)},
      {"ReduceLogSum", reduction(18, [](X x, Options options) { return log(sum(asFloats(x), options)); })},
      {"ReduceLogSumExp", reduction(18, [](X x, Options options) { return logsumexp(asFloats(x), options); })},
      {"ReduceMax", reduction(18, extreme<true>)},
      {"ReduceMean",
       reduction(18, [](X x, Options options) { return mean(isFloat(x.dtype()) ? x : asFloats(x), options); })},
      {"ReduceMin", reduction(18, extreme<false>)},
      {"ReduceProd", reduction(18, prod)},
      {"ReduceSum", reduction(13, sum)},
      {"ReduceSumSquare", reduction(18, [](X x, Options options) { return sum(widened(x) * widened(x), options); })},
  };
}

}  // namespace tenon::onnx
