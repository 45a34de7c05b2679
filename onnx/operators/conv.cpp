#include <algorithm>

#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

Tensor channelsLast(const Tensor& image) {
  return image.unsqueeze(image.rank()).transpose(1, -1).contiguous().transpose(1, -1).squeeze(-1);
}

/// oneDNN's fast kernels are channels-last, and so are a GPU's for 16-bit floats. The results keep that order, so a
/// network is rearranged once.
std::pair<Tensor, Tensor> arranged(Call& in) {
  const Tensor& x = in[0];
  if (x.rank() < 3 || in.like(1).rank() != x.rank())
    fail<ShapeError>("the input is {} and the weight {}", x.shape(), in.like(1).shape());
  const bool pays = in.device().isHost() || itemSize(x.dtype()) == 2;
  if (!pays || x.size(1) == 1 || !in.isConstant(1)) return {x, in[1]};
  return {channelsLast(x), in.packed([&] {
            Tensor weight = channelsLast(in.read(1).to(in.device()));
            weight.freeze();
            return weight;
          })};
}

Dims tapsOf(const Tensor& weight) { return {weight.shape().begin() + 2, weight.shape().end()}; }

Kernel loadConv(Node& node) {
  return [attributes = WindowAttributes(node), groups = node.integer("group", 1)](Call& in) {
    const auto [x, weight] = arranged(in);
    const Windows windows(attributes, x, tapsOf(weight));
    return conv(x, weight, {in.optional(2), windows.strides, windows.padding(), windows.dilations, groups});
  };
}

Dims lengthsOf(Node& node, const std::string& name) {
  const Dims lengths = dimsOf(node.integers(name));
  if (std::ranges::any_of(lengths, [](std::int64_t length) { return length < 0 || length > INT32_MAX; }))
    fail<UnsupportedError>("its {} is {}", name, lengths);
  return lengths;
}

Kernel loadConvTranspose(Node& node) {
  using AutoPad = WindowAttributes::AutoPad;
  return [attributes = WindowAttributes(node), groups = node.integer("group", 1),
          extra = lengthsOf(node, "output_padding"), wanted = lengthsOf(node, "output_shape")](Call& in) {
    const auto [x, weight] = arranged(in);
    Windows windows(attributes, x, tapsOf(weight));
    const int axes = windows.kernel.size();
    if ((!extra.empty() && extra.size() != axes) || (!wanted.empty() && wanted.size() < axes))
      fail<ShapeError>("output_padding is {} and output_shape {}, for an input of {}", extra, wanted, x.shape());

    // What lies past the last window is the bias alone.
    std::vector<PadWidth> beyond(axes);
    bool reachesBeyond = false;
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t covered = (x.size(axis + 2) - 1) * windows.strides[axis] + windows.span(axis);
      const std::int64_t uncut = covered + (extra.empty() ? 0 : extra[axis]);
      std::int64_t length = uncut - windows.before[axis] - windows.after[axis];
      if (!wanted.empty() || attributes.autoPad == AutoPad::SameUpper || attributes.autoPad == AutoPad::SameLower) {
        length = wanted.empty() ? x.size(axis + 2) * windows.strides[axis] : wanted[axis - axes];
        windows.spread(axis, uncut - length, attributes.autoPad == AutoPad::SameUpper);
      }
      const std::int64_t spare = covered - windows.before[axis] - length;
      windows.after[axis] = std::max<std::int64_t>(spare, 0);
      beyond[axis].after = std::max<std::int64_t>(-spare, 0);
      reachesBeyond |= spare < 0;
    }
    Tensor y = convTranspose(
        x, weight,
        {reachesBeyond ? std::nullopt : in.optional(2), windows.strides, windows.padding(), windows.dilations, groups});
    if (!reachesBeyond) return y;
    y = pad(y, beyond);
    if (in.has(2)) y.transpose(1, -1) += in[2];
    return y;
  };
}

}  // namespace

Operators convOperators() { return {{"Conv", {1, 2, 3, loadConv}}, {"ConvTranspose", {1, 2, 3, loadConvTranspose}}}; }

}  // namespace tenon::onnx
