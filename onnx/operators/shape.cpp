#include <algorithm>
#include <array>
#include <ranges>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

Kernel loadReshape(NodeInfo& node) {
  return [keepsZeros = node.flag("allowzero")](Call& in) {
    Shape shape = dimsOf(in.values(1));
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 0 && !keepsZeros) shape[axis] = in[0].size(axis);
    }
    return in[0].reshape(shape);
  };
}

Kernel loadFlatten(NodeInfo& node) {
  return [axis = node.axis(1)](Call& in) {
    return flattened(in[0], axis == in[0].rank() ? axis : axisOf(axis, in[0].rank()));
  };
}

std::set<int> setOfAxes(const Ints& axes, int rank) {
  std::set<int> found;
  for (const std::int64_t axis : axes) found.insert(axisOf(axis, rank));
  return found;
}

/// As in ONNX Runtime, an axis may be repeated, and an empty list is as good as none.
Kernel loadSqueeze(NodeInfo& node) {
  return [axes = listOf(node, "axes", 13, 1)](Call& in) {
    Tensor x = in[0];
    const std::set<int> dropped = setOfAxes(axes(in), x.rank());
    for (const int axis : std::views::reverse(dropped)) x = x.squeeze(axis);
    return dropped.empty() ? x.squeeze() : x;
  };
}

Kernel loadUnsqueeze(NodeInfo& node) {
  return [axes = listOf(node, "axes", 13, 1)](Call& in) {
    Tensor x = in[0];
    const Ints added = axes(in);
    const std::set<int> distinct = setOfAxes(added, x.rank() + dimsOf(added).size());
    if (distinct.size() != added.size()) fail<ShapeError>("an axis is repeated in {}", added);
    for (const int axis : distinct) x = x.unsqueeze(axis);
    return x;
  };
}

Kernel loadTranspose(NodeInfo& node) {
  return [given = dimsOf(node.integers("perm"))](Call& in) {
    Axes reversed = axesBetween(0, in[0].rank());
    std::ranges::reverse(reversed);
    return in[0].permute(given.empty() ? reversed : given);
  };
}

/// The two shapes broadcast to each other.
Outputs expand(Call& in) {
  const Shape& own = in[0].shape();
  Shape shape = dimsOf(in.values(1));
  while (shape.size() < own.size()) shape.insert(0, 1);
  for (int axis = -own.size(); axis < 0; ++axis) {
    if (shape[axis] == 1) shape[axis] = own[axis];
  }
  return in[0].expand(shape);
}

Outputs repeat(Call& in) {
  const Dims repeats = dimsOf(in.values(1));
  if (repeats.size() != in[0].rank())
    fail<ShapeError>("the repeats {} are not one for each axis of {}", repeats, in[0].shape());
  return tile(in[0], repeats);
}

/// Exporters stand an empty tensor of any shape in for nothing, as in a decoder's first step. Those are left out.
std::vector<Tensor> partsToJoin(Call& in, int givenAxis) {
  std::vector<Tensor> parts(in.count());
  for (std::size_t i = 0; i < in.count(); ++i) parts[i] = in[i];
  const auto filled = std::ranges::find_if(parts, [](const Tensor& part) { return part.size() > 0; });
  const int rank = (filled != parts.end() ? *filled : parts[0]).rank();
  const int axis = axisOf(givenAxis, rank);
  const auto addsNothing = [&](const Tensor& part) {
    return part.rank() == rank ? part.size(axis) == 0 : part.size() == 0;
  };
  parts.erase(std::remove_if(parts.begin() + (filled != parts.end() ? 0 : 1), parts.end(), addsNothing), parts.end());
  return parts;
}

