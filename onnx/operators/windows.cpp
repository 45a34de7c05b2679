#include "onnx/windows.hpp"

#include <algorithm>

namespace tenon::onnx {

WindowAttributes::WindowAttributes(NodeInfo& node)
    : autoPad(node.choice<AutoPad>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"})),
      kernel(dimsOf(node.integers("kernel_shape"))),
      strides(dimsOf(node.integers("strides"))),
      dilations(dimsOf(node.integers("dilations"))),
      pads(dimsOf(node.integers("pads"))) {
  if (std::max({kernel.size(), strides.size(), dilations.size(), pads.size() / 2}) > 3)
    throw UnsupportedError("it has more than 3 spatial axes");
  for (const Dims* values : {&kernel, &strides, &dilations, &pads}) {
    const auto isOutOfRange = [&](std::int64_t value) {
      return value < (values == &pads ? 0 : 1) || value > INT32_MAX;
    };
    if (std::ranges::any_of(*values, isOutOfRange))
      fail<UnsupportedError>("its window has {} for its kernel, strides, dilations or pads", *values);
  }
}

PlacedWindows::PlacedWindows(const WindowAttributes& given, const Shape& image, const Dims& taps) : kernel(taps) {
  using AutoPad = WindowAttributes::AutoPad;
  const int axes = taps.size();
  const auto orElse = [&](const Dims& values, int count, std::int64_t otherwise) {
    if (image.size() != axes + 2 || (!values.empty() && values.size() != count)) {
      fail<ShapeError>("the input is {}, which does not suit a kernel of {}, strides {}, dilations {} and pads {}",
                       image, taps, given.strides, given.dilations, given.pads);
    }
    return values.empty() ? Dims::filled(count, otherwise) : values;
  };
  strides = orElse(given.strides, axes, 1);
  dilations = orElse(given.dilations, axes, 1);
  const Dims pads = orElse(given.autoPad == AutoPad::NotSet ? given.pads : Dims(), 2 * axes, 0);
  before = {pads.begin(), pads.begin() + axes};
  after = {pads.begin() + axes, pads.end()};
  for (int axis = 0; axis < axes && (given.autoPad == AutoPad::SameUpper || given.autoPad == AutoPad::SameLower);
       ++axis) {
    const std::int64_t length = image[axis + 2];
    spread(axis, (length - 1) / strides[axis] * strides[axis] + span(axis) - length,
           given.autoPad == AutoPad::SameUpper);
  }
}

std::int64_t PlacedWindows::places(int axis, std::int64_t length) const {
  const std::int64_t room = before[axis] + length + after[axis] - span(axis);
  if (room < 0) fail<ShapeError>("a window of {} does not fit a length of {} with its padding", span(axis), length);
  return room / strides[axis] + 1;
}

void PlacedWindows::spread(int axis, std::int64_t total, bool oddCellIsLast) {
  total = std::max<std::int64_t>(total, 0);
  before[axis] = oddCellIsLast ? total / 2 : total - total / 2;
  after[axis] = total - before[axis];
}

}  // namespace tenon::onnx
