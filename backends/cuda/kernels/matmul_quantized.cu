// Products of a few rows with quantised weights, which are bound by reading those. A thread block takes one panel, or a
// gate's and the one that it multiplies, and its warps split the depth. A QuantizedMatrix is never written, so they
// fetch their codes and scales while the kernel before is still running.

#include <tenon/kernels/optional_data.hpp>
#include <tenon/kernels/quantized_decoding.hpp>

#include "kernels/quantized_blocks.cuh"
#include "primitives/activation.cuh"
#include "primitives/dependent_launch.cuh"

namespace tenon::cuda {
namespace {

using kernels::GroupShift;
using kernels::Projections;

constexpr int kMaxWarps = 16;
constexpr int kInFlight = 4;       // Blocks, for each warp.
constexpr int kStagedGroups = 16;  // A group that is longer than a block counts once for each.
constexpr int kStagedTerms = kStagedGroups * kPanelOutputs;
constexpr std::int64_t kMaxRows = 64;  // Past that, it pays to write the weights out for a plain product.

template <class T>
struct QuantizedJob {
  struct Product {
    kernels::QuantizedView weight;
    const T* bias;
    T* out;
    int outputs;
    int firstPanel;
  };

  Product products[Projections::kMaxCount]{};
  const T* x;
  const T* normWeight;
  const T* residual;
  int xStride;
  int rows;
  int depth;
  int warpBlocks{};
  float epsilon;  ///< Negative if there is no norm.
  Activation activation;
  bool isGated;
};

/// A warp writes the groups from input `first` on as BlockTerms has them, with the offsets after the scales.
template <class Stored>
__device__ void stageTermsAs(float* to, const kernels::QuantizedView& weight, int panel, int first, int end) {
  const kernels::QuantizedFormat format = weight.format;
  const int step = format.groupLog2 == 4 ? 16 : kBlockInputs;
  const int column = threadIdx.x % 8 * 4;
  const auto load = [&](int group, int term) {
    const int input = min(first + group * step, end - 1);
    const auto stored = Packet<Stored, 4>::loadConstant(static_cast<const Stored*>(weight.scales) +
                                                        weight.scalesAt(panel, input) + term * kPanelOutputs + column);
    Packet<float> values;
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] = cast<float>(stored[i]);
    if constexpr (std::is_integral_v<Stored>) {
      const auto factors = Packet<Float16, 4>::loadConstant(weight.factors + weight.factorsAt(panel, input) +
                                                            term * kPanelOutputs + column);
#pragma unroll
      for (int i = 0; i < 4; ++i) values[i] *= cast<float>(factors[i]);
    }
    return values;
  };
  auto* const packets = reinterpret_cast<Packet<float>*>(to) + threadIdx.x % 32;
#pragma unroll 1
  for (int term = 0; term < format.terms(); ++term) {
    Packet<float> values[kStagedGroups / 4];
#pragma unroll
    for (int j = 0; j < kStagedGroups / 4; ++j) values[j] = load(4 * j + threadIdx.x % 32 / 8, term);
#pragma unroll
    for (int j = 0; j < kStagedGroups / 4; ++j) {
      if (term == 1) {
        const Packet<float> scales = packets[32 * j];
#pragma unroll
        for (int i = 0; i < 4; ++i)
          values[j][i] =
              scales[i] * format.middle() + values[j][i] * (format.shift == GroupShift::Offset ? 1 : -scales[i]);
      }
      packets[term * kStagedTerms / 4 + 32 * j] = values[j];
    }
  }
}

__device__ void stageTerms(float* to, const kernels::QuantizedView& weight, int panel, int first, int end) {
  __syncwarp();
  switch (weight.format.scaleDType) {
    case DType::Float16: stageTermsAs<Float16>(to, weight, panel, first, end); break;
    case DType::Int8: stageTermsAs<std::int8_t>(to, weight, panel, first, end); break;
    default: stageTermsAs<float>(to, weight, panel, first, end);
  }
  __syncwarp();
}

/// The whole thread block writes the rows, RMS-normalised, side by side.
template <class T>
__device__ void normalizeRows(T* to, const QuantizedJob<T>& job) {
  constexpr int kLength = kPacketLength<T>;
  __shared__ float parts[Projections::kMaxRows][kMaxWarps];
#pragma unroll 1
  for (int row = 0; row < job.rows; ++row, to += job.depth) {
    float squares = 0;
#pragma unroll 2
    for (int at = threadIdx.x * kLength; at < job.depth; at += blockDim.x * kLength) {
      const auto values = HeldPacket<T>::load(job.x + row * job.xStride + at);
      *reinterpret_cast<HeldPacket<T>*>(to + at) = values;
#pragma unroll
      for (int i = 0; i < kLength; ++i) squares += values[i] * values[i];
    }
#pragma unroll
    for (int gap = 16; gap > 0; gap /= 2) squares += __shfl_xor_sync(~0U, squares, gap);
    parts[row][threadIdx.x / 32] = squares;
    __syncthreads();
    squares = threadIdx.x % kMaxWarps < blockDim.x / 32 ? parts[row][threadIdx.x % kMaxWarps] : 0;
#pragma unroll
    for (int gap = kMaxWarps / 2; gap > 0; gap /= 2) squares += __shfl_xor_sync(~0U, squares, gap);
    const float scale = rsqrtf(squares / job.depth + job.epsilon);
#pragma unroll 1
    for (int at = threadIdx.x * kLength; at < job.depth; at += blockDim.x * kLength) {
      const auto values = *reinterpret_cast<const HeldPacket<T>*>(to + at);
      const auto weights = job.normWeight != nullptr ? HeldPacket<T>::load(job.normWeight + at) : values;
      Packet<T> normalized;
#pragma unroll
      for (int i = 0; i < kLength; ++i)
        normalized[i] = cast<T>(values[i] * scale * (job.normWeight != nullptr ? weights[i] : 1));
      *reinterpret_cast<uint4*>(to + at) = __builtin_bit_cast(uint4, normalized);
    }
  }
  __syncthreads();
}

/// On one multiprocessor, as the registers allow.
template <class Sums, bool IsPlain>
constexpr int kResidentWarps = Sums::kRows == 8 && IsPlain ? 2 * kMaxWarps : kMaxWarps;

/// With `IsPlain`, a block has one scale and no offset.
template <class T, int Bits, class Sums, bool IsPlain>
__global__ void __launch_bounds__(32 * kMaxWarps, kResidentWarps<Sums, IsPlain> / kMaxWarps)
    projectQuantized(const __grid_constant__ QuantizedJob<T> job) {
  static_assert(Sums::kRows * kPanelOutputs <= kStagedTerms);
  extern __shared__ __align__(16) float shared[];
  const int warp = uniform(threadIdx.x / 32);
  const int warps = blockDim.x / 32;
  const int sides = job.isGated ? 2 : 1;
  const int down = (job.rows + Sums::kRows - 1) / Sums::kRows;
  const int unit = down > 1 ? blockIdx.x / down : blockIdx.x;
  const int top = (blockIdx.x - unit * down) * Sums::kRows;
  const int rows = min(job.rows - top, Sums::kRows);
  const int which = job.isGated ? 0 : (unit >= job.products[1].firstPanel) + (unit >= job.products[2].firstPanel);
  const auto& product = job.products[which];
  const int panel = unit - product.firstPanel;
  const kernels::QuantizedView& weight = job.products[job.isGated ? warp % 2 : which].weight;
  const int begin = min(static_cast<int>(weight.blocks), (warp >> (sides - 1)) * job.warpBlocks);
  const int end = min(static_cast<int>(weight.blocks), begin + job.warpBlocks);
  const bool isSplit = !IsPlain && weight.format.groupLog2 == 4;
  const int stretch = isSplit ? kStagedGroups / 2 : kStagedGroups;
  const int warpFloats = (IsPlain ? 1 : weight.format.terms()) * kStagedTerms;
  float* const staged = shared + warp * warpFloats;

  admitNextKernel();
  const std::uint32_t* const codes = weight.block(panel, 0);
  HeldCodes<Bits> held[kInFlight];
  const auto fetch = [&](int i, int block) {
    if (block < end) held[i].fetch(codes + block * Bits * kPanelOutputs);
  };
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) fetch(i, begin + i);
  // So few warps cannot keep the memory busy from their registers alone. Over a long stretch of the depth, they
  // prefetch as many blocks again into L2.
  const bool prefetches = kResidentWarps<Sums, IsPlain> == kMaxWarps && job.warpBlocks > 2 * kInFlight;
  const auto prefetch = [&](int block) {
    const int line = block * Bits + threadIdx.x % 32;
    if (prefetches && line < min(block + kInFlight, end) * Bits) prefetchLine(codes + line * kPanelOutputs);
  };
  prefetch(begin + kInFlight);
  const bool fetchesNorm = job.normWeight != nullptr && threadIdx.x * 128 < job.depth * sizeof(T);
  const auto normLine = [&] { return job.normWeight + threadIdx.x * (128 / sizeof(T)); };
  if (fetchesNorm) prefetchLine(normLine());