Kernel loadConcat(NodeInfo& node) {
  static_cast<void>(node.required<std::int64_t>("axis"));
  return [axis = node.axis(0)](Call& in) {
    std::vector<Tensor> parts = partsToJoin(in, axis);
    // Images that lie channels-last stay so.
    if (parts[0].rank() != 4 || parts[0].isContiguous() || parts[0].strides()[1] != 1) return concat(parts, axis);
    constexpr std::array kPlaces{0, 3, 1, 2};
    for (Tensor& part : parts) part = part.permute({0, 2, 3, 1});
    return concat(parts, kPlaces.at(axisOf(axis, 4))).permute({0, 3, 1, 2});
  };
}

Kernel loadSplit(NodeInfo& node) {
  const auto count = static_cast<std::int64_t>(node.outputCount());
  if (count == 0 || node.integer("num_outputs", count) != count)
    fail<UnsupportedError>("num_outputs is not its number of outputs, {}", count);
  return [count, axis = node.axis(0), given = listOf(node, "split", 13, 1)](Call& in) {
    Ints sizes = given(in);
    const std::int64_t extent = in[0].size(axis);
    const std::int64_t most = (extent + count - 1) / count;
    for (std::int64_t i = 0, equal = sizes.empty() ? count : 0; i < equal; ++i)
      sizes.push_back(std::clamp<std::int64_t>(extent - i * most, 0, most));
    if (std::ssize(sizes) != count)
      fail<ShapeError>("the sizes {} are not one for each of its {} outputs", sizes, count);
    return splitSizes(in[0], sizes, axis);
  };
}

Kernel loadSlice(NodeInfo& node) {
  return [startsOf = listOf(node, "starts", 10, 1), endsOf = listOf(node, "ends", 10, 2),
          axesOf = listOf(node, "axes", 10, 3)](Call& in) {
    const Ints starts = startsOf(in);
    const Ints ends = endsOf(in);
    const Ints axes = axesOf(in);
    const Ints steps = in.values(4);
    if (ends.size() != starts.size() || (!axes.empty() && axes.size() != starts.size()) ||
        (!steps.empty() && steps.size() != starts.size())) {
      fail<ShapeError>("the starts {}, ends {}, axes {} and steps {} differ in length", starts, ends, axes, steps);
    }
    Tensor x = in[0];
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const int axis = axisOf(axes.empty() ? static_cast<std::int64_t>(i) : axes[i], x.rank());
      x = x.slice(axis, {std::max(starts[i], -x.size(axis)), ends[i], steps.empty() ? 1 : steps[i]});
    }
    return x;
  };
}

Kernel loadTrilu(NodeInfo& node) {
  return [isUpper = node.flag("upper", true)](Call& in) { return (isUpper ? triu : tril)(in[0], in.value(1)); };
}

}  // namespace

Operators shapeOperators() {
  return {
      {"Concat", {4, 1, Operator::kAny, loadConcat}},
      {"Expand", {8, 2, 2, plain(expand), /*hostInputs=*/{1}}},
      {"Flatten", {1, 1, 1, loadFlatten}},
      {"Identity", {1, 1, 1, plain([](Call& in) { return in[0]; })}},
      {"Reshape", {5, 2, 2, loadReshape, /*hostInputs=*/{1}}},
      {"Slice",
       {.since = 1, .minInputs = 1, .maxInputs = 5, .load = loadSlice, .hostInputs = {1, 2, 3, 4}, .isView = true}},
      {"Split", {2, 1, 2, loadSplit, /*hostInputs=*/{1}}},
      {"Squeeze", {1, 1, 2, loadSqueeze, /*hostInputs=*/{1}}},
      {"Tile", {.since = 6, .minInputs = 2, .maxInputs = 2, .load = plain(repeat), .hostInputs = {1}, .grows = true}},
      {"Transpose", {1, 1, 1, loadTranspose}},
      {"Trilu", {14, 1, 2, loadTrilu, /*hostInputs=*/{1}}},
      {"Unsqueeze", {1, 1, 2, loadUnsqueeze, /*hostInputs=*/{1}}},
  };
}

}  // namespace tenon::onnx
