#include <algorithm>

#include <tenon/creation.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

Tensor join(std::string_view op, const std::vector<Tensor>& parts, int axis, bool isNewAxis) {
  if (parts.empty()) fail<ValueError>(op, "there are no tensors to join");
  const Tensor& first = parts.front();
  axis = checkedAxis(op, axis, first.rank() + (isNewAxis ? 1 : 0));
  DType dtype = first.dtype();
  std::int64_t total = 0;
  for (const Tensor& part : parts) {
    requireSameDevice(op, first, part);
    dtype = promote(op, dtype, part.dtype());
    Shape expected = first.shape();
    if (!isNewAxis && part.rank() == first.rank()) expected[axis] = part.size(axis);
    if (part.shape() != expected) {
      fail<ShapeError>(op, "the shapes {} and {} cannot join along axis {}", first.shape(), part.shape(), axis);
    }
    total += isNewAxis ? 1 : part.size(axis);
  }
  Shape shape = (isNewAxis ? first.unsqueeze(axis) : first).shape();
  shape[axis] = total;
  Tensor result(shape, dtype, first.device());
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    const Tensor block = isNewAxis ? part.unsqueeze(axis) : part;
    result.slice(axis, {start, start + block.size(axis)}).copyCast(block);
    start += block.size(axis);
  }
  return result;
}

/// Fills `line` from `filled` on, along `axis`. Its first `filled` items are set, and the last `period + 1` of them
/// are the data.
void padEnd(const Tensor& line, int axis, std::int64_t filled, std::int64_t period, const PadOptions& options) {
  Tensor rest = line.slice(axis, {.start = filled});
  if (options.mode == PadMode::Constant) return rest.fill(options.value);
  if (rest.size() == 0) return;
  if (options.mode == PadMode::Edge || period == 0) return rest.copyCast(line.slice(axis, {filled - 1, filled}));
  for (std::int64_t mirrored = period; filled < line.size(axis); filled += mirrored, mirrored *= 2) {
    const std::int64_t count = std::min(mirrored, line.size(axis) - filled);
    line.slice(axis, {filled, filled + count}).copyCast(line.slice(axis, {filled - 1 - count, filled - 1}).flip(axis));
  }
}

Tensor keepTriangle(std::string_view op, const Tensor& x, std::int64_t diagonal, bool lower) {
  if (x.rank() < 2) fail<ShapeError>(op, "the shape {} has no matrices", x.shape());
  diagonal = std::clamp(diagonal, -x.size(-2), x.size(-1));
  if (x.size() == 0) return Tensor(x.shape(), x.dtype(), x.device());
  const TensorOptions here{.device = x.device()};
  // The mask is the same along each diagonal, so its rows are windows of one line.
  const Tensor diagonals = arange(1 - x.size(-2), x.size(-1), 1, here);
  const Tensor isKept = (lower ? diagonals <= diagonal : diagonals >= diagonal).slidingWindows(0, x.size(-1)).flip(0);
  if (!kernels::isFloat8(x.dtype())) return where(isKept, x, false, Tensor(x.shape(), x.dtype(), x.device()));
  // `where` takes no float8, and a cast there and back would saturate. So the rest come from a column of zeros.
  return takeAlongAxis(pad(x, {{0, 1}}), where(isKept, arange(x.size(-1), here), -1).expand(x.shape()), -1);
}

/// One pass for each axis that repeats. Each at least doubles the size, so together they cost less than two of the
/// last.
Tensor tileByAxis(Tensor x, const Shape& shape) {
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    Shape grown = x.shape();
    grown[axis] = shape[axis];
    const Tensor rows = x.reshape({Shape(grown.begin(), grown.begin() + axis).product(), 1, -1});
    x = rows.expand({rows.size(0), shape[axis] / x.size(axis), rows.size(2)}).contiguous().view(grown);
  }
  return x;
}

}  // namespace

Tensor concat(const std::vector<Tensor>& parts, int axis) { return join("concat", parts, axis, false); }
Tensor stack(const std::vector<Tensor>& parts, int axis) { return join("stack", parts, axis, true); }

