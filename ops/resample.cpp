#include <algorithm>
#include <cmath>
#include <vector>

#include <tenon/creation.hpp>
#include <tenon/kernels/resample.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/reduce.hpp>
#include <tenon/ops/resample.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/axis_order.hpp"
#include "ops/exact_reduce.hpp"
#include "ops/promotion.hpp"
#include "ops/spatial.hpp"

namespace tenon {
namespace {

using kernels::AxisMap;
using Rule = AxisMap::Rule;

/// Resamples one axis of five, a tap at a time. A result that has run out of taps takes a neutral element.
Tensor composeAxis(const Tensor& x, int axis, const AxisMap& map, bool isMaximum) {
  const DType wide = wideDType(x.dtype());
  std::vector<kernels::Taps<double>> taps(map.to);
  std::ranges::generate(taps, [&, i = std::int64_t{0}]() mutable { return map.at<double>(i++); });
  const auto tabulate = [&](DType dtype, const auto& f) {
    std::vector<decltype(f(taps[0]))> values(taps.size());
    std::ranges::transform(taps, values.begin(), f);
    return tensor(values, {dtype, x.device()});
  };
  Shape column = Shape::filled(x.rank() - axis, 1);
  column[0] = map.to;

  Tensor result;
  const std::int64_t most = std::ranges::max(taps, {}, &kernels::Taps<double>::count).count;
  for (std::int64_t tap = 0; tap == 0 || tap < most; ++tap) {
    const auto isLive = [&](const auto& t) { return static_cast<std::uint8_t>(tap < t.count); };
    const auto place = [&](const auto& t) { return tap < t.count ? t.first + tap * map.dilation : 0; };
    Tensor term = asDType(take(x, tabulate(DType::Int64, place), axis), wide);
    if (!isMaximum) term *= tabulate(wide, [&](const auto& t) { return t.weight(tap); }).view(column);
    if (!std::ranges::all_of(taps, isLive)) {
      where(tabulate(DType::Bool, isLive).view(column), term, isMaximum ? -INFINITY : 0, term);
    }
    result = tap == 0 ? term : isMaximum ? maximum(result, term, result) : add(result, term, result);
  }
  if (!isMaximum) result /= tabulate(wide, [](const auto& t) { return t.divisor; }).view(column);
  return result;
}

template <bool Maximum>
Tensor run(std::string_view op, const Tensor& x, const std::vector<AxisMap>& given) {
  kernels::AxisMaps maps;
  std::ranges::copy_backward(given, maps.end());
  Shape lengths;
  for (const AxisMap& map : given) lengths.append(map.to);
  const Tensor input = asDenseImage(x, workingDType(op, kernels::Domain::Floats, x.dtype()));
  Tensor out = makeImageLike(input, x.size(1), lengths);
  if (out.size() == 0) return out;

  const bool channelsLast = isChannelsLast(input);
  const std::int64_t inner = channelsLast ? x.size(1) : 1;
  Tensor from = asStored(input, channelsLast).view({-1, maps[0].from, maps[1].from, maps[2].from, inner});
  Tensor to = asStored(out, channelsLast).view({-1, maps[0].to, maps[1].to, maps[2].to, inner});
  // A reduction shares one large window among many threads, and sums it pairwise.
  if (std::ranges::all_of(given, [](const AxisMap& map) { return map.rule == Rule::Adaptive && map.to == 1; })) {
    const ReduceOptions whole{.axes = {1, 2, 3}};
    return (Maximum ? max(from, whole) : mean(from, whole)).view(out.shape());
  }
  if (!backend::tryDispatch<kernels::ResampleOf<Maximum>>(out.dtype(), to, from, maps)) {
    for (int axis = 4 - lengths.size(); axis < 4; ++axis) from = composeAxis(from, axis, maps.at(axis - 1), Maximum);
    to.copyCast(from);
  }
  return Maximum ? withOneZero(out) : out;
}

Shape checkedLengths(std::string_view op, const Tensor& x) {
  const Shape lengths = spatialShape(op, x);
  if (lengths.product() == 0) fail<ShapeError>(op, "x is {}, which has an empty spatial axis", x.shape());
  return lengths;
}

template <bool Maximum>
Tensor pool(std::string_view op, const Tensor& x, const PerAxis& kernel, const PoolOptions& options) {
  const Shape lengths = checkedLengths(op, x);
  const auto w =
      checkedWindows(op, lengths, kernel, options.stride.value_or(kernel), options.dilation, options.padding);
  const Shape places = placesOf(op, lengths, w, options.ceilMode);
  std::vector<AxisMap> maps;
  for (int axis = 0; axis < lengths.size(); ++axis) {
    if (std::max(w.before[axis], w.after[axis]) >= w.span(axis)) {
      fail<ValueError>(op, "the padding {} and {} must be less than the window: a kernel of {} with dilation {}",
                       w.before, w.after, w.kernel, w.dilation);
    }
    maps.push_back({options.countIncludePad ? Rule::PaddedWindow : Rule::Window, lengths[axis], places[axis],
                    w.kernel[axis], w.stride[axis], w.dilation[axis], w.before[axis], w.after[axis]});
  }
  return run<Maximum>(op, x, maps);
}

template <bool Maximum>
Tensor toSizes(std::string_view op, const Tensor& x, const PerAxis& given, Rule rule) {
  const Shape lengths = checkedLengths(op, x);
  const Shape sizes = checkedPerAxis(op, "size", given, lengths.size(), 0, INT64_MAX);
  std::vector<AxisMap> maps;
  for (int axis = 0; axis < lengths.size(); ++axis) {
    checkedSize(op, {lengths[axis], sizes[axis]}, DType::Int32);  // Positions are worked out from their product.
    maps.push_back({rule, lengths[axis], sizes[axis]});
  }
  return run<Maximum>(op, x, maps);
}

}  // namespace

Tensor maxPool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options) {
  return pool<true>("maxPool", x, kernel, options);
}

Tensor averagePool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options) {
  return pool<false>("averagePool", x, kernel, options);
}

Tensor adaptiveMaxPool(const Tensor& x, const PerAxis& sizes) {
  return toSizes<true>("adaptiveMaxPool", x, sizes, Rule::Adaptive);
}

Tensor adaptiveAveragePool(const Tensor& x, const PerAxis& sizes) {
  return toSizes<false>("adaptiveAveragePool", x, sizes, Rule::Adaptive);
}

Tensor interpolate(const Tensor& x, const PerAxis& sizes, const InterpolateOptions& options) {
  const Rule linear = options.mode == Interpolation::Linear ? Rule::Linear : Rule::LinearAligned;
  return toSizes<false>("interpolate", x, sizes, options.mode == Interpolation::Nearest ? Rule::Nearest : linear);
}

}  // namespace tenon
