#include <tenon/creation.hpp>
#include <tenon/kernels/search.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/reduce.hpp>
#include <tenon/ops/search.hpp>
#include <tenon/ops/sort.hpp>

#include "core/checks.hpp"
#include "core/recorder.hpp"
#include "ops/axis_order.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

/// Where a bool vector is true.
Tensor positionsOfTrue(const Tensor& mask) {
  Tensor positions({sum(mask).item<std::int64_t>()}, DType::Int64, mask.device());
  if (positions.size() == 0 ||
      backend::tryDispatch<kernels::Nonzero, backend::Otherwise::BaseOrCompose>(DType::Bool, positions, mask))
    return positions;
  // Place 0 takes those that are false.
  const Tensor places = cumulativeSum(mask, 0) * mask;
  const TensorOptions here{DType::Int64, mask.device()};
  return scatter(zeros({positions.size() + 1}, here), places, arange(mask.size(), here), 0).slice(0, {.start = 1});
}

/// The rows of a matrix, each sorted into runs of equal values.
struct Runs {
  explicit Runs(const Tensor& rows) : order(argsort(rows)) {
    const Tensor sorted = takeAlongAxis(rows, order, 1);
    starts = pad(sorted.slice(1, {.start = 1}) != sorted.slice(1, {.stop = -1}), {{1, 0}}, {.value = true});
    ranks = scatter(order, order, cumulativeSum(starts, 1) - 1, 1);
  }

  Tensor order;
  Tensor starts;  ///< Whether a run starts at each place of the order.
  Tensor ranks;   ///< The run of each element.
};

/// One row whose elements compare as the columns of `rows` do. Each pass halves the rows, by joining their ranks.
Tensor columnKeys(Tensor rows) {
  if (rows.size(0) == 0) return zeros({1, rows.size(1)}, {DType::Int64, rows.device()});
  while (rows.size(0) > 1) {
    const Tensor ranks = pad(Runs(rows).ranks, {{0, rows.size(0) % 2}, {0, 0}});
    rows = ranks.slice(0, {.step = 2}) * ranks.size(1) + ranks.slice(0, {.start = 1, .step = 2});
  }
  return rows;
}

}  // namespace

Tensor nonzero(const Tensor& x) {
  detail::refuseWhileRecording("nonzero");
  static_cast<void>(workingDType("nonzero", kernels::Domain::All, x.dtype()));
  Tensor rest = positionsOfTrue(asDense(x, DType::Bool).view({x.size()}));
  if (x.rank() == 1) return rest.unsqueeze(0);
  Tensor indices({x.rank(), rest.size()}, DType::Int64, x.device());
  for (int axis = x.rank() - 1; axis > 0 && rest.size() > 0; --axis) {
    remainder(rest, x.size(axis), indices[axis]);
    rest = floorDivide(rest, x.size(axis));
  }
  if (x.rank() > 0) indices[0].copyCast(rest);
  return indices;
}

UniqueResult unique(const Tensor& x, std::optional<int> axis) {
  detail::refuseWhileRecording("unique");
  static_cast<void>(workingDType("unique", kernels::Domain::All, x.dtype()));
  const Tensor slices = axis ? x : x.reshape({x.size()});
  const int along = checkedAxis("unique", axis.value_or(0), slices.rank());
  const std::int64_t length = slices.size(along);
  const Shape inverseShape = axis ? Shape{length} : x.shape();
  if (length == 0) {
    const TensorOptions indices{DType::Int64, x.device()};
    return {slices.clone(), empty({0}, indices), empty(inverseShape, indices), empty({0}, indices)};
  }
  const Runs runs(columnKeys(moveAxis(slices, along, slices.rank() - 1).reshape({slices.size() / length, length})));
  const Tensor starts = positionsOfTrue(runs.starts[0]);
  const Tensor firsts = take(runs.order[0], starts, 0);
  const Tensor ends = pad(starts.slice(0, {.start = 1}), {{0, 1}}, {.value = length});
  return {take(slices, firsts, along), firsts, runs.ranks.view(inverseShape), ends - starts};
}

}  // namespace tenon
