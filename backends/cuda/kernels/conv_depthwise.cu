// A thread has four channels of a few neighbouring results in a line. It loads each input of their windows once, and
// neighbouring threads have neighbouring channels.

#include "kernels/conv_depthwise.hpp"

#include <tenon/kernels/optional_data.hpp>

#include "primitives/activation.cuh"
#include "primitives/dependent_launch.cuh"
#include "primitives/divisor.hpp"
#include "primitives/held_packet.cuh"

namespace tenon::cuda {
namespace {

constexpr int kChannels = 4;
constexpr int kDepthwiseThreads = 128;

struct DepthwiseJob {
  void* out;
  const void* x;
  const void* filters;  ///< [taps, channels]
  const void* bias;
  const void* residual;
  Activation activation;
  int channels;
  int height;
  int width;
  int resultWidth;
  int tapsDown;
  int strideDown;
  int dilationDown;
  int top;
  int left;
  Divisor groups;    ///< Of channels.
  Divisor strips{};  ///< In a line.
  Divisor lines;     ///< In a result.
  std::uint32_t count{};
  Prefetch prefetch;
};

template <class T, int Taps, int Stride, int Strip>
__global__ void __launch_bounds__(kDepthwiseThreads) convolveStrips(const __grid_constant__ DepthwiseJob job) {
  using Channels = HeldPacket<T, kChannels>;
  const std::uint32_t index = blockIdx.x * kDepthwiseThreads + threadIdx.x;
  const std::uint32_t strip = job.groups.divide(index);
  const std::uint32_t line = job.strips.divide(strip);
  const std::uint32_t image = job.lines.divide(line);
  const int channel = (index - strip * job.groups.value) * kChannels;
  const int first = (strip - line * job.strips.value) * Strip;
  const int left = first * Stride - job.left;
  const auto load = [&](const void* from, int pixel) {
    return Channels::load(static_cast<const T*>(from) + (pixel * job.channels + channel));
  };
  admitNextKernel();
  job.prefetch.start();
  awaitEarlierKernels();
  if (index >= job.count) return;

  const Channels bias = job.bias != nullptr ? load(job.bias, 0) : Channels{};
  float sums[Strip * kChannels]{};
#pragma unroll(Strip == 1 && Taps == 3 ? 3 : 1)
  for (int tap = 0; tap < job.tapsDown; ++tap) {
    const int y = (line - image * job.lines.value) * job.strideDown + tap * job.dilationDown - job.top;
    const bool isInside = y >= 0 && y < job.height;
    Channels weights[Taps];
    Channels inputs[(Strip - 1) * Stride + Taps];
#pragma unroll
    for (int i = 0; i < Taps; ++i) weights[i] = load(job.filters, tap * Taps + i);
#pragma unroll
    for (int i = 0; i < (Strip - 1) * Stride + Taps; ++i)
      inputs[i] = isInside && static_cast<unsigned>(left + i) < job.width
                      ? load(job.x, (image * job.height + y) * job.width + left + i)
                      : Channels{};
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
#pragma unroll
      for (int i = 0; i < Strip * Taps; ++i)
        sums[i / Taps * kChannels + c] += inputs[i / Taps * Stride + i % Taps][c] * weights[i % Taps][c];
    }
  }

  const auto pixelOf = [&](int i) {
    return static_cast<int>(line) * job.resultWidth + min(first + i, job.resultWidth - 1);
  };
#pragma unroll
  for (int i = 0; i < Strip * kChannels; ++i) sums[i] += bias[i % kChannels];
  if (job.residual != nullptr) {
#pragma unroll
    for (int i = 0; i < Strip * kChannels; ++i) sums[i] += load(job.residual, pixelOf(i / kChannels))[i % kChannels];
  }
  activate<T>(sums, job.activation);
#pragma unroll
  for (int i = 0; i < Strip; ++i) {
    Packet<T, kChannels> results;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) results[c] = cast<T>(sums[i * kChannels + c]);
    if (first + i < job.resultWidth) results.store(static_cast<T*>(job.out) + (pixelOf(i) * job.channels + channel));
  }
}

