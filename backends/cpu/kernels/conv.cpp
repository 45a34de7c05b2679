#include <tenon/kernels/packed.hpp>

#include "backend.hpp"
#include "kernels/conv_depthwise.hpp"
#include "kernels/conv_narrow_groups.hpp"
#include "kernels/conv_operands.hpp"
#include "kernels/conv_winograd.hpp"
#include "kernels/exact.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "primitives/window_rows.hpp"

namespace tenon::cpu {
namespace {

/// `panels` is [groups, panels, depth, width].
void convolveByPanels(Context& context, Tensor& out, const Tensor& given, const Tensor& panels,
                      const kernels::Windows& windows, const kernels::Epilogue& epilogue) {
  const std::int64_t groups = panels.size(0);
  const Tensor results = asMatrices(out, groups);
  const std::int64_t places = out.size() / out.size(1);
  const bool isPointwise = windows.isPointwise() && groups == 1 && given.size() == places * given.size(1);
  if (isPointwise && asMatrices(given, 1).size(0) == results.size(0)) {
    if (!backend::isDryRun()) multiply({results, MatrixRows(asMatrices(given, 1).squeeze(1)), panels, epilogue});
    return;
  }
  // Windows that pass over most of the image take what they need from where it lies.
  const bool isSparse = given.size() / given.size(1) / 16 > places * windows.kernel.product();
  const Tensor x = isSparse ? given : asPlainImage(context, given);
  if (backend::isDryRun()) return;
  const WindowRows rows(out, x, windows, groups);
  if (isExact()) return multiply({results, rows, panels, epilogue});
  for (const auto convolve : {convolveByWinograd2d, convolveByWinograd1d}) {
    if (isPlainImage(out) && isPlainImage(x) && convolve(out, x, panels, windows, epilogue)) return;
  }
  const auto [first, end] = rows.liveColumns();
  multiply({results, rows, panels, epilogue, first, end});
}

/// A depthwise convolution of plain volumes, as a sum of 2-D ones. `planes` is scratch space for two planes of `sums`.
void convolveVolumes(const Tensor& sums, const Tensor& x, const Tensor& filters, const kernels::Windows& windows,
                     const Tensor& planes) {
  kernels::Windows flat = windows;
  for (Dims* values : {&flat.kernel, &flat.stride, &flat.dilation, &flat.before, &flat.after}) values->erase(0);
  for (std::int64_t item = 0; item < sums.size(0); ++item) {
    for (std::int64_t place = 0; place < sums.size(2); ++place) {
      kernels::Epilogue earlier;
      for (std::int64_t tap = 0; tap < windows.kernel[0]; ++tap) {
        const std::int64_t cell = place * windows.stride[0] + tap * windows.dilation[0] - windows.before[0];
        if (cell < 0 || cell >= x.size(2)) continue;
        const Tensor plane = channelsToFront(planes[tap % 2].unsqueeze(0));
        convolveDepthwise(plane, x[item].select(1, cell).unsqueeze(0), filters.select(2, tap), flat, earlier);
        earlier.residual = plane;
      }
      Tensor target = sums[item].select(1, place);
      if (earlier.residual) {
        target.copyCast((*earlier.residual)[0]);
      } else {
        target.fill(0);
      }
    }
  }
}

/// The weight as a float32 row-major [1, channels, kernel..., outputs].
Tensor withOutputsLast(Context& context, const Tensor& weight) {
  Tensor turned = weight.unsqueeze(weight.rank()).transpose(0, -1);
  if (turned.isContiguous() && turned.dtype() == DType::Float32) return turned;
  return arranged(context, weight, 0, [&] { return turned.to(DType::Float32); });
}

void convolveInLanes(Context& context, Tensor& out, const Tensor& given, const Tensor& weight,
                     const kernels::Windows& windows, const kernels::Epilogue& epilogue) {
  const Tensor filters = withOutputsLast(context, weight);
  const Tensor x = asPlainImage(context, given);
  const Tensor sums = isPlainImage(out) ? out : plainImageLike(context, out);
  if (backend::isDryRun()) return;
  convolveNarrowGroups(sums, x, filters, windows, isPlainImage(out) ? epilogue : kernels::Epilogue());
  if (!isPlainImage(out)) writeImage(out, sums, epilogue);
}

/// Each filter has one channel, and there may be several filters for each of the image's.
void convolveChannels(Context& context, Tensor& out, const Tensor& given, const Tensor& weight,
                      const kernels::Windows& windows, const kernels::Epilogue& epilogue) {
  const Tensor filters = withOutputsLast(context, weight);
  Tensor x = given;
  if (const std::int64_t multiplier = out.size(1) / x.size(1); multiplier > 1) {
    Shape shape = channelsToEnd(x).shape();
    shape.append(multiplier);
    Tensor& repeated = context.temporary(shape, DType::Float32);
    repeated.copyCast(channelsToEnd(x).unsqueeze(x.rank()));
    shape.erase(x.rank());
    shape[-1] = out.size(1);
    x = channelsToFront(repeated.view(shape));
  }
  x = asPlainImage(context, x);
  const Tensor sums = isPlainImage(out) ? out : plainImageLike(context, out);
  if (isExact()) {
    if (backend::isDryRun()) return;
    exactKernels().convolveDepthwise(sums, x, filters, windows);
    return writeImage(out, sums, epilogue);
  }
  if (windows.rank() == 3) {
    const Tensor& planes = context.temporary({2, out.size(3), out.size(4), out.size(1)}, DType::Float32);
    if (backend::isDryRun()) return;
    convolveVolumes(sums, x, filters, windows, planes);
    return writeImage(out, sums, epilogue);
  }
  if (backend::isDryRun()) return;
  convolveDepthwise(sums, x, filters, windows, isPlainImage(out) ? epilogue : kernels::Epilogue());
  if (!isPlainImage(out)) writeImage(out, sums, epilogue);
}

bool conv(Context& context, Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
          std::int64_t groups, const kernels::Epilogue& epilogue) {
  if (groups > 1 && weight.size(1) == 1) return convolveChannels(context, out, x, weight, windows, epilogue), true;
  if (hasNarrowGroups(weight, groups)) return convolveInLanes(context, out, x, weight, windows, epilogue), true;
  if (groups == 1 && convolveFewPlaces(out, x, weight, windows, epilogue)) return true;
  const Tensor panels = panelsOf(context, weight, groups, /*transposed=*/false);
  convolveByPanels(context, out, x, panels, windows, epilogue);
  return true;
}

bool exactConv(Context& context, Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
               std::int64_t groups, const kernels::Epilogue& epilogue) {
  if (!kernels::exact::isPlain(epilogue)) return false;
  if (groups > 1 && weight.size(1) == 1 && windows.kernel.product() <= kBlockDepth) {
    convolveChannels(context, out, x, weight, windows, epilogue);
  } else {
    convolveByPanels(context, out, x, panelsOf(context, weight, groups, /*transposed=*/false), windows, epilogue);
  }
  return true;
}

bool packedConv(Context& context, Tensor& out, const Tensor& x, const Tensor& panels, const kernels::Windows& windows,
                std::int64_t /*groups*/, const kernels::Epilogue& epilogue) {
  if (isExact() && !kernels::exact::isPlain(epilogue)) return false;
  convolveByPanels(context, out, x, panels.unsqueeze(0), windows, epilogue);
  return true;
}

const Registrar<kernels::Conv> convRegistrar(kName, kGemmDTypes, conv);
const Registrar<kernels::PackedConv> packedConvRegistrar(kName, kGemmDTypes, packedConv);
const Registrar<backend::Exact<kernels::Conv>> exactConvRegistrar(kName, kGemmDTypes, exactConv);
const Registrar<backend::Exact<kernels::PackedConv>> exactPackedConvRegistrar(kName, kGemmDTypes, packedConv);

}  // namespace
}  // namespace tenon::cpu
