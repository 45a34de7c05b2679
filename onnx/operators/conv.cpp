#include <algorithm>

#include "onnx/activations.hpp"
#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

/// Results keep the order of their input, so a network is rearranged once.
Tensor arrangedInput(Call& in, const Shape& weight) {
  const Tensor& x = in[0];
  if (x.rank() < 3 || x.rank() > 5 || weight.size() != x.rank())
    fail<ShapeError>("the input is {} and the weight {}", x.shape(), weight);
  return prefersChannelsLast(in.device(), x.dtype()) && x.size(1) > 1 && in.isConstant(1) ? channelsLast(x) : x;
}

Dims tapsOf(const Shape& weight) { return {weight.begin() + 2, weight.end()}; }

Kernel loadConv(NodeInfo& node) {
  return [attributes = WindowAttributes(node), groups = node.integer("group", 1)](Call& in) {
    const auto* const packed = in.packed(1) != nullptr ? &std::get<kernels::PackedWeight>(in.packed(1)->form) : nullptr;
    const Shape& weight = packed != nullptr ? packed->shape() : in.like(1).shape();
    const Tensor x = arrangedInput(in, weight);
    const PlacedWindows windows(attributes, x.shape(), tapsOf(weight));
    const ConvOptions options{in.optional(2), windows.strides, windows.padding(), windows.dilations, groups};
    return packed != nullptr ? conv(x, *packed, options) : conv(x, in[1], options);
  };
}

/// A fourth input is added before the activation.
Kernel loadFusedConv(NodeInfo& node) {
  Numbers parameters = node.find<Numbers>("activation_params").value_or(Numbers());
  const Numbers rest(parameters.begin() + (parameters.empty() ? 0 : 1), parameters.end());
  const auto name = node.find<std::string>("activation");
  return [convolve = loadConv(node),
          activate = name ? Activations(parameters, rest).next(*name) : ActivationFunction(std::identity())](Call& in) {
    const Tensor y = convolve(in)[0];
    return activate(in.has(3) ? y + in[3] : y);
  };
}

WeightForm formOfFilters(NodeInfo& node, const Shape& shape) {
  const std::int64_t groups = node.integer("group", 1);
  if (groups == 1) return WeightForm::Filters;
  return !shape.empty() && groups == shape[0] ? WeightForm::DepthwiseFilters : WeightForm::GroupedFilters;
}

Dims lengthsOf(NodeInfo& node, const std::string& name) {
  const Dims lengths = dimsOf(node.integers(name));
  if (std::ranges::any_of(lengths, [](std::int64_t length) { return length < 0 || length > INT32_MAX; }))
    fail<UnsupportedError>("its {} is {}", name, lengths);
  return lengths;
}

Kernel loadConvTranspose(NodeInfo& node) {
  using AutoPad = WindowAttributes::AutoPad;
  return [attributes = WindowAttributes(node), groups = node.integer("group", 1),
          extra = lengthsOf(node, "output_padding"), wanted = lengthsOf(node, "output_shape"),
          mayExtend = node.opset >= 11](Call& in) {
    const Tensor& weight = in[1];
    const Tensor x = arrangedInput(in, weight.shape());
    PlacedWindows windows(attributes, x.shape(), tapsOf(weight.shape()));
    const int axes = windows.kernel.size();
    if ((!extra.empty() && extra.size() != axes) || (!wanted.empty() && wanted.size() < axes))
      fail<ShapeError>("output_padding is {} and output_shape {}, for an input of {}", extra, wanted, x.shape());

    // What lies past the last window is the bias alone.
    std::vector<PadWidth> beyond(axes);
    bool reachesBeyond = false;
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t reach = (x.size(axis + 2) - 1) * windows.strides[axis] + windows.span(axis);
      const std::int64_t uncut = reach + (extra.empty() ? 0 : extra[axis]);
      std::int64_t length = uncut - windows.before[axis] - windows.after[axis];
      if (!wanted.empty() || attributes.autoPad == AutoPad::SameUpper || attributes.autoPad == AutoPad::SameLower) {
        // Automatic padding only cuts, until opset 11 sets the length to that of the input times the stride.
        const std::int64_t stretched = x.size(axis + 2) * windows.strides[axis];
        length = !wanted.empty() ? wanted[axis - axes] : mayExtend ? stretched : std::min(stretched, uncut);
        windows.spread(axis, uncut - length, attributes.autoPad == AutoPad::SameUpper);
      }
      const std::int64_t spare = reach - windows.before[axis] - length;
      windows.after[axis] = std::max<std::int64_t>(spare, 0);
      beyond[axis].after = std::max<std::int64_t>(-spare, 0);
      reachesBeyond |= spare < 0;
    }
    Tensor covered =
        convTranspose(x, weight, {in.optional(2), windows.strides, windows.padding(), windows.dilations, groups});
    if (!reachesBeyond) return covered;
    Tensor y = pad(covered, beyond);
    for (int axis = 2; in.has(2) && axis < y.rank(); ++axis)
      y.slice(axis, {.start = covered.size(axis)}).transpose(1, -1).copyCast(in[2]);
    return y;
  };
}

}  // namespace

Operators convOperators() {
  const auto grouped = [](NodeInfo& /*node*/, const Shape& /*shape*/) { return WeightForm::GroupedFilters; };
  return {
      {"Conv", {.since = 1, .minInputs = 2, .maxInputs = 3, .load = loadConv, .weightForm = formOfFilters}},
      {"ConvTranspose", {.since = 1, .minInputs = 2, .maxInputs = 3, .load = loadConvTranspose, .weightForm = grouped}},
      {"com.microsoft.FusedConv",
       {.since = 1, .minInputs = 2, .maxInputs = 4, .load = loadFusedConv, .weightForm = formOfFilters}},
  };
}

}  // namespace tenon::onnx
