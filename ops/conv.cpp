#include <tenon/creation.hpp>
#include <tenon/ops/conv.hpp>
#include <tenon/ops/matmul.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/activate.hpp"
#include "ops/axis_order.hpp"
#include "ops/compose_conv.hpp"
#include "ops/promotion.hpp"
#include "ops/spatial.hpp"

namespace tenon {
namespace {

/// The number of channels in the result.
std::int64_t checkedOutputs(std::string_view op, const Tensor& x, const Tensor& weight, std::int64_t groups,
                            bool transposed) {
  const auto refuseShapes = [&] {
    fail<ShapeError>(op, "x is {} and the weight {}, in {} groups; they must be [batch, channels, ...] and {}",
                     x.shape(), weight.shape(), groups,
                     transposed ? "[channels, outputs / groups, ...]" : "[outputs, channels / groups, ...]");
  };
  if (weight.rank() != x.rank()) refuseShapes();
  const auto requireDivides = [&](std::int64_t count, std::string_view what) {
    if (groups < 1 || groups > INT32_MAX || count % groups != 0) {
      fail<ShapeError>(op, "{} groups do not divide {} {}", groups, count, what);
    }
  };
  requireDivides(x.size(1), "channels");
  if (transposed ? weight.size(0) != x.size(1) : weight.size(1) != x.size(1) / groups) refuseShapes();
  if (transposed) return checkedSize(op, {weight.size(1), groups}, DType::UInt8);
  requireDivides(weight.size(0), "outputs");
  return weight.size(0);
}

Shape kernelOf(const Tensor& weight) { return {weight.shape().begin() + 2, weight.shape().end()}; }

/// A convolution that has one window is a linear layer over the cells that it covers. False if this is no such one.
bool runAsLinear(Tensor& out, Tensor x, Tensor weight, const kernels::Windows& windows, const LinearOptions& options) {
  if (weight.size(1) != x.size(1) || isExact()) return false;  // Its terms are in another order.
  for (int axis = 0; axis < windows.rank(); ++axis) {
    const std::int64_t first = windows.before[axis];
    const std::int64_t count = std::min(windows.kernel[axis] - first, x.size(axis + 2));
    if (out.size(axis + 2) > 1 || windows.dilation[axis] > 1 || count < 1) return false;
    x = x.slice(axis + 2, {0, count});
    weight = weight.slice(axis + 2, {first, first + count});
  }
  const auto rows = [last = weight.strides()[1] ==
                            1](const Tensor& image) {  // In the order that spares the weight a copy.
    return (last ? moveAxis(image, 1, image.rank() - 1) : image).reshape({image.size(0), -1});
  };
  linear(rows(x), rows(weight), options, out.view({out.size(0), -1}));
  return true;
}

template <class Kernel, class Options>
Tensor run(const Tensor& x, const Tensor& weight, const Options& options, std::int64_t outputs, const Shape& lengths,
           const kernels::Windows& windows) {
  constexpr std::string_view kOp = Kernel::name;
  requireSameDevice(kOp, x, weight);
  DType dtype = promote(kOp, x.dtype(), weight.dtype());
  std::optional<Tensor> bias = options.bias;
  if (bias) {
    requireSameDevice(kOp, x, *bias);
    if (bias->shape() != Shape{outputs}) {
      fail<ShapeError>(kOp, "the bias is {} but there are {} outputs", bias->shape(), outputs);
    }
    dtype = promote(kOp, dtype, bias->dtype());
  }
  dtype = workingDType(kOp, kernels::Domain::Floats, dtype);
  if (bias) bias = asDense(*bias, dtype);
  const Tensor input = asDenseImage(x, dtype);
  const Tensor filters = asDType(weight, dtype);
  Tensor out = makeImageLike(input, outputs, lengths);
  if (out.size() == 0) return out;

  const auto native = [&](Activation part) {
    return backend::tryDispatch<Kernel>(dtype, out, input, filters, windows, options.groups, {bias, part});
  };
  if (x.size() == 0) {
    moveAxis(out, 1, out.rank() - 1).copyCast(bias ? *bias : zeros({}, {dtype, x.device()}));
    activate(out, options.activation);
  } else if (std::is_same_v<Kernel, kernels::Conv> &&
             runAsLinear(out, input, filters, windows, {bias, options.activation})) {
    return out;
  } else if (!native(options.activation)) {
    if (options.activation != Activation::None && native(Activation::None)) {
      activate(out, options.activation);
    } else {
      compose(Kernel{}, out, input, filters, bias, windows, options.groups, options.activation);
    }
  }
  return out;
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  constexpr std::string_view kOp = kernels::Conv::name;
  const Shape lengths = spatialShape(kOp, x);
  const std::int64_t outputs = checkedOutputs(kOp, x, weight, options.groups, false);
  const auto windows =
      checkedWindows(kOp, lengths, kernelOf(weight), options.stride, options.dilation, options.padding);
  return run<kernels::Conv>(x, weight, options, outputs, placesOf(kOp, lengths, windows), windows);
}

Tensor convTranspose(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options) {
  constexpr std::string_view kOp = kernels::ConvTranspose::name;
  const Shape places = spatialShape(kOp, x);
  const std::int64_t outputs = checkedOutputs(kOp, x, weight, options.groups, true);
  auto windows = checkedWindows(kOp, places, kernelOf(weight), options.stride, options.dilation, options.padding);
  const Dims extra = checkedPerAxis(kOp, "output padding", options.outputPadding, places.size(), 0);
  Shape lengths;
  for (int axis = 0; axis < places.size(); ++axis) {
    const std::int64_t stride = windows.stride[axis];
    if (extra[axis] >= std::max(stride, windows.dilation[axis])) {
      fail<ValueError>(kOp, "the output padding {} must be less than the stride {} or the dilation {}", extra,
                       windows.stride, windows.dilation);
    }
    const std::int64_t stretched = checkedSize(kOp, {places[axis], stride}, DType::Float64);
    const std::int64_t uncut = stretched - stride + windows.span(axis) + extra[axis];
    if (options.padding.isSame) {
      windows.before[axis] = std::max<std::int64_t>(uncut - stretched, 0) / 2;
      windows.after[axis] = uncut - stretched - windows.before[axis];
    }
    lengths.append(uncut - windows.before[axis] - windows.after[axis]);
    if (lengths[axis] < 1) {
      fail<ShapeError>(kOp, "the padding {} and {} leaves nothing of the result for x of {}", windows.before,
                       windows.after, x.shape());
    }
    windows.after[axis] -= extra[axis];
  }
  return run<kernels::ConvTranspose>(x, weight, options, outputs, lengths, windows);
}

}  // namespace tenon