  // What a thread adds to result `i` of the block's [rows, 32].
  const auto placeOf = [&](int i) {
    return std::int64_t{top + i / kPanelOutputs} * product.outputs + panel * kPanelOutputs + i % kPanelOutputs;
  };
  const int output = panel * kPanelOutputs + threadIdx.x % 32;
  const bool isOutput = output < product.outputs;
  const auto residualAt = [&](int i) {
    return which == 0 && job.residual != nullptr && isOutput && i < rows * kPanelOutputs ? job.residual[placeOf(i)]
                                                                                         : T{};
  };
  T residual{};
  const T* x = job.x + std::int64_t{top} * job.xStride;
  int xStride = job.xStride;

  Sums sums;
  int first = begin;
#pragma unroll 1
  do {
    const int last = min(first + stretch, end);
    if (first < end) stageTerms(staged, weight, panel, first * kBlockInputs, end * kBlockInputs);
    if (first == begin) {
      awaitEarlierKernels();
      if (fetchesNorm) asm volatile("prefetch.global.L1 [%0];" ::"l"(normLine()));
      residual = residualAt(threadIdx.x);
      if (job.epsilon >= 0) {
        T* const normalized = reinterpret_cast<T*>(shared + warps * warpFloats);
        normalizeRows(normalized, job);
        x = normalized, xStride = job.depth;
      }
    }
#pragma unroll 1
    for (int block = first; block < last; block += kInFlight) {
      prefetch(block + 2 * kInFlight);
      typename Sums::Inputs inputs[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int input = (block + i) * kBlockInputs + threadIdx.x % 4 * 8;
        inputs[i] = Sums::read(x + input, xStride, rows, input < job.depth);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (i > 0 && block + i >= last) break;
        const float* const scales = staged + ((block + i - first) << isSplit) * kPanelOutputs;
        sums.add(held[i], inputs[i], {scales, warpFloats > kStagedTerms ? scales + kStagedTerms : nullptr, isSplit});
        fetch(i, block + i + kInFlight);
      }
    }
    first = last;
  } while (first < end);

