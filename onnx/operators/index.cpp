#include <tenon/kernels/scatter_reduce.hpp>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

Kernel loadGather(NodeInfo& node) {
  return [axis = node.axis(0)](Call& in) {
    return in.isKnown(1) && in.like(1).rank() == 0 ? in[0].select(axis, in.value(1)) : take(in[0], in[1], axis);
  };
}

/// The part of `x` that indices along `axis` cover along the other axes.
Tensor coveredBy(Tensor x, const Tensor& indices, int axis) {
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    if (indices.rank() != x.rank() || indices.size(other) > x.size(other))
      fail<ShapeError>("the indices {} do not fit the data {}", indices.shape(), x.shape());
    x = x.slice(other, {.stop = indices.size(other)});
  }
  return x;
}

Kernel loadGatherElements(NodeInfo& node) {
  return [axis = node.axis(0)](Call& in) {
    return takeAlongAxis(coveredBy(in[0], in[1], axisOf(axis, in[0].rank())), in[1], axis);
  };
}

/// For the tuples along the last axis of `indices`, which index the axes of `x` from `first` on: their positions
/// among all such tuples. One that is out of range gets a position that is.
Tensor positionsOf(const Tensor& indices, const Tensor& x, int first) {
  if (indices.rank() <= first || indices.size(-1) > x.rank() - first)
    fail<ShapeError>("the indices {} do not fit the data {}", indices.shape(), x.shape());
  const Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  if (indices.size(-1) == 0) return zeros(shape, {DType::Int64, x.device()});
  Tensor positions;
  Tensor isInRange;
  for (int k = 0; k < indices.size(-1); ++k) {
    const Tensor index = asDType(indices.select(-1, k), DType::Int64);
    const std::int64_t extent = x.size(first + k);
    const Tensor place = where(index < 0, index + extent, index);
    const Tensor fits = (place >= 0) & (place < extent);
    positions = k == 0 ? place : positions * extent + place;
    isInRange = k == 0 ? fits : isInRange & fits;
  }
  return where(isInRange, positions, INT64_MAX);
}

/// The extents from `first` up to `end`.
Shape part(const Tensor& x, std::int64_t first, std::int64_t end) {
  return {x.shape().begin() + first, x.shape().begin() + end};
}

Kernel loadGatherND(NodeInfo& node) {
  const std::int64_t given = node.integer("batch_dims", 0);
  if (given < 0 || given > kMaxRank) fail<UnsupportedError>("batch_dims is {}", given);
  return [batch = static_cast<int>(given)](Call& in) {
    const Tensor& x = in[0];
    const Tensor positions = positionsOf(in[1], x, batch);
    const std::int64_t rest = batch + in[1].size(-1);
    const Tensor table =
        x.reshape({part(x, 0, batch).product(), part(x, batch, rest).product(), part(x, rest, x.rank()).product()});
    Shape shape = positions.shape();
    for (const std::int64_t extent : part(x, rest, x.rank())) shape.append(extent);
    return takeAlongAxis(table, flattened(positions, batch).unsqueeze(2), 1).view(shape);
  };
}

enum class ScatterReduction { None, Add, Multiply, Maximum, Minimum, Mean };

