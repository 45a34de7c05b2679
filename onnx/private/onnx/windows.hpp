#pragma once

#include "onnx/operator.hpp"

namespace tenon::onnx {

/// The attributes that convolutions and pools share. A list that was not given is empty.
struct WindowAttributes {
  enum class AutoPad { NotSet, SameUpper, SameLower, Valid };

  explicit WindowAttributes(NodeInfo& node);

  AutoPad autoPad;
  Dims kernel;
  Dims strides;
  Dims dilations;
  Dims pads;
};

/// The same for one input, with a value for each of its spatial axes.
struct PlacedWindows {
  /// The padding is that of a window which slides over an image of that shape.
  PlacedWindows(const WindowAttributes& given, const Shape& image, const Dims& taps);

  [[nodiscard]] std::int64_t span(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  [[nodiscard]] Padding padding() const { return Padding::uneven(before, after); }

  /// How many windows fit an axis of that length. Throws ShapeError if none does.
  [[nodiscard]] std::int64_t places(int axis, std::int64_t length) const;

  /// Shares `total` out between the ends of an axis.
  void spread(int axis, std::int64_t total, bool oddCellIsLast);

  Dims kernel;
  Dims strides;
  Dims dilations;
  Dims before;
  Dims after;
};

[[nodiscard]] Kernel loadAveragePool(NodeInfo& node);

}  // namespace tenon::onnx