  __syncwarp();
  sums.store(staged);
  const auto biasOf = [&](const T* bias) { return bias != nullptr && isOutput ? cast<float>(bias[output]) : 0; };
  const float biases[]{biasOf(product.bias), job.isGated ? biasOf(job.products[1].bias) : 0};
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.x; isOutput && i < rows * kPanelOutputs; i += blockDim.x) {
    float totals[]{biases[0], biases[1]};
#pragma unroll 2
    for (int other = 0; other < warps; other += 2)
      totals[0] += shared[other * warpFloats + i], totals[1] += shared[(other + 1) * warpFloats + i];
    float sum = totals[0] + (job.isGated ? 0 : totals[1]) + cast<float>(i == threadIdx.x ? residual : residualAt(i));
    if (which == 0 && job.activation != Activation::None) sum = activated(sum, job.activation);
    product.out[placeOf(i)] = cast<T>(job.isGated ? sum * totals[1] : sum);
  }
}

template <class T, int Bits, class Sums>
bool launchWith(CudaQueue& queue, QuantizedJob<T>& job, std::int64_t panels) {
  const kernels::QuantizedView& weight = job.products[0].weight;
  const std::int64_t units = panels * ceilDiv(job.rows, Sums::kRows);
  const int sides = job.isGated ? 2 : 1;
  // Four bits leave the least time for each block, so their commonest form has a kernel of its own.
  constexpr bool kMayBePlain = Bits == 4 && Sums::kRows >= 8;
  const bool isPlain = weight.format.terms() == 1 && weight.format.groupLog2 > 4;
  // As many warps as run in one wave, if each then has a few blocks.
  const int resident = isPlain ? kResidentWarps<Sums, kMayBePlain> : kResidentWarps<Sums, false>;
  int warps = static_cast<int>(lanesFor(sides * ceilDiv(weight.blocks, kInFlight), kMaxWarps));
  const int wave = resident * queue.multiprocessors();
  const int fewest = resident == kMaxWarps && 2 * units <= wave ? 2 : 4;
  while (warps > fewest && units * warps > wave) warps /= 2;
  warps = std::max(warps, 2);
  job.warpBlocks = static_cast<int>(ceilDiv(weight.blocks, warps / sides));
  const std::int64_t bytes =
      warps * weight.format.terms() * kStagedTerms * 4 + (job.epsilon >= 0 ? job.rows * job.depth * sizeof(T) : 0);
  if (bytes > queue.local<DeviceLimits>().sharedBytes / 2) return false;
  launchEarly(queue, isPlain ? projectQuantized<T, Bits, Sums, kMayBePlain> : projectQuantized<T, Bits, Sums, false>,
              units, 32 * warps, bytes, job);
  return true;
}

