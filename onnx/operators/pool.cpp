#include <algorithm>

#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

/// Where each maximum is in the flat input. The first of equals wins.
Tensor indicesOf(const Tensor& maxima, const Tensor& x, const PlacedWindows& windows, bool isColumnMajor) {
  const int axes = windows.kernel.size();
  Axes order = axesBetween(0, x.rank());
  if (isColumnMajor) std::reverse(order.begin() + 2, order.end());
  const Tensor positions = arange(x.size(), {.device = x.device()}).view(x.permute(order).shape()).permute(order);

  std::vector<PadWidth> widths(axes);
  for (int axis = 0; axis < axes; ++axis)
    widths[axis] = {windows.before[axis], windows.after[axis] + windows.strides[axis]};
  const auto windowsOf = [&](const Tensor& values) {
    Tensor all = pad(values, widths, {.value = -1});
    for (int axis = 0; axis < axes; ++axis) {
      all = all.slidingWindows(axis + 2, windows.span(axis), windows.strides[axis])
                .slice(axis + 2, {.stop = maxima.size(axis + 2)})
                .slice(-1, {.step = windows.dilations[axis]});
    }
    return flattened(all, x.rank());
  };
  const Tensor values = windowsOf(x);
  const Tensor places = windowsOf(positions);
  const Tensor wins = ((values == maxima.reshape({-1, 1})) | isnan(values)) & (places >= 0);
  return takeAlongAxis(places, argmax(wins, {1, true}), 1).view(maxima.shape());
}

WindowAttributes windowOf(NodeInfo& node) {
  static_cast<void>(node.required<Ints>("kernel_shape"));
  return WindowAttributes(node);
}

/// With `auto_pad`, ONNX counts the windows in the same way in both modes.
bool isCeilMode(NodeInfo& node) {
  return node.flag("ceil_mode") && node.find<std::string>("auto_pad").value_or("NOTSET") == "NOTSET";
}

Kernel loadMaxPool(NodeInfo& node) {
  return [attributes = windowOf(node), ceilMode = isCeilMode(node), isColumnMajor = node.flag("storage_order"),
          wantsIndices = node.wants(1)](Call& in) -> Outputs {
    const PlacedWindows windows(attributes, in[0], attributes.kernel);
    const Tensor y =
        asDType(maxPool(in[0], windows.kernel, {windows.strides, windows.padding(), windows.dilations, ceilMode}),
                in[0].dtype());
    if (!wantsIndices) return y;
    return {y, indicesOf(y, in[0], windows, isColumnMajor)};
  };
}

Kernel loadAveragePool(NodeInfo& node) {
  return [attributes = windowOf(node), ceilMode = isCeilMode(node),
          countIncludePad = node.flag("count_include_pad")](Call& in) {
    const PlacedWindows windows(attributes, in[0], attributes.kernel);
    return averagePool(in[0], windows.kernel,
                       {windows.strides, windows.padding(), windows.dilations, ceilMode, countIncludePad});
  };
}

Operator global(Tensor (*reduce)(const Tensor&, const ReduceOptions&)) {
  return {1, 1, 1, plain([reduce](Call& in) { return reduce(in[0], {axesBetween(2, in[0].rank()), true}); })};
}

}  // namespace

Operators poolOperators() {
  return {
      {"AveragePool", {1, 1, 1, loadAveragePool}},
      {"GlobalAveragePool", global(mean)},
      {"GlobalMaxPool", global(max)},
      {"MaxPool", {1, 1, 1, loadMaxPool}},
  };
}

}  // namespace tenon::onnx