ScatterReduction reductionOf(NodeInfo& node) {
  return node.choice<ScatterReduction>("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

/// For the reductions that `scatter` and `scatterAdd` lack. False if the backend has no kernel for it.
bool tryScatterReduce(Tensor& table, const Tensor& indices, const Tensor& updates, int axis,
                      ScatterReduction reduction) {
  using Fold = kernels::ScatterReduce::Fold;
  const bool isRegular = isInteger(indices.dtype()) && indices.dtype() != DType::UInt64 && indices.size() > 0 &&
                         indices.rank() == table.rank() && updates.shape() == indices.shape() &&
                         updates.dtype() == table.dtype();
  const Fold fold = reduction == ScatterReduction::Multiply  ? Fold::Multiply
                    : reduction == ScatterReduction::Minimum ? Fold::Minimum
                                                             : Fold::Maximum;
  return isRegular && backend::tryDispatch<kernels::ScatterReduce>(table.dtype(), table, updates,
                                                                   asDType(indices, DType::Int64), axis, fold);
}

/// In place. `indices` and `updates` have one shape.
void scatterInto(Tensor table, Tensor indices, Tensor updates, int axis, ScatterReduction reduction) {
  if (reduction == ScatterReduction::Add && table.dtype() != DType::Bool)
    return static_cast<void>(scatterAdd(table, indices, updates, axis, table));
  if (reduction == ScatterReduction::Mean) {  // The old value counts too.
    const DType wide = isFloat(table.dtype())           ? DType::Float64
                       : table.dtype() == DType::UInt64 ? DType::UInt64
                                                        : DType::Int64;
    const TensorOptions options{wide, table.device()};
    const Tensor totals = scatterAdd(table.to(wide), indices, updates, axis);
    const Tensor counts = scatterAdd(ones(table.shape(), options), indices, ones({}, options), axis);
    return table.copyCast(isFloat(wide) ? totals / counts : floorDivide(totals, counts));
  }
  if (reduction != ScatterReduction::None) {
    if (tryScatterReduce(table, indices, updates, axis, reduction)) return;
    // With equal indices side by side, a scan by doubling leaves their whole result in the last, which is the one that
    // wins.
    const bool isBool = table.dtype() == DType::Bool;
    const auto combine = reduction == ScatterReduction::Multiply  ? (isBool ? minimum : multiply)
                         : reduction == ScatterReduction::Minimum ? minimum
                                                                  : maximum;
    const Tensor places = asDType(indices, DType::Int64) % table.size(axis);
    const Tensor order = argsort(places, {axis});
    const Tensor sorted = takeAlongAxis(places, order, axis);
    indices = takeAlongAxis(indices, order, axis);
    updates = widened(takeAlongAxis(updates, order, axis));
    for (std::int64_t gap = 1; gap < updates.size(axis); gap *= 2) {
      const auto later = [&](const Tensor& x) { return x.slice(axis, {.start = gap}); };
      const auto earlier = [&](const Tensor& x) { return x.slice(axis, {.stop = -gap}); };
      where(later(sorted) == earlier(sorted), combine(earlier(updates), later(updates), {}), later(updates),
            later(updates));
    }
    updates = asDType(combine(takeAlongAxis(table, indices, axis), updates, {}), table.dtype());
  }
  scatter(table, indices, updates, axis, table);
}

Kernel loadScatterElements(NodeInfo& node) {
  return [given = node.axis(0), reduction = reductionOf(node)](Call& in) {
    const int axis = axisOf(given, in[0].rank());
    Tensor result = in[0].clone();
    scatterInto(coveredBy(result, in[1], axis), in[1], in[2], axis, reduction);
    return result;
  };
}

Kernel loadScatterND(NodeInfo& node) {
  return [reduction = reductionOf(node)](Call& in) {
    Tensor result = in[0].clone();
    const Tensor positions = positionsOf(in[1], result, 0);
    const Tensor table = flattened(result, static_cast<int>(in[1].size(-1)));
    const Shape shape{positions.size(), table.size(1)};
    scatterInto(table, positions.reshape({shape[0], 1}).expand(shape), in[2].reshape(shape), 0, reduction);
    return result;
  };
}

Kernel loadTopK(NodeInfo& node) {
  node.ignore("sorted");  // It always is.
  const std::int64_t k = node.opset < 10 ? node.required<std::int64_t>("k") : 0;
  return [k, options = TopkOptions{node.axis(-1), node.flag("largest", true)}](Call& in) -> Outputs {
    const auto [values, indices] = topk(in[0], in.value(1, k), options);
    return {values, indices};
  };
}

}  // namespace

Operators indexOperators() {
  return {
      {"Gather", {1, 2, 2, loadGather}},           {"GatherElements", {11, 2, 2, loadGatherElements}},
      {"GatherND", {11, 2, 2, loadGatherND}},      {"ScatterElements", {11, 3, 3, loadScatterElements}},
      {"ScatterND", {11, 3, 3, loadScatterND}},    {"TopK", {1, 1, 2, loadTopK, /*hostInputs=*/{1}}},
      {"Scatter", {9, 3, 3, loadScatterElements}},
  };
}

}  // namespace tenon::onnx