template <class T, int Bits>
bool launchFor(CudaQueue& queue, QuantizedJob<T>& job, std::int64_t panels) {
  if constexpr (sizeof(T) == 2) {
    if (queue.local<DeviceLimits>().architecture >= 80)
      return (job.rows <= 8 ? launchWith<T, Bits, TensorCoreSums<T, Bits, 1>>
                            : launchWith<T, Bits, TensorCoreSums<T, Bits, 2>>)(queue, job, panels);
  }
  return job.rows <= kMaxRows / 4 && launchWith<T, Bits, ScalarSums<T, Bits>>(queue, job, panels);
}

template <class T>
bool projectAs(Context& context, Tensor& out, const Tensor& x, const kernels::QuantizedWeights& weights,
               const Projections& projections) {
  const std::int64_t stride = x.size(0) > 1 ? x.strides()[0] : 0;
  if (x.size(0) > kMaxRows || x.size(1) % 8 != 0 || stride % 8 != 0 ||
      std::max(x.size(1), std::abs(stride)) > 1 << 24 || !isAligned(backend::data(x)) ||
      !isAligned(kernels::dataOrNull<T>(projections.normWeight)) || weights[0].quantizesActivations) {
    return false;
  }
  QuantizedJob<T> job{.x = backend::data<T>(x),
                      .normWeight = kernels::dataOrNull<T>(projections.normWeight),
                      .residual = kernels::dataOrNull<T>(projections.residual),
                      .xStride = static_cast<int>(stride),
                      .rows = static_cast<int>(x.size(0)),
                      .depth = static_cast<int>(x.size(1)),
                      .epsilon = static_cast<float>(projections.normEpsilon.value_or(-1)),
                      .activation = projections.activation,
                      .isGated = projections.isGated};
  for (auto& product : job.products) product.firstPanel = INT32_MAX;
  int panels = 0;
  for (std::size_t i = 0; i < projections.count; ++i) {
    if (weights[i].outputs > 1 << 28) return false;
    job.products[i] = {kernels::QuantizedView(weights[i]), kernels::dataOrNull<T>(projections.biases[i]),
                       backend::data<T>(out) + projections.offsets[i], static_cast<int>(weights[i].outputs), panels};
    panels = (job.isGated ? 0 : panels) + static_cast<int>(weights[i].codes.size(0));
  }
  const int bits = weights[0].format.bits;
  return (bits == 4   ? launchFor<T, 4>
          : bits == 5 ? launchFor<T, 5>
          : bits == 6 ? launchFor<T, 6>
                      : launchFor<T, 8>)(queueOf(context), job, panels);
}

bool projectAny(Context& context, Tensor& out, const Tensor& x, const kernels::QuantizedWeights& weights,
                const Projections& projections) {
  return (x.dtype() == DType::Float32   ? projectAs<float>
          : x.dtype() == DType::Float16 ? projectAs<Float16>
                                        : projectAs<BFloat16>)(context, out, x, weights, projections);
}

bool quantizedLinear(Context& context, Tensor& out, const Tensor& x, const kernels::QuantizedPanels& weight,
                     const kernels::Epilogue& epilogue) {
  return projectAny(
      context, out, x, {{weight}},
      {.count = 1, .biases = {epilogue.bias}, .residual = epilogue.residual, .activation = epilogue.activation});
}

constexpr std::array kDTypes{DType::Float32, DType::Float16, DType::BFloat16};
const Registrar<kernels::ProjectQuantized> projectRegistrar(kName, kDTypes, projectAny);
const Registrar<kernels::QuantizedLinear> linearRegistrar(kName, kDTypes, quantizedLinear);

}  // namespace
}  // namespace tenon::cuda
