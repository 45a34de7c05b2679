#include <tenon/creation.hpp>
#include <tenon/kernels/sort.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/sort.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/axis_order.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

/// Each row's stable order, by a bitonic network. In this form every exchange puts the earlier element in the earlier
/// place, so a length that is no power of two needs no padding.
Tensor composeArgsort(Tensor values, bool descending) {
  const std::int64_t length = values.size(1);
  const Tensor places = arange(length, {.device = values.device()});
  Tensor indices = places.expand(values.shape());
  const auto precedes = [&](const Tensor& a, const Tensor& b) {
    const auto [low, high] = descending ? std::tie(b, a) : std::tie(a, b);
    return isFloat(a.dtype()) ? (low < high) | (isnan(high) & ~isnan(low)) : low < high;
  };
  const auto exchange = [&](std::int64_t mask) {
    const Tensor partners = where((places ^ mask) < length, places ^ mask, places);
    const Tensor rivals = take(values, partners, 1);
    const Tensor rivalIndices = take(indices, partners, 1);
    const Tensor rivalLeads = precedes(rivals, values) | (~precedes(values, rivals) & (rivalIndices < indices));
    const Tensor swaps = rivalLeads == (partners > places);
    values = where(swaps, rivals, values);
    indices = where(swaps, rivalIndices, indices);
  };
  for (std::int64_t sorted = 1; sorted < length; sorted *= 2) {
    exchange(2 * sorted - 1);
    for (std::int64_t distance = sorted / 2; distance > 0; distance /= 2) exchange(distance);
  }
  return indices;
}

/// The first `k` indices of the order along an axis, or all of them.
Tensor order(std::string_view op, const Tensor& x, const SortOptions& options, std::optional<std::int64_t> k = {}) {
  const DType dtype = workingDType(op, kernels::Domain::All, x.dtype());
  const int axis = checkedAxis(op, options.axis, x.rank());
  if (k && (*k < 0 || *k > x.size(axis))) fail<ShapeError>(op, "k is {}, for axis {} of {}", *k, axis, x.shape());
  const Tensor lines = moveAxis(x, axis, x.rank() - 1);
  Shape shape = lines.shape();
  shape[-1] = k.value_or(shape[-1]);
  const Tensor indices(shape, DType::Int64, x.device());
  if (indices.size() > 0) {
    Tensor rows = indices.view({-1, shape[-1]});
    const Tensor values = lines.contiguous().view({rows.size(0), -1});
    if (!backend::tryDispatch<kernels::Argsort, backend::Otherwise::BaseOrCompose>(dtype, rows, values,
                                                                                   options.descending)) {
      rows.copyCast(composeArgsort(values, options.descending).slice(1, {.stop = shape[-1]}));
    }
  }
  return moveAxis(indices, x.rank() - 1, axis).contiguous();
}

}  // namespace

Tensor sort(const Tensor& x, const SortOptions& options) {
  return takeAlongAxis(x, order("sort", x, options), options.axis);
}

Tensor argsort(const Tensor& x, const SortOptions& options) { return order("argsort", x, options); }

TopkResult topk(const Tensor& x, std::int64_t k, const TopkOptions& options) {
  const Tensor indices = order("topk", x, {options.axis, options.largest}, k);
  return {takeAlongAxis(x, indices, options.axis), indices};
}

}  // namespace tenon
