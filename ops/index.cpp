#include <tenon/kernels/index.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/indices.hpp"
#include "ops/promotion.hpp"

namespace tenon {

Tensor saturatedToInt64(const Tensor& integers) {
  return asDType(integers.dtype() == DType::UInt64 ? minimum(integers, INT64_MAX) : integers, DType::Int64);
}

Tensor checkedIndices(std::string_view op, const Tensor& x, const Tensor& indices) {
  requireSameDevice(op, x, indices);
  if (!isInteger(indices.dtype())) fail<DTypeError>(op, "the indices are {}, not integers", indices.dtype());
  return saturatedToInt64(indices);
}

namespace {

/// The shape that `x` and `indices` broadcast to along the other axes, with the indices' extent along `axis`.
Shape itemsShape(std::string_view op, const Tensor& x, const Tensor& indices, int axis) {
  bool fits = x.rank() == indices.rank();
  Shape shape = indices.shape();
  for (int other = 0; fits && other < x.rank(); ++other) {
    if (other != axis && shape[other] == 1) shape[other] = x.size(other);
    fits = other == axis || x.size(other) == 1 || x.size(other) == shape[other];
  }
  if (!fits) fail<ShapeError>(op, "indices of {} do not fit {} along axis {}", indices.shape(), x.shape(), axis);
  return shape;
}

Tensor gatherAs(const char* op, const Tensor& x, const Tensor& indices, int axis) {
  Shape shape = itemsShape(op, x, indices, axis);
  Tensor items(shape, x.dtype(), x.device());
  if (items.size() == 0) return items;
  shape[axis] = x.size(axis);
  backend::dispatch<kernels::Gather>(x.dtype(), items, x.expand(shape), indices.expand(items.shape()), axis, op);
  return items;
}

template <class Kernel>
Tensor scatterWith(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis, Out out) {
  constexpr std::string_view kOp = Kernel::name;
  axis = checkedAxis(kOp, axis, x.rank());
  requireSameDevice(kOp, x, updates);
  if (promote(kOp, x.dtype(), updates.dtype()) != x.dtype() && isFloat(x.dtype()) != isFloat(updates.dtype())) {
    fail<DTypeError>(kOp, "updates of {} do not go into {}; cast them with to()", updates.dtype(), x.dtype());
  }
  Tensor positions = checkedIndices(kOp, x, indices);
  const Shape shape = itemsShape(kOp, x, indices, axis);
  Shape lines = shape;
  lines[axis] = x.size(axis);
  if (lines != x.shape())
    fail<ShapeError>(kOp, "indices of {} do not fit {} along axis {}", indices.shape(), x.shape(), axis);
  requireBroadcast(kOp, updates.shape(), shape);
  Tensor items = asDType(updates, x.dtype());

  Tensor* const given = out.get();
  if (given != nullptr) requireOut(kOp, *given, x.shape(), x.dtype(), x.device());
  const bool inPlace = given != nullptr && isSameView(*given, x);
  Tensor table = inPlace ? x : x.clone();
  for (Tensor* input : {&positions, &items}) {
    if (mayOverlap(table, *input)) *input = input->clone();
  }
  if (shape.product() > 0)
    backend::dispatch<Kernel>(x.dtype(), table, items.expand(shape), positions.expand(shape), axis);
  if (given == nullptr) return table;
  given->copyCast(table);
  return *given;
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  axis = checkedAxis("take", axis, x.rank());
  Shape line = Shape::filled(x.rank(), 1);
  line[axis] = indices.size();
  Shape shape = x.shape();
  shape.erase(axis);
  for (int i = 0; i < indices.rank(); ++i) shape.insert(axis + i, indices.size(i));
  return gatherAs("take", x, checkedIndices("take", x, indices).reshape(line), axis).view(shape);
}

Tensor takeAlongAxis(const Tensor& x, const Tensor& indices, int axis) {
  return gatherAs("takeAlongAxis", x, checkedIndices("takeAlongAxis", x, indices),
                  checkedAxis("takeAlongAxis", axis, x.rank()));
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis, Out out) {
  return scatterWith<kernels::Scatter>(x, indices, updates, axis, out);
}

Tensor scatterAdd(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis, Out out) {
  static_cast<void>(workingDType("scatterAdd", kernels::Domain::Numbers, x.dtype()));
  return scatterWith<kernels::ScatterAdd>(x, indices, updates, axis, out);
}

void kernels::throwBadIndex(std::string_view op, std::int64_t index, std::int64_t extent) {
  fail<IndexError>(op, "index {} is out of range for an axis of {}", index, extent);
}

}  // namespace tenon
