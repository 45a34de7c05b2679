// The operators that move the cells of images and sequences about.

#include <algorithm>
#include <array>

#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

/// In the mode DCR a block's cells are the outer part of the channels, and in CRD the inner part.
bool isBlockInnermost(NodeInfo& node) { return node.choice<bool>("mode", {"DCR", "CRD"}); }

Kernel loadDepthToSpace(NodeInfo& node) {
  return [side = node.count("blocksize", 1), isInner = isBlockInnermost(node)](Call& in) {
    const Tensor& x = in[0];
    if (x.rank() != 4 || x.size(1) % (side * side) != 0)
      fail<ShapeError>("the input is {}, not images whose channels make blocks of {}", x.shape(), side);
    const auto [batch, channels, height, width] =
        std::array{x.size(0), x.size(1) / (side * side), x.size(2), x.size(3)};
    const Tensor cells = isInner ? x.reshape({batch, channels, side, side, height, width}).permute({0, 1, 4, 2, 5, 3})
                                 : x.reshape({batch, side, side, channels, height, width}).permute({0, 3, 4, 1, 5, 2});
    return cells.reshape({batch, channels, height * side, width * side});
  };
}

Kernel loadSpaceToDepth(NodeInfo& node) {
  return [side = node.count("blocksize", 1), isInner = isBlockInnermost(node)](Call& in) {
    const Tensor& x = in[0];
    if (x.rank() != 4 || x.size(2) % side != 0 || x.size(3) % side != 0)
      fail<ShapeError>("the input is {}, not images that make blocks of {}", x.shape(), side);
    const Tensor cells = x.reshape({x.size(0), x.size(1), x.size(2) / side, side, x.size(3) / side, side});
    return cells.permute(isInner ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4})
        .reshape({x.size(0), x.size(1) * side * side, cells.size(2), cells.size(4)});
  };
}

/// Adds windows, which are the last two axes as [places, taps], into one axis. Taps that no two windows share go in
/// together.
Tensor overlapAdd(const Tensor& x, const PlacedWindows& windows, int axis, std::int64_t length) {
  const std::int64_t stride = windows.strides[axis];
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  shape[-1] = windows.before[axis] + length + windows.after[axis];
  const Tensor sums = zeros(shape, like(x));
  const std::int64_t group = windows.dilations[axis] == 1 ? stride : 1;
  for (std::int64_t first = 0; first < x.size(-1) && x.size() > 0; first += group) {
    const Tensor taps = x.slice(-1, {first, first + group});
    sums.slice(-1, {.start = first * windows.dilations[axis]})
        .slidingWindows(-1, taps.size(-1), stride)
        .slice(-2, {.stop = x.size(-2)}) += taps;
  }
  return sums.slice(-1, {windows.before[axis], windows.before[axis] + length});
}

Kernel loadCol2Im(NodeInfo& node) {
  return [attributes = WindowAttributes(node)](Call& in) {
    const Dims lengths = dimsOf(in.values(1));
    const Dims block = dimsOf(in.values(2));
    const auto isOutOfRange = [](std::int64_t extent) { return extent < 1 || extent > INT32_MAX; };
    if (block.empty() || block.size() > 3 || block.size() != lengths.size() ||
        std::ranges::any_of(block, isOutOfRange) || std::ranges::any_of(lengths, isOutOfRange)) {
      fail<ShapeError>("the image {} and the block {} are not of the same 1 to 3 axes", lengths, block);
    }
    requireRank("the input", in[0], 3, 3);
    Shape shape{1, 1};
    for (const std::int64_t length : lengths) shape.append(length);
    const PlacedWindows windows(attributes, shape, block);
    shape = {in[0].size(0), in[0].size(1)};
    for (const std::int64_t taps : block) shape[1] /= taps, shape.append(taps);
    for (int axis = 0; axis < block.size(); ++axis) shape.append(windows.places(axis, lengths[axis]));
    Tensor x = widened(in[0]).reshape(shape);
    for (int axis = 0, left = block.size(); left > 0; ++axis, --left) {
      const int last = x.rank() - 1;
      x = overlapAdd(movedAxis(movedAxis(x, 2 + left, last), 2, last), windows, axis, lengths[axis]);
    }
    return asDType(x, in[0].dtype());
  };
}

Kernel loadCenterCropPad(NodeInfo& node) {
  return [given = dimsOf(node.integers("axes"))](Call& in) {
    Tensor x = in[0];
    const Axes axes = given.empty() ? axesBetween(0, x.rank()) : given;
    const Dims wanted = dimsOf(in.values(1));
    if (wanted.size() != axes.size() || std::ranges::any_of(wanted, [](std::int64_t n) { return n < 0; }))
      fail<ShapeError>("the shape {} is not a length for each of the axes {}", wanted, axes);
    std::vector<PadWidth> widths(x.rank());
    for (int i = 0; i < axes.size(); ++i) {
      const int axis = axisOf(axes[i], x.rank());
      const std::int64_t spare = x.size(axis) - wanted[i];
      if (spare > 0) x = x.slice(axis, {spare / 2, spare / 2 + wanted[i]});
      if (spare < 0) widths[axis] = {-spare / 2, -spare + spare / 2};
    }
    return pad(x, widths);
  };
}

Kernel loadReverseSequence(NodeInfo& node) {
  const std::int64_t time = node.integer("time_axis", 0);
  if ((time != 0 && time != 1) || node.integer("batch_axis", 1) != 1 - time)
    throw UnsupportedError("time_axis and batch_axis are not 0 and 1");
  return [axis = static_cast<int>(time)](Call& in) {
    const Tensor& x = in[0];
    requireRank("the input", x, 2, kMaxRank);
    requireShape("the lengths", in[1], {x.size(1 - axis)});
    const Tensor steps = alongAxis(iota(x.size(axis), in.device()), axis, x.rank());
    const Tensor lengths = alongAxis(withoutWrapping(in[1]), 1 - axis, x.rank());
    return takeAlongAxis(x, where(steps < lengths, lengths - 1 - steps, steps), axis);
  };
}

}  // namespace

Operators rearrangeOperators() {
  return {
      {"CenterCropPad",
       {.since = 18, .minInputs = 2, .maxInputs = 2, .load = loadCenterCropPad, .hostInputs = {1}, .grows = true}},
      {"Col2Im",
       {.since = 18, .minInputs = 3, .maxInputs = 3, .load = loadCol2Im, .hostInputs = {1, 2}, .grows = true}},
      {"DepthToSpace", {1, 1, 1, loadDepthToSpace}},
      {"ReverseSequence", {10, 2, 2, loadReverseSequence}},
      {"SpaceToDepth", {1, 1, 1, loadSpaceToDepth}},
  };
}

}  // namespace tenon::onnx
