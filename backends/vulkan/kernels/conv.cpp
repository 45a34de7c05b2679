#include <tenon/kernels/conv.hpp>

#include "kernels/product.hpp"

namespace tenon::vulkan {
namespace {

/// A group with fewer outputs would leave most of a tile empty.
constexpr std::int64_t kMinTiledOutputs = 8;

/// A view with that axis moved to the end.
Tensor withLast(const Tensor& x, int axis) { return x.unsqueeze(x.rank()).transpose(axis, -1).squeeze(axis); }

/// `image` is [batch, lengths..., channels] and `filters` a row-major [outputs, taps..., channels / groups].
Product productOf(const Tensor& out, const Tensor& image, const Tensor& filters, const kernels::Windows& windows,
                  std::int64_t groups, const kernels::Epilogue& epilogue) {
  const std::int64_t channels = filters.shape()[-1];
  const std::int64_t depth = filters.size() / filters.size(0);
  const std::int64_t columns = out.size(1) / groups;
  const std::int64_t places = out.size() / (out.size(0) * out.size(1));
  const bool isChannelsLast = withLast(out, 1).isContiguous();
  const std::int64_t channelStride = image.shape()[-1] > 1 ? image.strides()[-1] : 1;
  Product product{out.dtype(),
                  epilogue.activation,
                  windows.rank(),
                  groups,
                  {.left = {image, channels * channelStride, image.strides()[0], channelStride},
                   .right = {filters, columns * depth, depth, 1},
                   .results = out,
                   .bias = epilogue.bias,
                   .residual = epilogue.residual,
                   .batchStride = columns * (isChannelsLast ? 1 : places),
                   .itemStride = out.size(1) * places,
                   .placeStride = isChannelsLast ? out.size(1) : 1,
                   .columnStride = isChannelsLast ? 1 : places,
                   .rows = out.size(0) * places,
                   .columns = columns,
                   .depth = depth,
                   .places = places,
                   .channels = channels}};
  for (int i = 0, axis = windows.rank() - 1; axis >= 0; ++i, --axis) {
    product.arguments.axes.at(i) = {out.size(axis + 2),
                                    windows.kernel[axis],
                                    image.size(axis + 1),
                                    windows.stride[axis],
                                    windows.dilation[axis],
                                    windows.before[axis],
                                    image.size(axis + 1) > 1 ? image.strides()[axis + 1] : 0};
  }
  return product;
}

void convolveDirectly(Context& context, const Tensor& out, const Tensor& weight, Product product) {
  shaders::ProductArguments& arguments = product.arguments;
  const std::int64_t outputs = out.size(1);
  const bool isChannelsLast = arguments.columnStride == 1;
  std::int64_t width = 1;
  if (weight.size(1) == 1 && product.batch == outputs) {
    arguments.right = {context.read(withLast(weight, 0).contiguous()), 1, 0, outputs};
    if (isChannelsLast && arguments.left.depthStride == 1) {
      width = packetWidth(out.dtype(), {outputs},
                          {out, arguments.left.data, arguments.right.data, arguments.bias, arguments.residual});
    }
  } else {
    arguments.right.data = context.read(withLast(weight, 1).contiguous());
  }
  arguments.tilesDown = outputs / product.batch;
  arguments.tilesAcross = outputs / width;
  launch(context, gridOver(context, out.size() / width),
         shaders::ConvDirect{out.dtype(), width, product.activation, product.axes, isChannelsLast}, arguments);
}

bool convolve(Context& context, Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
              std::int64_t groups, const kernels::Epilogue& epilogue) {
  for (int axis = 0; axis < windows.rank(); ++axis) {
    if (std::max(x.size(axis + 2) + windows.before[axis] + windows.after[axis], windows.stride[axis]) > kMaxCount)
      return false;
  }
  if (std::max(out.size(), 8 * x.size() / std::min<std::int64_t>(x.size(1), 8)) > kMaxCount) return false;
  Tensor image = withLast(x, 1);
  Tensor filters = withLast(weight, 1);
  if (out.size(1) / groups < kMinTiledOutputs && weight.size() / weight.size(0) <= 256) {
    convolveDirectly(context, out, weight, productOf(out, image, filters, windows, groups, epilogue));
    return true;
  }
  const bool onMatrices = usesMatrices(context, x.dtype()) && (groups == 1 || weight.size(1) % 8 == 0);
  if (onMatrices) image = inPackets(context, image), filters = inPackets(context, filters);
  Product product = productOf(out, image, context.read(filters.contiguous()), windows, groups, epilogue);
  if (groups == 1 && windows.isPointwise() && image.isContiguous() && product.arguments.columnStride == 1 &&
      x.size() / x.size(1) == out.size() / out.size(1)) {  // A plain product.
    product.axes = 0;
    product.arguments.left.rowStride = image.shape()[-1];
    product.arguments.itemStride = out.size(1);
  }
  (onMatrices ? multiplyOnMatrices : multiplyScalars)(context, product);
  return true;
}

const Registrar<kernels::Conv> convRegistrar(kName, kPacketDTypes, convolve);

}  // namespace
}  // namespace tenon::vulkan
