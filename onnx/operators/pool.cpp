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
    const PlacedWindows windows(attributes, in[0].shape(), attributes.kernel);
    const Tensor y =
        asDType(maxPool(in[0], windows.kernel, {windows.strides, windows.padding(), windows.dilations, ceilMode}),
                in[0].dtype());
    if (!wantsIndices) return y;
    return {y, indicesOf(y, in[0], windows, isColumnMajor)};
  };
}

/// The `p`th root of what `add` makes of the `p`th powers of the magnitudes.
Kernel lpNormBy(NodeInfo& node, const std::function<Tensor(const Tensor&)>& add) {
  return [add, p = static_cast<double>(node.count("p", 1, 2))](Call& in) {
    const Tensor x = widened(in[0]);
    return asDType(p == 2 ? sqrt(add(x * x)) : pow(add(pow(abs(x), p)), 1 / p), in[0].dtype());
  };
}

Kernel loadLpPool(NodeInfo& node) {
  return lpNormBy(node, [attributes = windowOf(node), ceilMode = isCeilMode(node)](const Tensor& x) {
    const PlacedWindows windows(attributes, x.shape(), attributes.kernel);
    // With the padding spelt out, even past the end, every mean is of a whole window.
    std::vector<PadWidth> widths;
    for (int axis = 0; axis < windows.kernel.size(); ++axis) {
      const std::int64_t stride = windows.strides[axis];
      const std::int64_t end = windows.before[axis] + x.size(axis + 2);
      const std::int64_t room = end + windows.after[axis] - windows.span(axis);
      const std::int64_t overhang = (stride - room % stride) % stride;
      widths.push_back(
          {windows.before[axis], windows.after[axis] + (ceilMode && room + overhang < end ? overhang : 0)});
    }
    return averagePool(pad(x, widths), windows.kernel, {windows.strides, 0, windows.dilations}) *
           windows.kernel.product();
  });
}

Kernel loadGlobalLpPool(NodeInfo& node) {
  return lpNormBy(node, [](const Tensor& x) { return sum(x, {axesBetween(2, x.rank()), true}); });
}

Kernel loadMaxUnpool(NodeInfo& node) {
  return [attributes = windowOf(node)](Call& in) {
    const Tensor& x = in[0];
    requireShape("the indices", in[1], x.shape());
    const PlacedWindows windows(attributes, x.shape(), attributes.kernel);
    Shape shape = x.shape();
    for (int axis = 0; axis < windows.kernel.size(); ++axis)
      shape[axis + 2] = (shape[axis + 2] - 1) * windows.strides[axis] + windows.span(axis) - windows.before[axis] -
                        windows.after[axis];
    const Tensor y = zeros(in.has(2) ? dimsOf(in.values(2)) : shape, like(x));
    Tensor cells = y.view({y.size()});
    return scatter(cells, withoutWrapping(in[1]).reshape({x.size()}), x.reshape({x.size()}), 0, cells).view(y.shape());
  };
}

Operator global(Tensor (*reduce)(const Tensor&, const ReduceOptions&)) {
  return {1, 1, 1, plain([reduce](Call& in) { return reduce(in[0], {axesBetween(2, in[0].rank()), true}); })};
}

}  // namespace

Kernel loadAveragePool(NodeInfo& node) {
  return [attributes = windowOf(node), ceilMode = isCeilMode(node),
          countIncludePad = node.flag("count_include_pad")](Call& in) {
    const PlacedWindows windows(attributes, in[0].shape(), attributes.kernel);
    return averagePool(in[0], windows.kernel,
                       {windows.strides, windows.padding(), windows.dilations, ceilMode, countIncludePad});
  };
}

Operators poolOperators() {
  return {
      {"AveragePool", {1, 1, 1, loadAveragePool}},
      {"GlobalAveragePool", global(mean)},
      {"GlobalLpPool", {2, 1, 1, loadGlobalLpPool}},
      {"GlobalMaxPool", global(max)},
      {"LpPool", {2, 1, 1, loadLpPool}},
      {"MaxPool", {1, 1, 1, loadMaxPool}},
      {"MaxUnpool",
       {.since = 9, .minInputs = 2, .maxInputs = 3, .load = loadMaxUnpool, .hostInputs = {2}, .grows = true}},
  };
}

}  // namespace tenon::onnx