template <class T, int Taps, int Stride>
void launchStrips(CudaQueue& queue, DepthwiseJob job, std::int64_t lines) {
  constexpr int kLong = 8 / Stride;
  const auto threadsFor = [&](int strip) { return lines * ceilDiv(job.resultWidth, strip) * job.groups.value; };
  const bool fillsGpu = threadsFor(kLong) >= 256 * queue.multiprocessors();
  job.strips = Divisor(ceilDiv(job.resultWidth, fillsGpu ? kLong : 1));
  job.count = static_cast<std::uint32_t>(threadsFor(fillsGpu ? kLong : 1));
  launchEarly(queue, fillsGpu ? convolveStrips<T, Taps, Stride, kLong> : convolveStrips<T, Taps, Stride, 1>,
              ceilDiv(job.count, kDepthwiseThreads), kDepthwiseThreads, 0, job);
}

template <class T>
auto* launcherFor(std::int64_t taps, std::int64_t stride) {
  if (stride == 1) return taps == 3 ? launchStrips<T, 3, 1> : taps == 5 ? launchStrips<T, 5, 1> : launchStrips<T, 7, 1>;
  return taps == 3 ? launchStrips<T, 3, 2> : taps == 5 ? launchStrips<T, 5, 2> : launchStrips<T, 7, 2>;
}

}  // namespace

bool convolveDepthwise(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                       const kernels::Windows& windows, const kernels::Epilogue& epilogue) {
  const auto isWhole = [&](const void* data) { return isAligned(data, kChannels * itemSize(x.dtype())); };
  const std::int64_t taps = windows.kernel[-1];
  const std::int64_t channels = x.size(1);
  if (windows.rank() > 2 || (taps != 3 && taps != 5 && taps != 7) || windows.stride[-1] > 2 ||
      windows.dilation[-1] > 1 || channels % kChannels != 0 || x.dtype() == DType::Float64 ||
      std::max({x.size(), out.size(), weight.size(), windows.span(0), windows.before[0], windows.before[-1],
                windows.stride[0] * out.size(2)}) > kMaxSteps / 2 ||
      !isWhole(backend::data(x)) || !isWhole(backend::data(out)) || !isWhole(kernels::dataOrNull(epilogue.bias)) ||
      !isWhole(kernels::dataOrNull(epilogue.residual))) {
    return false;
  }
  const Tensor turned = weight.unsqueeze(weight.rank()).transpose(0, -1);
  const Tensor filters =
      context.read(turned.isContiguous() && isWhole(backend::data(turned)) ? turned : turned.clone());
  const auto down = [&](std::int64_t value, int otherwise) {
    return windows.rank() == 2 ? static_cast<int>(value) : otherwise;
  };
  const DepthwiseJob job{.out = backend::data(out),
                         .x = backend::data(x),
                         .filters = backend::data(filters),
                         .bias = kernels::dataOrNull(epilogue.bias),
                         .residual = kernels::dataOrNull(epilogue.residual),
                         .activation = epilogue.activation,
                         .channels = static_cast<int>(channels),
                         .height = down(x.size(2), 1),
                         .width = static_cast<int>(x.size(-1)),
                         .resultWidth = static_cast<int>(out.size(-1)),
                         .tapsDown = down(windows.kernel[0], 1),
                         .strideDown = down(windows.stride[0], 1),
                         .dilationDown = down(windows.dilation[0], 1),
                         .top = down(windows.before[0], 0),
                         .left = static_cast<int>(windows.before[-1]),
                         .groups = Divisor(channels / kChannels),
                         .lines = Divisor(down(out.size(2), 1)),
                         .prefetch = Prefetch(filters)};
  (x.dtype() == DType::Float32 ? launcherFor<float>
   : x.dtype() == DType::Float16
       ? launcherFor<Float16>
       : launcherFor<BFloat16>)(taps, windows.stride[-1])(queueOf(context), job, out.size() / channels / out.size(-1));
  return true;
}

}  // namespace tenon::cuda
