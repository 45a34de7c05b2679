#include <algorithm>

#include <tenon/kernels/resize.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>

#include "ops/axis_order.hpp"

namespace tenon::kernels {
namespace {

Tensor composeResize(Tensor x, const std::vector<ResizedAxis>& axes) {
  for (const auto& [axis, taps] : axes) {
    const Tensor& places = taps.places.value();
    Shape column = Shape::filled(x.rank() - axis, 1);
    column[0] = places.size(1);
    Tensor sum = take(x, places[0], axis);
    if (taps.weights) sum = sum * taps.weights.value()[0].view(column);
    for (std::int64_t k = 1; k < places.size(0); ++k)
      sum += take(x, places[k], axis) * taps.weights.value()[k].view(column);
    x = sum;
  }
  return x;
}

/// One call of the kernel, for one axis or for two that are adjacent.
std::optional<Tensor> tryResizePass(const Tensor& x, const ResizedAxis& first, const ResizedAxis& last) {
  const auto extents = [&](int begin, int end) {
    return Shape(x.shape().begin() + begin, x.shape().begin() + end).product();
  };
  Shape shape = x.shape();
  for (const ResizedAxis* each : {&first, &last}) shape[each->axis] = each->taps.places.value().size(1);
  Tensor result(shape, last.taps.weights.value_or(x).dtype(), x.device());
  if (result.size() == 0) return result;

  const std::int64_t outer = extents(0, first.axis);
  const std::int64_t inner = extents(last.axis + 1, x.rank());
  const bool isPair = first.axis != last.axis;
  const bool goesDown = isPair || inner > 1;
  const bool goesAcross = isPair || inner == 1;
  const auto folded = [&](const Tensor& t) {
    return t.view({outer, goesDown ? t.size(first.axis) : 1, goesAcross ? t.size(last.axis) : 1, inner});
  };
  Tensor out = folded(result);
  const bool ran = backend::tryDispatch<Resize>(out.dtype(), out, folded(x), goesDown ? first.taps : ResizeTaps{},
                                                goesAcross ? last.taps : ResizeTaps{});
  return ran ? std::optional(result) : std::nullopt;
}

/// For a row-major `x`, from its innermost axes out.
std::optional<Tensor> tryResize(const Tensor& x, std::vector<ResizedAxis> axes) {
  std::ranges::stable_sort(axes, std::greater(), &ResizedAxis::axis);
  std::optional<Tensor> result = x;
  for (std::size_t i = 0; result && i < axes.size(); ++i) {
    const ResizedAxis& last = axes[i];
    if (i + 1 < axes.size() && axes[i + 1].axis + 1 == last.axis) ++i;
    result = tryResizePass(*result, axes[i], last);
  }
  return result;
}

}  // namespace

Tensor resize(const Tensor& x, const std::vector<ResizedAxis>& axes) {
  if (axes.empty() || x.size() == 0) return composeResize(x, axes);
  if (x.rank() < 3 || !isChannelsLast(x)) {
    const std::optional<Tensor> result = tryResize(x.contiguous(), axes);
    return result ? *result : composeResize(x, axes);
  }
  const int last = x.rank() - 1;
  std::vector<ResizedAxis> moved = axes;
  for (auto& [axis, taps] : moved) axis = axis == 0 ? 0 : axis == 1 ? last : axis - 1;
  const std::optional<Tensor> result = tryResize(moveAxis(x, 1, last).contiguous(), moved);
  return result ? moveAxis(*result, last, 1) : composeResize(x, axes);
}

}  // namespace tenon::kernels
