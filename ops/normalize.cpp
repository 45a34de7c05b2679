#include <tenon/kernels/elementwise/activation.hpp>
#include <tenon/kernels/normalize.hpp>
#include <tenon/kernels/softmax_columns.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/normalize.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/axis_order.hpp"
#include "ops/promotion.hpp"
#include "ops/results.hpp"

namespace tenon {
namespace {

/// The tensor to fill: `out`, or else a new one that is channels-last if `x` is.
Tensor resultFor(std::string_view op, const Tensor& x, Out out) {
  const DType dtype = workingDType(op, kernels::Domain::Floats, x.dtype());
  if (out.get() != nullptr) {
    requireOut(op, *out.get(), x.shape(), dtype, x.device());
    return *out.get();
  }
  return makeInOrder(x.shape(), dtype, x.device(), isChannelsLast(x));
}

ReduceOptions alongRows() { return {.axes = 1, .keepDims = true}; }

template <bool Logarithm>
Tensor compose(kernels::SoftmaxOf<Logarithm> /*op*/, const Tensor& x) {
  const Tensor shifted = x - max(x, alongRows());
  const Tensor powers = exp(shifted);
  if (Logarithm) return shifted - log(sum(powers, alongRows()));
  Tensor shares = powers / sum(powers, alongRows());
  const double leastNormal = x.dtype() == DType::Float64 ? kernels::kMinNormal<double> : kernels::kMinNormal<float>;
  return where(shares < leastNormal, 0, shares, shares);
}

template <bool Centered>
Tensor compose(kernels::NormOf<Centered> /*op*/, const Tensor& x, const std::optional<Tensor>& weight,
               const std::optional<Tensor>& bias, double epsilon) {
  const Tensor deviations = Centered ? x - mean(x, alongRows()) : x;
  Tensor y = deviations / sqrt(mean(deviations * deviations, alongRows()) + epsilon);
  if (weight) y *= *weight;
  if (bias) y += *bias;
  return y;
}

template <class Kernel, class... Extras>
void runOnRows(Tensor result, const Tensor& x, std::int64_t length, std::initializer_list<const Tensor*> inputs,
               const Extras&... extras) {
  if (x.size() == 0) return;
  DenseResult dense(Kernel::name, result, x.shape(), result.dtype(), x.device(), inputs);
  Tensor rows = dense.tensor().view({-1, length});
  const Tensor input = asDense(x, result.dtype()).view(rows.shape());
  if (!backend::tryDispatch<Kernel, backend::Otherwise::BaseOrCompose>(result.dtype(), rows, input, extras...)) {
    rows.copyCast(compose(Kernel{}, asDType(input, wideDType(input.dtype())), extras...));
  }
  static_cast<void>(dense.finish());
}

/// Along an inner axis of a row-major tensor, as it lies, if the backend has a kernel for that.
template <bool Logarithm>
bool tryOnColumns(Tensor& result, const Tensor& x, int axis) {
  using Kernel = kernels::SoftmaxColumnsOf<Logarithm>;
  if (registry::find<Kernel>(backend::backendId(x.device()), x.dtype()) == nullptr) return false;
  const std::int64_t inner = Shape(x.shape().begin() + axis + 1, x.shape().end()).product();
  if (inner == 1 || x.size() == 0 || !x.isContiguous() || !result.isContiguous()) return false;
  if (mayOverlap(x, result)) return false;
  Tensor columns = result.view({-1, x.size(axis), inner});
  return backend::tryDispatch<Kernel>(x.dtype(), columns, x.view(columns.shape()));
}

template <bool Logarithm>
Tensor runSoftmax(const Tensor& x, int axis, Out out) {
  using Kernel = kernels::SoftmaxOf<Logarithm>;
  axis = checkedAxis(Kernel::name, axis, x.rank());
  Tensor result = resultFor(Kernel::name, x, out);
  const int last = x.rank() - 1;
  if (axis < last && tryOnColumns<Logarithm>(result, x, axis)) return result;
  runOnRows<Kernel>(moveAxis(result, axis, last), moveAxis(x, axis, last), x.size(axis), {&x});
  return result;
}

template <class Kernel>
Tensor runNorm(const Tensor& x, const NormOptions& options, Out out) {
  const Shape shape(x.shape().begin() + checkedAxis(Kernel::name, options.axis, x.rank()), x.shape().end());
  if (!(options.epsilon >= 0)) fail<ValueError>(Kernel::name, "epsilon is {}; it must be 0 or more", options.epsilon);
  Tensor result = resultFor(Kernel::name, x, out);
  // The kernels take one dtype, and 16 bits may not hold a parameter that has another.
  const auto isOfOtherDType = [&](const std::optional<Tensor>& given) { return given && given->dtype() != x.dtype(); };
  if (itemSize(result.dtype()) == 2 && (isOfOtherDType(options.weight) || isOfOtherDType(options.bias))) {
    result.copyCast(runNorm<Kernel>(x.to(DType::Float32), options, {}));
    return result;
  }
  const auto prepared = [&](std::string_view role, const std::optional<Tensor>& given) -> std::optional<Tensor> {
    if (!given) return std::nullopt;
    requireSameDevice(Kernel::name, x, *given);
    if (given->shape() != shape) {
      fail<ShapeError>(Kernel::name, "the {} is {} but the normalised axes are {}", role, given->shape(), shape);
    }
    return asDense(*given, result.dtype()).view({shape.product()});
  };
  const auto weight = prepared("weight", options.weight);
  const auto bias = prepared("bias", options.bias);
  runOnRows<Kernel>(result, x, shape.product(), {&x, weight ? &*weight : nullptr, bias ? &*bias : nullptr}, weight,
                    bias, options.epsilon);
  return result;
}

}  // namespace

Tensor softmax(const Tensor& x, int axis, Out out) { return runSoftmax<false>(x, axis, out); }
Tensor logSoftmax(const Tensor& x, int axis, Out out) { return runSoftmax<true>(x, axis, out); }
Tensor layerNorm(const Tensor& x, const NormOptions& options, Out out) {
  return runNorm<kernels::LayerNorm>(x, options, out);
}
Tensor rmsNorm(const Tensor& x, const NormOptions& options, Out out) {
  return runNorm<kernels::RmsNorm>(x, options, out);
}

}  // namespace tenon
