// The operators that sample an image at computed points.

#include <algorithm>
#include <array>

#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

Kernel loadGridSample(NodeInfo& node) {
  const auto mode = node.choice<std::size_t>("mode", {"linear", "bilinear", "cubic", "bicubic", "nearest"});
  const GridSampleOptions options{std::array{GridMode::Linear, GridMode::Cubic, GridMode::Nearest}.at(mode / 2),
                                  node.choice<GridPadding>("padding_mode", {"zeros", "border", "reflection"}),
                                  node.flag("align_corners")};
  return [options](Call& in) { return asDType(gridSample(in[0], in[1], options), in[0].dtype()); };
}

Kernel loadAffineGrid(NodeInfo& node) {
  return [alignsCorners = node.flag("align_corners")](Call& in) {
    const Shape image = dimsOf(in.values(1));
    if (image.size() != 4 && image.size() != 5) fail<ShapeError>("the size is {}, not of 2 or 3 spatial axes", image);
    const int axes = image.size() - 2;
    requireShape("theta", in[0], {image[0], axes, axes + 1});
    const Tensor theta = widened(in[0]);
    const auto columnOf = [&](int k) {
      return theta.select(2, k).reshape(axes == 2 ? Shape{image[0], 1, 1, axes} : Shape{image[0], 1, 1, 1, axes});
    };
    Tensor grid = columnOf(axes);
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t length = image[axis + 2];
      if (length < 0) fail<ShapeError>("the size is {}", image);
      const Tensor steps = iota(length, in.device(), theta.dtype()) * 2;
      const Tensor places =
          alignsCorners ? steps / std::max<std::int64_t>(length - 1, 1) - 1 : (steps + 1) / length - 1;
      grid = grid + alongAxis(places, axis, axes + 1) * columnOf(axes - 1 - axis);
    }
    return asDType(grid, in[0].dtype());
  };
}

/// It samples each window's taps into the columns of a matrix, which the weights multiply.
Kernel loadDeformConv(NodeInfo& node) {
  enum Input : std::size_t { kX, kWeight, kOffsets, kBias, kMask };
  return [attributes = WindowAttributes(node), groups = node.count("group", 1, 1),
          offsetGroups = node.count("offset_group", 1, 1)](Call& in) {
    const Tensor x = widened(in[kX]);
    const Tensor& weight = in[kWeight];
    requireRank("the input", x, 3, 5);
    requireRank("the weight", weight, x.rank(), x.rank());
    const PlacedWindows windows(attributes, x.shape(), {weight.shape().begin() + 2, weight.shape().end()});
    const int axes = x.rank() - 2;
    const std::int64_t batch = x.size(0);
    const std::int64_t taps = windows.kernel.product();
    if (x.size(1) % offsetGroups != 0 || weight.size(1) * groups != x.size(1) || weight.size(0) % groups != 0)
      fail<ShapeError>("the input {} and the weight {} do not suit {} and {} groups", x.shape(), weight.shape(), groups,
                       offsetGroups);
    Shape shape{batch, offsetGroups * taps * axes};
    for (int axis = 0; axis < axes; ++axis) shape.append(windows.places(axis, x.size(axis + 2)));
    requireShape("the offsets", in[kOffsets], shape);
    const Shape places(shape.begin() + 2, shape.end());
    const std::int64_t count = places.product();

    const Tensor offsets = widened(in[kOffsets]).reshape({batch * offsetGroups, taps, axes, count});
    std::vector<Tensor> coordinates;
    for (std::int64_t axis = axes - 1, tapStep = 1, placeStep = 1; axis >= 0; --axis) {
      const Tensor tap = floorDivide(iota(taps, in.device()), tapStep) % windows.kernel[axis];
      const Tensor place = floorDivide(iota(count, in.device()), placeStep) % places[axis];
      const Tensor cells =
          tap.unsqueeze(1) * windows.dilations[axis] + (place * windows.strides[axis] - windows.before[axis]);
      coordinates.push_back(((offsets.select(2, axis) + asDType(cells, x.dtype())) * 2 + 1) / x.shape()[axis + 2] - 1);
      tapStep *= windows.kernel[axis];
      placeStep *= places[axis];
    }
    Shape images = x.shape();
    images[0] *= offsetGroups;
    images[1] /= offsetGroups;
    Shape points = Shape::filled(x.rank(), 1);
    points[0] = images[0], points[1] = taps * count, points[-1] = axes;
    Tensor columns = gridSample(x.reshape(images), stack(coordinates, -1).view(points))
                         .reshape({images[0], images[1], taps * count});
    if (in.has(kMask)) {
      shape[1] = offsetGroups * taps;
      requireShape("the mask", in[kMask], shape);
      columns = columns * in[kMask].reshape({images[0], 1, taps * count});
    }
    shape[1] = weight.size(0);
    const std::int64_t depth = weight.size(1) * taps;
    const Tensor y =
        matmul(weight.reshape({groups, shape[1] / groups, depth}), columns.reshape({batch, groups, depth, count}))
            .view(shape);
    return asDType(in.has(kBias) ? y + alongAxis(in[kBias], 1, y.rank()) : y, in[kX].dtype());
  };
}

}  // namespace

Operators gridOperators() {
  return {
      {"AffineGrid",
       {.since = 20, .minInputs = 2, .maxInputs = 2, .load = loadAffineGrid, .hostInputs = {1}, .grows = true}},
      {"DeformConv", {19, 3, 5, loadDeformConv}},
      {"GridSample", {16, 2, 2, loadGridSample}},
  };
}

}  // namespace tenon::onnx
