#include "ops/spatial.hpp"

#include <algorithm>

#include <tenon/backend/loop.hpp>

#include "core/fail.hpp"
#include "ops/axis_order.hpp"
#include "ops/promotion.hpp"

namespace tenon {

using backend::ceilDiv;

Shape spatialShape(std::string_view op, const Tensor& x) {
  if (x.rank() < 3 || x.rank() > 5) {
    fail<ShapeError>(op, "x is {}; it must be [batch, channels] and 1 to 3 more axes", x.shape());
  }
  return {x.shape().begin() + 2, x.shape().end()};
}

Dims checkedPerAxis(std::string_view op, std::string_view what, const PerAxis& given, int axes, std::int64_t least,
                    std::int64_t most) {
  const Dims& values = given.values;
  if (values.size() != 1 && values.size() != axes) {
    fail<ShapeError>(op, "the {} is {}, but x has {} spatial axes", what, values, axes);
  }
  if (std::ranges::min(values) < least || std::ranges::max(values) > most) {
    fail<ValueError>(op, "the {} is {}; it must be from {} to {}", what, values, least, most);
  }
  return values.size() == axes ? values : Dims::filled(axes, values[0]);
}

kernels::Windows checkedWindows(std::string_view op, const Shape& lengths, const PerAxis& kernel, const PerAxis& stride,
                                const PerAxis& dilation, const Padding& padding) {
  const int axes = lengths.size();
  kernels::Windows windows{checkedPerAxis(op, "kernel", kernel, axes, 1), checkedPerAxis(op, "stride", stride, axes, 1),
                           checkedPerAxis(op, "dilation", dilation, axes, 1),
                           checkedPerAxis(op, "padding", padding.before, axes, 0),
                           checkedPerAxis(op, "padding", padding.after, axes, 0)};
  for (int axis = 0; padding.isSame && axis < axes; ++axis) {
    const std::int64_t lastStart = (ceilDiv(lengths[axis], windows.stride[axis]) - 1) * windows.stride[axis];
    const std::int64_t total = std::max<std::int64_t>(lastStart + windows.span(axis) - lengths[axis], 0);
    windows.before[axis] = total / 2;
    windows.after[axis] = total - total / 2;
  }
  return windows;
}

Shape placesOf(std::string_view op, const Shape& lengths, const kernels::Windows& windows, bool ceilMode) {
  Shape places;
  for (int axis = 0; axis < lengths.size(); ++axis) {
    const std::int64_t stride = windows.stride[axis];
    const std::int64_t end = windows.before[axis] + lengths[axis];
    const std::int64_t room = end + windows.after[axis] - windows.span(axis) + (ceilMode ? stride - 1 : 0);
    if (room < 0) {
      fail<ShapeError>(op, "a kernel of {} with dilation {} does not fit a length of {} with padding {} and {}",
                       windows.kernel, windows.dilation, lengths, windows.before, windows.after);
    }
    places.append(ceilMode ? std::min(room / stride + 1, ceilDiv(end, stride)) : room / stride + 1);
  }
  return places;
}

Tensor asDenseImage(const Tensor& x, DType dtype) {
  const int last = x.rank() - 1;
  return isChannelsLast(x) ? moveAxis(asDense(moveAxis(x, 1, last), dtype), last, 1) : asDense(x, dtype);
}

Tensor makeImageLike(const Tensor& x, std::int64_t channels, const Shape& lengths) {
  return makeInOrder(imageShape(x.size(0), channels, lengths), x.dtype(), x.device(), isChannelsLast(x));
}

Tensor asStored(const Tensor& image, bool channelsLast) {
  return channelsLast ? moveAxis(image, 1, image.rank() - 1) : image;
}

}  // namespace tenon
