#include <algorithm>

#include <tenon/kernels/packed.hpp>
#include <tenon/ops/matmul.hpp>

#include "ops/axis_order.hpp"
#include "ops/promotion.hpp"
#include "ops/spatial.hpp"

namespace tenon::kernels {
namespace {

/// Whether the packed kernels take these as they are. The plain op promotes any others, or says what is wrong.
bool suitsPanels(const Tensor& x, const PackedWeight& weight, const std::optional<Tensor>& bias) {
  const auto isAlike = [&](const Tensor& other) {
    return other.dtype() == weight.dtype() && other.device() == weight.panels().device();
  };
  return x.size() > 0 && isAlike(x) && (!bias || (isAlike(*bias) && bias->shape() == Shape{weight.shape()[0]}));
}

std::optional<Tensor> denseBias(const std::optional<Tensor>& bias) {
  return bias ? std::optional(asDense(*bias, bias->dtype())) : std::nullopt;
}

}  // namespace

std::optional<PackedWeight> PackedWeight::make(const Shape& shape, DType dtype, Device device) {
  constexpr std::int64_t kFreePadding = 1 << 14;  // Elements.
  auto* const describe = registry::find<DescribePanels>(backend::backendId(device), dtype);
  if (describe == nullptr || shape.size() < 2 || shape.product() == 0) return std::nullopt;
  const auto [width, stored] = describe(dtype);
  const std::int64_t count = backend::ceilDiv(shape[0], width);
  const std::int64_t depth = shape.product() / shape[0];
  const std::int64_t spare = count * width - shape[0];
  if (spare > shape[0] / 4 && spare > kFreePadding / depth) return std::nullopt;
  const Tensor panels({count, depth, width}, stored, device);
  if (spare > 0) panels[-1].fill(0);
  return PackedWeight(panels, shape, dtype);
}

Tensor PackedWeight::panel(std::int64_t index) const {
  Shape stored(shape_.begin() + 2, shape_.end());
  stored.append(shape_[1]);
  stored.append(panels_.size(2));
  const int last = shape_.size() - 1;
  const Tensor all = moveAxis(moveAxis(panels_[index].view(stored), last, 0), last, 1);
  return all.slice(0, {.stop = shape_[0] - index * panels_.size(2)});
}

void PackedWeight::copyCast(const Tensor& part, std::int64_t firstOutput, std::int64_t firstInput) {
  const std::int64_t width = panels_.size(2);
  for (std::int64_t done = 0, count = 0; done < part.size(0); done += count) {
    const std::int64_t column = (firstOutput + done) % width;
    count = std::min(width - column, part.size(0) - done);
    panel((firstOutput + done) / width)
        .slice(0, {column, column + count})
        .slice(1, {firstInput, firstInput + part.size(1)})
        .copyCast(part.slice(0, {done, done + count}));
  }
}

Tensor PackedWeight::unpacked() const {
  const Tensor weight(shape_, dtype_, panels_.device());
  const std::int64_t width = panels_.size(2);
  for (std::int64_t i = 0; i < panels_.size(0); ++i) weight.slice(0, {i * width, (i + 1) * width}).copyCast(panel(i));
  return weight;
}

Tensor linear(const Tensor& x, const PackedWeight& weight, const std::optional<Tensor>& bias) {
  const Shape& matrix = weight.shape();
  if (!suitsPanels(x, weight, bias) || matrix.size() != 2 || x.rank() == 0 || x.size(-1) != matrix[1])
    return tenon::linear(x, weight.unpacked(), {bias});
  Shape shape = x.shape();
  shape[-1] = matrix[0];
  Tensor result(shape, x.dtype(), x.device());
  Tensor out = result.view({1, -1, matrix[0]});
  backend::dispatch<PackedLinear>(x.dtype(), out, x.reshape({1, -1, matrix[1]}), weight.panels(), {denseBias(bias)});
  return result;
}

Tensor conv(const Tensor& x, const PackedWeight& weight, const ConvOptions& options) {
  constexpr std::string_view kOp = Conv::name;
  const Shape& filters = weight.shape();
  const Shape lengths = spatialShape(kOp, x);
  if (!suitsPanels(x, weight, options.bias) || options.groups != 1 || x.rank() != filters.size() ||
      x.size(1) != filters[1])
    return tenon::conv(x, weight.unpacked(), options);
  const Shape kernel(filters.begin() + 2, filters.end());
  const Windows windows = checkedWindows(kOp, lengths, kernel, options.stride, options.dilation, options.padding);
  const Shape shape = imageShape(x.size(0), filters[0], placesOf(kOp, lengths, windows));
  Tensor out = makeChannelsLast(shape, x.dtype(), x.device());
  backend::dispatch<PackedConv>(x.dtype(), out, asDenseImage(x, x.dtype()), weight.panels(), windows, 1,
                                {denseBias(options.bias), options.activation});
  return out;
}

}  // namespace tenon::kernels
