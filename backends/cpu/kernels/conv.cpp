#include <tenon/kernels/conv.hpp>

#include "kernels/conv_depthwise.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "vendor/onednn.hpp"

namespace tenon::cpu {
namespace {

using DimsOfOneDnn = dnnl::memory::dims;

DimsOfOneDnn converted(const Dims& values, std::int64_t shift = 0) {
  DimsOfOneDnn result;
  for (const std::int64_t value : values) result.push_back(value + shift);
  return result;
}

/// The strides of a dense channels-last image. oneDNN reads even those of extent 1.
Layout channelsLast(const Tensor& image) {
  Layout layout = image.layout();
  std::int64_t stride = image.size(1);
  for (int axis = image.rank() - 1; axis >= 0; --axis) {
    layout.strides[axis] = axis == 1 ? 1 : std::exchange(stride, stride * image.size(axis));
  }
  return layout;
}

bool liesChannelsLast(const Tensor& image) { return image.unsqueeze(image.rank()).transpose(1, -1).isContiguous(); }

/// `image` if it is channels-last, or else scratch space that is.
Tensor channelsLastHome(Context& context, const Tensor& image) {
  const Tensor home = liesChannelsLast(image) ? image : context.temporary(image.shape(), image.dtype());
  return home.withLayout(channelsLast(home));
}

/// As [groups, outputs, inputs, kernel...], without the first if it is 1.
Tensor arrangedWeight(const Tensor& weight, std::int64_t groups, bool transposed) {
  Shape shape = weight.shape();
  shape[0] /= groups;
  shape.insert(0, groups);
  const bool isLast = !weight.isContiguous() && liesChannelsLast(weight);
  const Tensor dense = isLast ? weight : weight.contiguous();
  Strides strides = isLast ? channelsLast(weight).strides : Layout::dense(weight.shape()).strides;
  strides.insert(0, strides[0] * shape[1]);
  Tensor grouped = dense.withLayout({shape, strides, dense.layout().offset});
  if (transposed) grouped = grouped.transpose(1, 2);
  return groups == 1 ? grouped[0] : grouped;
}

/// oneDNN's fast kernels are channels-last, so other data is transposed on the way in and out.
template <bool Transposed>
bool conv(Context& context, Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
          std::int64_t groups, const kernels::Epilogue& epilogue) {
  const auto& [bias, activation, residual] = epilogue;
  if (!Transposed && groups == 1 && convolveFewPlaces(out, x, weight, windows, epilogue)) return true;
  if (!Transposed && convolveDepthwise(context, out, x, weight, windows, epilogue)) return true;
  if (!onednn::fuses(activation) || (residual && !liesChannelsLast(out))) return false;
  backend::CacheKey key{static_cast<std::int64_t>(dnnl::primitive::kind::convolution), Transposed, groups};
  onednn::extend(key, epilogue);
  backend::extend(key, x);
  backend::extend(key, out);
  windows.extend(key);

  const Tensor filters = arrangedWeight(weight, groups, Transposed);
  onednn::PrimitiveRun call(context, (Transposed ? x : out).size() * (weight.size() / weight.size(0)));
  const bool planned = call.plan(std::move(key), [&]() -> dnnl::primitive_desc {
    using Tag = dnnl::memory::format_tag;
    const auto describe = [&](const Shape& shape, Tag format) {
      return dnnl::memory::desc(converted(shape), onednn::typeOf(out.dtype()), format);
    };
    const Tag image = x.rank() == 3 ? Tag::nwc : x.rank() == 4 ? Tag::nhwc : Tag::ndhwc;
    using Primitive = std::conditional_t<Transposed, dnnl::deconvolution_forward, dnnl::convolution_forward>;
    return typename Primitive::primitive_desc(
        onednn::engine(), dnnl::prop_kind::forward_inference,
        Transposed ? dnnl::algorithm::deconvolution_direct : dnnl::algorithm::convolution_direct,
        describe(x.shape(), image), describe(filters.shape(), Tag::any),
        bias ? describe(bias->shape(), Tag::a) : dnnl::memory::desc(), describe(out.shape(), image),
        converted(windows.stride), converted(windows.dilation, -1), converted(windows.before), converted(windows.after),
        onednn::attributes(activation, residual ? describe(out.shape(), image) : dnnl::memory::desc()),
        /*allow_empty=*/true);
  });
  if (!planned) return false;

  Tensor input = channelsLastHome(context, x);
  const Tensor result = channelsLastHome(context, out);
  if (!liesChannelsLast(x)) input.copyCast(x);
  call.bind(DNNL_ARG_SRC, input);
  call.bind(DNNL_ARG_WEIGHTS, filters);
  if (bias) call.bind(DNNL_ARG_BIAS, bias->withLayout({bias->shape(), {1}, bias->layout().offset}));
  if (residual) call.bind(onednn::kResidual, channelsLastHome(context, *residual));
  call.bind(DNNL_ARG_DST, result);
  call.run();
  if (!liesChannelsLast(out)) out.copyCast(result);
  return true;
}

constexpr std::array kDTypes{DType::Float32, DType::Float16, DType::BFloat16};
const Registrar<kernels::Conv> convRegistrar(kName, kDTypes, conv<false>);
const Registrar<kernels::ConvTranspose> transposeRegistrar(kName, kDTypes, conv<true>);

}  // namespace
}  // namespace tenon::cpu
