#include <algorithm>
#include <array>
#include <cmath>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

Kernel loadShape(NodeInfo& node) {
  return [start = node.integer("start", 0), end = node.integer("end", kMaxRank)](Call& in) {
    const Shape& shape = in.like(0).shape();
    return tensor(Ints(shape.begin(), shape.end()), {.device = in.device()}).slice(0, {start, end});
  };
}

Kernel loadConstantOfShape(NodeInfo& node) {
  const std::optional<ConstantPtr> given = node.find<ConstantPtr>("value");
  return [value = (given ? (*given)->values() : zeros({}, {.device = "cpu"})).reshape({})](Call& in) {
    const Shape shape = dimsOf(in.values(0));
    return Call::precomputed([&] { return value.to(in.device()); }).expand(shape);
  };
}

Outputs trueLike(Call& in) { return full({}, true, {DType::Bool, in.device()}).expand(in.like(0).shape()); }

Outputs sizeOf(Call& in) { return full({}, in.like(0).size(), {DType::Int64, in.device()}); }

/// A plan keeps a short range as a constant. A long one it works out in each run, from a row and a column.
Outputs range(Call& in) {
  constexpr std::int64_t kRow = 4096;
  const DType dtype = in.like(0).dtype();
  const auto bound = [&](std::size_t i) { return isFloat(dtype) ? Scalar(in.value<double>(i)) : Scalar(in.value(i)); };
  const auto constant = [&](Scalar start, Scalar stop, Scalar step, DType type) {
    return Call::precomputed([&] { return arange(start, stop, step, {type, in.device()}); });
  };
  const auto [start, stop, step] = std::array{in.value<double>(0), in.value<double>(1), in.value<double>(2)};
  const double count = std::ceil((stop - start) / step);
  const bool isLong = count > 4 * kRow && std::max({count, std::abs(start), std::abs(stop)}) < 0x1p52;
  if (!isLong) return constant(bound(0), bound(1), bound(2), dtype);
  const auto length = static_cast<std::int64_t>(count);
  const DType working = isFloat(dtype) ? DType::Float64 : DType::Int64;
  const Tensor grid = constant(0, length, kRow, working).unsqueeze(1) + constant(0, kRow, 1, working);
  return asDType(grid * bound(2) + bound(0), dtype).view({-1}).slice(0, {.stop = length});
}

Kernel loadRange(NodeInfo& node) {
  node.ignore("stash_type");  // It is worked out in float64.
  return range;
}

Kernel loadEyeLike(NodeInfo& node) {
  return [dtype = node.dtype("dtype"), diagonal = node.integer("k", 0)](Call& in) {
    const Tensor& x = in.like(0);
    requireRank("the input", x, 2, 2);
    const Tensor above = iota(x.size(1), in.device()) - iota(x.size(0), in.device()).unsqueeze(1);
    return asDType(above == diagonal, dtype.value_or(x.dtype()));
  };
}

/// Every line is a window of one that is twice as long, with the hot value just past its middle. The first has none.
Tensor oneHotLines(const Tensor& places, std::int64_t depth, const Tensor& values) {
  const Tensor line = where(iota(2 * depth, places.device()) == depth, values[1], values[0]);
  return take(line.slidingWindows(0, depth), where((places >= 0) & (places < depth), depth - places, 0), 0);
}

/// An index that is out of range gives a line with no hot value.
Kernel loadOneHot(NodeInfo& node) {
  return [given = node.axis(-1), wraps = node.opset >= 11](Call& in) {
    const std::int64_t depth = in.value(1);
    if (depth < 1) fail<ValueError>("the depth is {}", depth);
    requireShape("the values", in[2], {2});
    const int axis = axisOf(given, in[0].rank() + 1);
    const Tensor indices = asDType(in[0], DType::Int64).unsqueeze(axis);
    const Tensor places = wraps ? where(indices < 0, indices + depth, indices) : indices;
    if (axis == in[0].rank() && depth <= INT32_MAX) return oneHotLines(places.squeeze(axis), depth, in[2]);
    return where(places == alongAxis(iota(depth, in.device()), axis, indices.rank()), in[2][1], in[2][0]);
  };
}

}  // namespace

Operators creationOperators() {
  return {
      {"ConstantOfShape", {9, 1, 1, loadConstantOfShape, /*hostInputs=*/{0}}},
      {"EyeLike",
       {.since = 9, .minInputs = 1, .maxInputs = 1, .load = loadEyeLike, .shapeOnlyInputs = {0}, .grows = true}},
      {"OneHot", {.since = 9, .minInputs = 3, .maxInputs = 3, .load = loadOneHot, .hostInputs = {1}, .grows = true}},
      {"Range",
       {.since = 11, .minInputs = 3, .maxInputs = 3, .load = loadRange, .hostInputs = {0, 1, 2}, .grows = true}},
      {"Shape", {.since = 1, .minInputs = 1, .maxInputs = 1, .load = loadShape, .shapeOnlyInputs = {0}}},
      {"tenon.TrueLike", {.since = 1, .minInputs = 1, .maxInputs = 1, .load = plain(trueLike), .shapeOnlyInputs = {0}}},
      {"Size", {.since = 1, .minInputs = 1, .maxInputs = 1, .load = plain(sizeOf), .shapeOnlyInputs = {0}}},
  };
}

}  // namespace tenon::onnx
