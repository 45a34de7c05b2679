// A convolution as a product of its windows, on the int8 tensor cores. A warp takes 32 windows and one panel, and loads
// both straight into its registers: thread `4 * g + t` has the 16 bytes from `16 * t` of each step of the depth, for
// every eighth window from `g` and for the outputs from `4 * g`. Unsigned codes have their top bits flipped.

#include <tenon/kernels/integer.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "primitives/activation.cuh"
#include "primitives/divisor.hpp"
#include "primitives/elements.cuh"
#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

constexpr int kSide = kernels::IntegerWeight::kPanelOutputs;
constexpr int kStep = kernels::IntegerWeight::kStepDepth;
constexpr int kWarps = 4;

/// A dense channels-last image, as if it had three spatial axes.
struct Windows {
  struct Axis {
    Divisor places{1};
    Divisor taps{1};
    int length = 1;
    int stride = 1;
    int dilation = 1;
    int before = 0;
  };

  /// Where a window's first tap is.
  struct Corner {
    int item;
    int cells[3];
  };

  __device__ Corner cornerOf(std::uint32_t place) const {
    Corner corner;
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const std::uint32_t rest = axes[i].places.divide(place);
      corner.cells[i] = static_cast<int>(place - rest * axes[i].places.value) * axes[i].stride - axes[i].before;
      place = rest;
    }
    corner.item = static_cast<int>(place);
    return corner;
  }

  /// The cell's channels, or null in the padding.
  __device__ const std::uint8_t* cellOf(const Corner& corner, std::uint32_t tap) const {
    int cells[3];
    bool isInside = true;
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const std::uint32_t rest = axes[i].taps.divide(tap);
      cells[i] = corner.cells[i] + static_cast<int>(tap - rest * axes[i].taps.value) * axes[i].dilation;
      isInside &= static_cast<unsigned>(cells[i]) < static_cast<unsigned>(axes[i].length);
      tap = rest;
    }
    const unsigned index =
        ((corner.item * 1U * axes[0].length + cells[0]) * axes[1].length + cells[1]) * axes[2].length + cells[2];
    return isInside ? image + std::int64_t{index} * channels : nullptr;
  }

  const std::uint8_t* image;
  int channels;
  Axis axes[3]{};
};

struct IntegerJob {
  /// As the kernels sum them, which is signed.
  __device__ int zeroPoint() const {
    return static_cast<std::int8_t>((inputZeroPoint != nullptr ? *inputZeroPoint : 0) ^ flip);
  }

  /// From the sum of a window's raw codes times its weights, and that of the codes alone.
  __device__ void write(std::int64_t row, int output, int sum, int total) const {
    const auto at = [output]<class T>(const T* values) { return values != nullptr ? values[output] : T{}; };
    const unsigned shift = at(weightZeroPoints);
    sum = static_cast<int>(0U + sum + at(bias) - zeroPoint() * (weightSums[output] - depth * shift) - shift * total);
    const std::int64_t place = row * outputs + output;
    const float scale = at(scales) * (inputScale != nullptr ? *inputScale : 1);
    if (dtype == DType::Int32) {
      static_cast<int*>(out)[place] = sum;
    } else if (dtype == DType::Float32) {
      const float value = static_cast<float>(sum) * scale + at(floatBias) + (residual != nullptr ? residual[place] : 0);
      static_cast<float*>(out)[place] = activation != Activation::None ? activated(value, activation) : value;
    } else {
      static_cast<std::uint8_t*>(out)[place] = static_cast<std::uint8_t>(range.codeOf(sum, scale));
    }
  }

  Windows windows;
  const std::int8_t* panels;
  const int* weightSums;
  const std::uint8_t* inputZeroPoint;
  const int* weightZeroPoints;
  const int* bias;
  const float* scales;
  const float* inputScale;
  const float* floatBias;
  const float* residual;
  void* out;
  DType dtype;
  Activation activation;
  kernels::CodeRange range;
  std::uint8_t flip;
  int rows;
  int outputs;
  int depth;
  int steps;
  int groupOutputs;
  Divisor groupChannels;
  int groupPanels;
  int panelCount;
  bool splitsDepth{};  ///< Whether a block's warps share one tile, rather than having one each.
};

/// Twice 8 rows by 8 outputs, over two words of each thread's. Turing takes a quarter of that at a time.
__device__ void multiplyPairs(int (&upper)[2], int (&lower)[2], const std::uint32_t (&a)[4], std::uint32_t first,
                              std::uint32_t second) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(first), "r"(second));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    int (&sums)[2] = i % 2 == 0 ? upper : lower;
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+r"(sums[0]), "+r"(sums[1])
        : "r"(a[i]), "r"(i < 2 ? first : second));
  }
