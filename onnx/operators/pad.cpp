#include <algorithm>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

enum class Filling { Constant, Reflect, Edge, Wrap };

/// Fills `line` along `axis` from `filled` on, with repeats of the `period` items before that.
void wrapEnd(const Tensor& line, int axis, std::int64_t filled, std::int64_t period) {
  for (; filled < line.size(axis); filled += period, period *= 2) {
    const std::int64_t count = std::min(period, line.size(axis) - filled);
    line.slice(axis, {filled, filled + count}).copyCast(line.slice(axis, {filled - period, filled - period + count}));
  }
}

Tensor padded(const Tensor& x, const std::vector<PadWidth>& widths, Filling filling, const Tensor& value) {
  if (filling == Filling::Reflect || filling == Filling::Edge)
    return pad(x, widths, {filling == Filling::Edge ? PadMode::Edge : PadMode::Reflect});
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += widths[axis].before + widths[axis].after;
  Tensor result(shape, x.dtype(), x.device());
  if (result.size() == 0) return result;
  if (filling == Filling::Wrap && x.size() == 0) fail<ShapeError>("{} has no values to repeat", x.shape());

  // The part of the result that is unpadded along the first `axes`.
  const auto inner = [&](int axes) {
    Tensor part = result;
    for (int axis = 0; axis < axes; ++axis)
      part = part.slice(axis, {widths[axis].before, widths[axis].before + x.size(axis)});
    return part;
  };
  // On a GPU, a launch for each border would cost more than writing the middle twice.
  const bool fillsAll = filling == Filling::Constant && !x.device().isHost();
  if (fillsAll) result.copyCast(value);
  inner(x.rank()).copyCast(x);
  for (int axis = x.rank() - 1; axis >= 0 && !fillsAll; --axis) {
    const auto padEnd = [&](const Tensor& line, std::int64_t filled) {
      if (filling == Filling::Wrap) return wrapEnd(line, axis, filled, x.size(axis));
      line.slice(axis, {.start = filled}).copyCast(value);
    };
    padEnd(inner(axis), widths[axis].before + x.size(axis));
    padEnd(inner(axis).flip(axis), widths[axis].after + x.size(axis));
  }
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
      {"Pad", {.since = 2, .minInputs = 1, .maxInputs = 4, .load = loadPad, .hostInputs = {1, 3}, .grows = true}},
  };
}

}  // namespace tenon::onnx
