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

Kernel loadCumSum(NodeInfo& node) {
  return [isExclusive = node.flag("exclusive"), isReversed = node.flag("reverse")](Call& in) {
    const int axis = axisOf(in.value(1), in[0].rank());
    const auto turned = [&](const Tensor& x) { return isReversed ? x.flip(axis) : x; };
    Tensor terms = turned(in[0]);
    if (isExclusive && terms.size() > 0)
      terms =
          concat({zeros(terms.slice(axis, {.stop = 1}).shape(), like(terms)), terms.slice(axis, {.stop = -1})}, axis);
    return asDType(turned(cumulativeSum(terms, axis)), terms.dtype());
  };
}

}  // namespace

Operators reduceOperators() {
  using X = const Tensor&;
  using Options = const ReduceOptions&;
  return {
      {"ArgMax", argReduction(argmax)},
      {"ArgMin", argReduction(argmin)},
      {"CumSum", {11, 2, 2, loadCumSum, /*hostInputs=*/{1}}},
      {"ReduceL2", reduction(18, euclideanNorm)},
      {"ReduceLogSumExp", reduction(18, [](X x, Options options) { return logsumexp(asFloats(x), options); })},
      {"ReduceMax", reduction(18, extreme<true>)},
      {"ReduceMean",
       reduction(18, [](X x, Options options) { return mean(isFloat(x.dtype()) ? x : asFloats(x), options); })},
      {"ReduceMin", reduction(18, extreme<false>)},
      {"ReduceProd", reduction(18, prod)},
      {"ReduceSum", reduction(13, sum)},
  };
}

}  // namespace tenon::onnx