std::vector<Tensor> split(const Tensor& x, std::int64_t count, int axis) {
  const std::int64_t extent = x.size(checkedAxis("split", axis, x.rank()));
  if (count < 1 || extent % count != 0) {
    fail<ShapeError>("split", "axis {} of {} does not make {} equal parts", axis, x.shape(), count);
  }
  return splitSizes(x, std::vector(static_cast<std::size_t>(count), extent / count), axis);
}

std::vector<Tensor> splitSizes(const Tensor& x, const std::vector<std::int64_t>& sizes, int axis) {
  const std::int64_t extent = x.size(checkedAxis("split", axis, x.rank()));
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > extent - start) break;
    parts.push_back(x.slice(axis, {start, start + size}));
    start += size;
  }
  if (parts.size() != sizes.size() || start != extent) {
    fail<ShapeError>("split", "the sizes {} do not add up to axis {} of {}", sizes, axis, x.shape());
  }
  return parts;
}

Tensor tile(const Tensor& x, const Dims& repeats) {
  checkedSize("tile", repeats, x.dtype());
  Tensor block = x;
  while (block.rank() < repeats.size()) block = block.unsqueeze(0);
  Shape shape = block.shape();
  for (int axis = -repeats.size(); axis < 0; ++axis) {
    shape[axis] = checkedSize("tile", {shape[axis], repeats[axis]}, x.dtype());
  }
  Tensor result(shape, x.dtype(), x.device());
  if (result.size() == 0) return result;

  // Each repeat is a loop around its axis, along which the source stands still.
  Layout from{{}, {}, block.layout().offset};
  for (int axis = -shape.size(); axis < 0; ++axis) {
    for (const auto& [extent, stride] : {std::pair{shape[axis] / block.size(axis), std::int64_t{0}},
                                         std::pair{block.size(axis), block.strides()[axis]}}) {
      if (extent == 1) continue;
      if (from.shape.size() == kMaxRank) return tileByAxis(block, shape);
      from.shape.append(extent);
      from.strides.append(stride);
    }
  }
  result.view(from.shape).copyCast(x.withLayout(from));
  return result;
}

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, const PadOptions& options) {
  if (std::ssize(widths) > x.rank()) fail<ShapeError>("pad", "{} widths are too many for {}", widths.size(), x.shape());
  const int firstAxis = x.rank() - static_cast<int>(widths.size());
  const auto widthOf = [&](int axis) { return widths[static_cast<std::size_t>(axis - firstAxis)]; };
  Shape shape = x.shape();
  for (int axis = firstAxis; axis < x.rank(); ++axis) {
    const auto [before, after] = widthOf(axis);
    if (std::min(before, after) < 0 || std::max(before, after) > INT64_MAX / 4) {
      fail<ValueError>("pad", "the widths {} and {} are out of range", before, after);
    }
    if (options.mode != PadMode::Constant && shape[axis] == 0 && before + after > 0) {
      fail<ShapeError>("pad", "axis {} of {} has no edge to extend", axis, x.shape());
    }
    shape[axis] += before + after;
  }

  Tensor result(shape, x.dtype(), x.device());
  // The part of the result that is whole along the axes before `axis`, and unpadded along the others.
  const auto paddedUpTo = [&](int axis) {
    Tensor part = result;
    for (; axis < x.rank(); ++axis)
      part = part.slice(axis, {widthOf(axis).before, widthOf(axis).before + x.size(axis)});
    return part;
  };
  paddedUpTo(firstAxis).copyCast(x);
  for (int axis = firstAxis; axis < x.rank(); ++axis) {
    const Tensor line = paddedUpTo(axis + 1);
    padEnd(line, axis, widthOf(axis).before + x.size(axis), x.size(axis) - 1, options);
    padEnd(line.flip(axis), axis, widthOf(axis).after + x.size(axis), x.size(axis) - 1, options);
  }
  return result;
}

Tensor tril(const Tensor& x, std::int64_t diagonal) { return keepTriangle("tril", x, diagonal, true); }
Tensor triu(const Tensor& x, std::int64_t diagonal) { return keepTriangle("triu", x, diagonal, false); }

}  // namespace tenon
