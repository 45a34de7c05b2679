// A pointwise convolution and the depthwise one after it, a band of rows at a time, so that the wide image between them
// never leaves the cache.

#include <cstring>

#include <tenon/kernels/fused_layers.hpp>

#include "fusion/tasks.hpp"
#include "kernels/conv_depthwise.hpp"
#include "kernels/conv_operands.hpp"
#include "primitives/gemm.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kBandValues = 1 << 16;
constexpr std::int64_t kMinWideValues = 1 << 18;  // A smaller image stays in the cache anyway.

bool pointwiseDepthwise(Context& context, Tensor& out, const Tensor& x, const Tensor& panels,
                        const kernels::Epilogue& first, const Tensor& weight, const kernels::Windows& windows,
                        const kernels::Epilogue& second) {
  if (windows.rank() != 2 || !isPlainImage(x) || !isPlainImage(out)) return false;
  const Tensor filters = weight.unsqueeze(4).transpose(0, -1);
  const std::int64_t stride = windows.stride[0];
  const std::int64_t span = windows.span(0);
  const std::int64_t rowSize = x.size(3) * out.size(1);
  if (!filters.isContiguous() || std::max(windows.before[0], windows.after[0]) >= span ||
      x.size(2) * rowSize < kMinWideValues || x.size(2) < 8 * span) {
    return false;
  }
  const std::int64_t height = std::max<std::int64_t>(kBandValues / rowSize / stride, 1);
  const std::int64_t stretches = std::min(backend::ceilDiv(threadCount(), x.size(0)), out.size(2));

  const auto run = [&](std::int64_t task, const Tensor& scratch) {
    const Tensor image = channelsToEnd(x)[task / stretches];
    const Tensor results = out[task / stretches].unsqueeze(0);
    const std::int64_t end = out.size(2) * (task % stretches + 1) / stretches;
    auto* const band = backend::data<float>(scratch);
    std::int64_t made = 0;  // The scratch space ends with the rows of the wide image before this one.
    std::int64_t held = 0;
    for (std::int64_t top = out.size(2) * (task % stretches) / stretches; top < end; top += height) {
      const std::int64_t bottom = std::min(top + height, end);
      const std::int64_t origin = top * stride - windows.before[0];
      const std::int64_t low = std::max<std::int64_t>(origin, 0);
      const std::int64_t high = std::min(origin + (bottom - top - 1) * stride + span, x.size(2));
      const std::int64_t kept = std::max<std::int64_t>(made - low, 0);
      std::memmove(band, band + (held - kept) * rowSize, static_cast<std::size_t>(kept * rowSize) * sizeof(float));
      const Tensor wide = carve(scratch, 0, {high - low, x.size(3), out.size(1)});
      if (low + kept < high) {
        multiply({wide.slice(0, {.start = kept}).view({1, 1, -1, out.size(1)}),
                  MatrixRows(image.slice(0, {low + kept, high}).view({1, -1, x.size(1)})), panels.unsqueeze(0), first});
      }
      made = high;
      held = high - low;
      kernels::Windows shifted = windows;
      shifted.before[0] = low - origin;
      convolveDepthwise(results.slice(2, {top, bottom}), channelsToFront(wide.unsqueeze(0)), filters, shifted, second);
    }
  };
  runTasks(context, x.size(0) * stretches, ((height - 1) * stride + span) * rowSize, run);
  return true;
}

const Registrar<kernels::PointwiseDepthwise> pointwiseDepthwiseRegistrar(kName, {DType::Float32}, pointwiseDepthwise);

}  // namespace
}  // namespace tenon::cpu