#endif
}

/// Signed codes from place `k` of a window's depth. They are 0 past its end.
template <bool HasPackets>
__device__ Packet<std::uint32_t> loadCodes(const IntegerJob& job, const Windows::Corner& corner, int first, int k,
                                           int zeroPoint) {
  const auto find = [&](int at) {
    const std::uint32_t tap = job.groupChannels.divide(at);
    const std::uint8_t* const cell = job.windows.cellOf(corner, tap);
    return cell != nullptr ? cell + first + (at - tap * job.groupChannels.value) : nullptr;
  };
  Packet<std::uint32_t> words{};
  if constexpr (HasPackets) {
    const std::uint8_t* const from = k < job.depth ? find(k) : nullptr;
    if (from != nullptr) words = Packet<std::uint32_t>::load(from);
    const std::uint32_t mask = from != nullptr ? job.flip : k < job.depth ? zeroPoint & 0xFF : 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) words[i] ^= mask * 0x01010101;
  } else {
#pragma unroll 1
    for (int at = min(k + 16, job.depth) - 1; at >= k; --at) {
      const std::uint8_t* const from = find(at);
#pragma unroll
      for (int i = 3; i > 0; --i) words[i] = __funnelshift_l(words[i - 1], words[i], 8);
      words[0] = words[0] << 8 | (from != nullptr ? *from ^ job.flip : zeroPoint & 0xFF);
    }
  }
  return words;
}

