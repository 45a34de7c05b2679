#include <tenon/creation.hpp>
#include <tenon/kernels/attention.hpp>
#include <tenon/ops/attention.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>

#include "core/checks.hpp"
#include "ops/heads.hpp"

namespace tenon {
namespace {

void composeSliceUpdate(Tensor& x, const Tensor& updates, const Tensor& starts, int axis) {
  const auto along = [&](const Tensor& values, int place) {
    Shape shape = Shape::filled(x.rank(), 1);
    shape[place] = values.size();
    return values.reshape(shape);
  };
  const std::int64_t count = updates.size(axis);
  const Tensor first = along(starts, 0);
  const Tensor places = first + along(arange(count, {DType::Int64, x.device()}), axis);
  scatter(x, where((first >= 0) & (first <= x.size(axis) - count), places, x.size(axis)), updates, axis, x);
}

}  // namespace

void sliceUpdate(const Tensor& x, const Tensor& updates, const Tensor& start, int axis) {
  constexpr std::string_view kOp = kernels::SliceUpdate::name;
  axis = checkedAxis(kOp, axis, x.rank());
  requireSameDevice(kOp, x, updates);
  requireSameDevice(kOp, x, start);
  requireWritable(kOp, x);
  Shape shape = x.shape();
  if (updates.rank() == x.rank()) shape[axis] = std::min(updates.size(axis), x.size(axis));
  if (updates.shape() != shape)
    fail<ShapeError>(kOp, "updates of {} do not fit {} along axis {}", updates.shape(), x.shape(), axis);
  if (isFloat(updates.dtype()) && !isFloat(x.dtype()))
    fail<DTypeError>(kOp, "updates of {} do not go into {}; cast them with to()", updates.dtype(), x.dtype());
  Tensor starts = checkedPerItem(kOp, "start", start, axis == 0 ? 1 : x.size(0));
  if (updates.size() == 0) return;

  Tensor items = asDType(updates, x.dtype());
  for (Tensor* input : {&starts, &items}) {
    if (mayOverlap(x, *input)) *input = input->clone();
  }
  Tensor table = x;
  if (axis == 0) table = table.unsqueeze(0), items = items.unsqueeze(0), axis = 1;
  if (!backend::tryDispatch<kernels::SliceUpdate, backend::Otherwise::BaseOrCompose>(x.dtype(), table, items, starts,
                                                                                     axis))
    composeSliceUpdate(table, items, starts, axis);
}

}  // namespace tenon
