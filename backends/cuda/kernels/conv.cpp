// Chooses a convolution's kernel. Tenon's own take what is bound by memory, and what has an activation that cuDNN would
// leave to another pass.

#include <tenon/backend/run_scope.hpp>
#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/matmul.hpp>

#include "kernels/conv_depthwise.hpp"
#include "kernels/matmul_tiles.hpp"
#include "vendor/cudnn_conv.hpp"

namespace tenon::cuda {
namespace {

bool convolvePoints(Context& context, Tensor& out, const Tensor& x, const Tensor& weight, kernels::Epilogue epilogue) {
  const auto rowsOf = [](const Tensor& image) { return kernels::channelsToEnd(image).view({1, -1, image.size(1)}); };
  const Tensor matrix = context.read(weight.contiguous());
  const Shape shape{1, x.size(1), out.size(1)};
  Tensor results = rowsOf(out);
  if (epilogue.residual) epilogue.residual = rowsOf(*epilogue.residual);
  auto* const linear = registry::find<kernels::Linear>(backend::backendId(out.device()), out.dtype());
  return linear(context, results, rowsOf(x), matrix.withLayout({shape, {0, 1, shape[1]}, matrix.layout().offset}),
                epilogue);
}

/// In float32 cuDNN does not split the depth, so deep filters with few results leave most of the GPU idle. Exact
/// mode's kernel does.
bool gainsBySplitting(Context& context, const Tensor& out, const Tensor& weight) {
  constexpr std::int64_t kSide = 32;  // Of cuDNN's smallest tile.
  const std::int64_t tiles = ceilDiv(out.size() / out.size(1), kSide) * ceilDiv(out.size(1), kSide);
  return out.dtype() == DType::Float32 && backend::runSettings().math == backend::MathMode::Float32 &&
         weight.size() / weight.size(0) >= 1024 && tiles <= queueOf(context).multiprocessors();
}

bool convolve(Context& context, Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
              std::int64_t groups, const kernels::Epilogue& epilogue) {
  if (kernels::channelsToEnd(x).isContiguous() && kernels::channelsToEnd(out).isContiguous()) {
    const bool isDepthwise = groups == x.size(1) && groups == out.size(1);
    if (isDepthwise && convolveDepthwise(context, out, x, weight, windows, epilogue)) return true;
    const bool isPointwise = windows.isPointwise() && x.size() / x.size(1) == out.size() / out.size(1);
    if (groups == 1 && isPointwise && itemSize(x.dtype()) == 2 && convolvePoints(context, out, x, weight, epilogue))
      return true;
    const bool prefersTiles =
        x.size(1) <= 4 || windows.kernel == windows.stride || epilogue.activation > Activation::Relu;
    if (groups == 1 && prefersTiles && convolveTiles(context, out, x, weight, windows, epilogue)) return true;
  }
  if (groups == 1 && gainsBySplitting(context, out, weight)) {
    auto* const exact = registry::find<backend::Exact<kernels::Conv>>(backend::backendId(out.device()), out.dtype());
    if (exact(context, out, x, weight, windows, groups, epilogue)) return true;
  }
  return convolveByCudnn(context, out, x, weight, windows, groups, epilogue);
}

const Registrar<kernels::Conv> convRegistrar(kName, kernels::dtypesOf(kernels::Domain::Floats), convolve);
const Registrar<kernels::ConvTranspose> transposeRegistrar(kName, kernels::dtypesOf(kernels::Domain::Floats),
                                                           convolveTransposedByCudnn);

}  // namespace
}  // namespace tenon::cuda