template <bool HasPackets>
__global__ void __launch_bounds__(32 * kWarps) convolve(const __grid_constant__ IntegerJob job) {
  __shared__ int tiles[kWarps][kSide][kSide + 1];  // The last column has the rows' totals.
  const int warp = threadIdx.x / 32;
  const int g = threadIdx.x % 32 / 4;
  const int t = threadIdx.x % 4;
  const int panel = blockIdx.x % job.panelCount;
  const int group = panel / job.groupPanels;
  const int top = (job.splitsDepth ? blockIdx.x / job.panelCount : blockIdx.x / job.panelCount * kWarps + warp) * kSide;
  const int zeroPoint = job.zeroPoint();
  Windows::Corner corners[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) corners[i] = job.windows.cornerOf(min(top + 8 * i + g, job.rows - 1));

  int sums[4][4][2]{};  // By eight rows, and by the output among each thread's four.
  int totals[4]{};
  const std::int8_t* const weights =
      job.panels + std::int64_t{panel} * job.steps * kStep * kSide + (t * 4 * kSide + g * 4) * 4;
#pragma unroll 2
  for (int step = job.splitsDepth ? warp : 0; step < job.steps; step += job.splitsDepth ? kWarps : 1) {
    Packet<std::uint32_t> a[4];
    Packet<std::uint32_t> b[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      b[i] = Packet<std::uint32_t>::load(weights + (step * kStep + 4 * i) * kSide);
      a[i] = loadCodes<HasPackets>(job, corners[i], group * job.groupChannels.value, step * kStep + 16 * t, zeroPoint);
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int word = i / 8 * 2;
      const int row = i / 4 % 2 * 2;
      multiplyPairs(sums[row][i % 4], sums[row + 1][i % 4],
                    {a[row][word], a[row + 1][word], a[row][word + 1], a[row + 1][word + 1]}, b[word][i % 4],
                    b[word + 1][i % 4]);
      totals[i % 4] = __dp4a(static_cast<int>(a[i % 4][i / 4]), 0x01010101, totals[i % 4]);
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
#pragma unroll
    for (int k = 0; k < 8; ++k) tiles[warp][8 * i + g][8 * t + k] = sums[i][k % 4][k / 4];
    totals[i] += __shfl_xor_sync(~0U, totals[i], 1);
    totals[i] += __shfl_xor_sync(~0U, totals[i], 2);
    if (t == 0) tiles[warp][8 * i + g][kSide] = totals[i];
  }
  __syncthreads();
  const int column = panel % job.groupPanels * kSide + threadIdx.x % 32;
  if (column >= job.groupOutputs) return;
  const auto whole = [&](int row, int at) {
    return job.splitsDepth
               ? static_cast<int>(0U + tiles[0][row][at] + tiles[1][row][at] + tiles[2][row][at] + tiles[3][row][at])
               : tiles[warp][row][at];
  };
  for (int row = job.splitsDepth ? warp : 0; row < min(kSide, job.rows - top); row += job.splitsDepth ? kWarps : 1)
    job.write(top + row, group * job.groupOutputs + column, whole(row, threadIdx.x % 32), whole(row, kSide));
}

/// A thread for each result.
struct ConvolveChannel {
  __device__ void operator()(std::int64_t i) const {
    const std::uint32_t row = channels.divide(static_cast<std::uint32_t>(i));
    const int channel = static_cast<int>(i - row * channels.value);
    const Windows::Corner corner = job.windows.cornerOf(row);
    const std::int8_t* const filter =
        job.panels + std::int64_t{channel / kSide} * job.steps * kStep * kSide + channel % kSide * 4;
    const int zeroPoint = job.zeroPoint();
    int sum = 0;
    int total = 0;
#pragma unroll 3
    for (int tap = 0; tap < job.depth; ++tap) {
      const std::uint8_t* const cell = job.windows.cellOf(corner, tap);
      const int code = cell != nullptr ? static_cast<std::int8_t>(cell[channel] ^ job.flip) : zeroPoint;
      sum += code * filter[tap / 4 * 4 * kSide + tap % 4];
      total += code;
    }
    job.write(row, channel, sum, total);
  }

  IntegerJob job;
  Divisor channels;
};

bool integerConv(Context& context, Tensor& out, const Tensor& x, const kernels::IntegerWeight& weight,
                 const kernels::Windows& given, const kernels::Requantization& requantization,
                 const kernels::Epilogue& epilogue) {
  if (!kernels::IntegerConv::takes(out.dtype(), epilogue) || std::max(out.size(), x.size()) > kMaxSteps ||
      weight.depth() > 1 << 24)
    return false;
  Windows windows{backend::data<std::uint8_t>(x), static_cast<int>(x.size(1))};
  for (int axis = 0; axis < given.rank(); ++axis) {
    if (given.before[axis] + x.size(axis + 2) + given.after[axis] > kMaxSteps) return false;
    windows.axes[3 - given.rank() + axis] = {Divisor(out.size(axis + 2)),
                                             Divisor(given.kernel[axis]),
                                             static_cast<int>(x.size(axis + 2)),
                                             static_cast<int>(given.stride[axis]),
                                             static_cast<int>(given.dilation[axis]),
                                             static_cast<int>(given.before[axis])};
  }
  IntegerJob job{.windows = windows,
                 .panels = backend::data<std::int8_t>(weight.panels),
                 .weightSums = backend::data<int>(weight.sums),
                 .inputZeroPoint = kernels::dataOrNull<std::uint8_t>(requantization.inputZeroPoint),
                 .weightZeroPoints = kernels::dataOrNull<int>(requantization.weightZeroPoints),
                 .bias = kernels::dataOrNull<int>(requantization.bias),
                 .scales = kernels::dataOrNull<float>(requantization.scales),
                 .inputScale = kernels::dataOrNull<float>(requantization.inputScale),
                 .floatBias = kernels::dataOrNull<float>(epilogue.bias),
                 .residual = kernels::dataOrNull<float>(epilogue.residual),
                 .out = backend::data(out),
                 .dtype = out.dtype(),
                 .activation = epilogue.activation,
                 .range = requantization.range,
                 .flip = static_cast<std::uint8_t>(x.dtype() == DType::UInt8 ? 0x80 : 0),
                 .rows = static_cast<int>(out.size() / out.size(1)),
                 .outputs = static_cast<int>(out.size(1)),
                 .depth = static_cast<int>(weight.depth()),
                 .steps = static_cast<int>(ceilDiv(weight.depth(), kStep)),
                 .groupOutputs = static_cast<int>(out.size(1) / weight.groups),
                 .groupChannels = Divisor(weight.shape[1]),
                 .groupPanels = static_cast<int>(weight.panels.size(1)),
                 .panelCount = static_cast<int>(weight.panels.size(0) * weight.panels.size(1))};
  if (weight.isDepthwise())
    return launchEach(streamOf(context), out.size(), ConvolveChannel{job, Divisor(job.outputs)}), true;
  const std::int64_t down = ceilDiv(job.rows, kSide);
  job.splitsDepth = job.steps >= kWarps && down * job.panelCount < 16 * queueOf(context).multiprocessors();
  launch(streamOf(context), weight.shape[1] % 16 == 0 && isAligned(windows.image) ? convolve<true> : convolve<false>,
         (job.splitsDepth ? down : ceilDiv(down, kWarps)) * job.panelCount, 32 * kWarps, job);
  return true;
}

const Registrar<kernels::IntegerConv> registrar(kName, kernels::IntegerConv::kResults, integerConv);

}  // namespace
}  // namespace tenon::cuda
