#include <algorithm>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

enum class Filling { Constant, Reflect, Edge, Wrap };

Tensor padded(Tensor x, const std::vector<PadWidth>& widths, Filling filling, const Tensor& value) {
  if (filling == Filling::Reflect || filling == Filling::Edge)
    return pad(x, widths, {filling == Filling::Edge ? PadMode::Edge : PadMode::Reflect});
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = widths[axis];
    shape[axis] += before + after;
    if (filling == Filling::Wrap && before + after > 0)
      x = take(x, arange(-before, shape[axis] - before, 1, {.device = x.device()}) % x.size(axis), axis);
  }
  if (filling == Filling::Wrap) return x;
  Tensor result = value.expand(shape).to(x.dtype());
  Tensor inner = result;
  for (int axis = 0; axis < x.rank(); ++axis)
    inner = inner.slice(axis, {widths[axis].before, widths[axis].before + x.size(axis)});
  inner.copyCast(x);
  return result;
}

Kernel loadPad(NodeInfo& node) {
  return [filling = node.choice<Filling>("mode", {"constant", "reflect", "edge", "wrap"}),
          padsOf = listOf(node, "pads", 11, 1), value = node.opset < 11 ? node.number("value", 0) : 0](Call& in) {
    Tensor x = in[0];
    const Ints pads = padsOf(in);
    const Axes axes = in.has(3) ? dimsOf(in.values(3)) : axesBetween(0, x.rank());
    if (std::ssize(pads) != 2 * axes.size())
      fail<ShapeError>("the pads {} are not two for each of the axes {}", pads, axes);
    std::vector<PadWidth> widths(x.rank());
    for (int i = 0; i < axes.size(); ++i) {
      const int axis = axisOf(axes[i], x.rank());
      const auto [before, after] = PadWidth{pads[i], pads[i + axes.size()]};
      const std::int64_t extent = x.size(axis);
      if (std::min(before, after) < -std::max<std::int64_t>(extent, INT32_MAX) || std::max(before, after) > INT32_MAX ||
          before + extent + after < 0) {
        fail<ValueError>("the pads {} are out of range for {}", pads, x.shape());
      }
      // Negative ones crop, even into the padding of the other end.
      x = x.slice(axis, {std::max<std::int64_t>(-before, 0),
                         std::max<std::int64_t>(extent + std::min<std::int64_t>(after, 0), 0)});
      const std::int64_t added = before + extent + after - x.size(axis);
      const std::int64_t leading = std::clamp<std::int64_t>(before, 0, added);
      widths[axis] = {leading, added - leading};
    }
    return padded(x, widths, filling,
                  filling != Filling::Constant ? Tensor()
                  : in.has(2)                  ? in[2].reshape({})
                                               : full({}, value, like(x)));
  };
}

}  // namespace

Operators padOperators() {
  return {
      {"Pad", {.since = 2, .leastInputs = 1, .maxInputs = 4, .load = loadPad, .hostInputs = {1, 3}, .grows = true}},
  };
}

}  // namespace tenon::onnx
