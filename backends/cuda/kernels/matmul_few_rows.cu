// Products of a few rows, which are bound by reading the weights. One warp, or a few that split the depth, take a pair
// of outputs: two neighbours, or a gate and what it multiplies. An RMS norm is a factor for each row, so it is applied
// to the sums, and nothing waits for it.

#include "kernels/matmul_few_rows.hpp"

#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/fused_decoding.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "primitives/activation.cuh"
#include "primitives/dependent_launch.cuh"
#include "primitives/held_packet.cuh"

namespace tenon::cuda {
namespace {

using kernels::Projections;

constexpr int kWarps = kBlock / 32;
constexpr int kInFlight = 3;  // Packets of each output's weights, for each thread.

template <class T>
struct ProjectJob {
  struct Product {
    const T* weight;
    std::int64_t stride;
    const T* bias;
    T* out;
    int outputs;
    int firstPair;
  };

  Product products[Projections::kMaxCount]{};
  const T* x;
  std::int64_t xStride;
  const T* normWeight;
  const T* residual;
  int rows;
  int packets;  ///< In a row.
  int pairs{};
  int splits{};   ///< A power of two.
  float epsilon;  ///< Negative if there is no norm.
  Activation activation;
  bool isGated;
  bool weightsAreConstant;
};

/// The weights pass through once, and should not push the rows out of L1.
template <class T>
__device__ HeldPacket<T> loadStreaming(const T* from) {
  Packet<std::uint32_t> words;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(from));
  return {words};
}

template <class T, int Rows>
__global__ void __launch_bounds__(kBlock, Rows == 1 ? 3 : 2) project(const __grid_constant__ ProjectJob<T> job) {
  constexpr int kLength = kPacketLength<T>;
  __shared__ float parts[kWarps][Rows][3];
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int split = warp & (job.splits - 1);
  const int pair = (blockIdx.x * kWarps + warp) >> (__ffs(job.splits) - 1);
  const int which = job.isGated ? 0 : (pair >= job.products[1].firstPair) + (pair >= job.products[2].firstPair);
  const auto& product = job.products[which];
  const auto& partner = job.products[job.isGated ? 1 : which];
  const int first = (pair - product.firstPair) * (job.isGated ? 1 : 2);
  const int outputs[]{min(first, product.outputs - 1), min(first + !job.isGated, product.outputs - 1)};
  const T* const weights[]{product.weight + outputs[0] * product.stride, partner.weight + outputs[1] * partner.stride};
  const int step = 32 * job.splits;
  int at = split * 32 + lane;

  HeldPacket<T> held[kInFlight][2];
  const auto fetch = [&] {
#pragma unroll
    for (int i = 0; i < 2 * kInFlight; ++i) {
      if (const int packet = at + i / 2 * step; packet < job.packets)
        held[i / 2][i % 2] = loadStreaming(weights[i % 2] + packet * kLength);
    }
  };
  admitNextKernel();
  if (job.weightsAreConstant) fetch();
  if (const int line = threadIdx.x * 8; job.normWeight != nullptr && line < job.packets && blockIdx.x == 0)
    prefetchLine(job.normWeight + line * kLength);
  awaitEarlierKernels();
  if (!job.weightsAreConstant) fetch();

  // The first warp's leading threads each finish one sum.
  const int row = min(lane / 2, job.rows - 1);
  const int side = lane % 2;
  const std::int64_t place = std::int64_t{row} * product.outputs + (side == 0 ? outputs[0] : outputs[1]);
  const T* const bias = (side == 0 ? product : partner).bias;
  const bool finishes = split == 0 && lane < 2 * Rows;
  const T offset = finishes && bias != nullptr ? bias[side == 0 ? outputs[0] : outputs[1]] : T{};
  const T residual =
      finishes && which == 0 && !(job.isGated && side == 1) && job.residual != nullptr ? job.residual[place] : T{};

  float sums[Rows][3]{};  // Of each output, and of the row's squares.
  const auto loadAll = [&](HeldPacket<T>(&packets)[kInFlight], const T* from) {
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      packets[i] = HeldPacket<T>::load(from + min(at + i * step, job.packets - 1) * kLength);
  };
#pragma unroll 1
  while (at < job.packets) {
    HeldPacket<T> scales[kInFlight];
    if (job.normWeight != nullptr) loadAll(scales, job.normWeight);
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      HeldPacket<T> values[kInFlight];
      loadAll(values, job.x + min(r, job.rows - 1) * job.xStride);
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (i > 0 && at + i * step >= job.packets) break;
        float x[kLength];
#pragma unroll
        for (int k = 0; k < kLength; ++k) x[k] = values[i][k];
        if (job.epsilon >= 0) {
#pragma unroll
          for (int k = 0; k < kLength; ++k) {
            sums[r][2] += x[k] * x[k];
            if (job.normWeight != nullptr) x[k] *= scales[i][k];
          }
        }
#pragma unroll
        for (int k = 0; k < 2 * kLength; ++k) sums[r][k % 2] += x[k / 2] * held[i][k % 2][k / 2];
      }
    }
    at += kInFlight * step;
    fetch();
  }

#pragma unroll
  for (int i = 0; i < 3 * Rows; ++i) {
    float sum = sums[i / 3][i % 3];
#pragma unroll
    for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(~0U, sum, gap);
    if (lane == 0) parts[warp][i / 3][i % 3] = sum;
  }
  __syncthreads();
  if (split != 0) return;
  float sum = 0;
  float squares = 0;
#pragma unroll 1
  for (int other = warp; other < warp + job.splits; ++other)
    sum += parts[other][row][side], squares += parts[other][row][2];
  if (job.epsilon >= 0) sum /= sqrtf(squares / (job.packets * kLength) + job.epsilon);
  sum = sum + cast<float>(offset) + cast<float>(residual);
  const float factor = __shfl_xor_sync(~0U, sum, 1);
  if (lane >= 2 * job.rows || pair >= job.pairs || (job.isGated ? side == 1 : first + side >= product.outputs)) return;
  if (which == 0 && job.activation != Activation::None) sum = activated(sum, job.activation);
  product.out[place] = cast<T>(job.isGated ? sum * factor : sum);
}

template <class T>
bool projectAs(Context& context, Tensor& out, const Tensor& x, const Projections& projections) {
  const auto hasPackets = [](const Tensor& matrix) {
    return isAligned(backend::data(matrix)) && (matrix.size(0) == 1 || matrix.strides()[0] % kPacketLength<T> == 0) &&
           matrix.size(1) % kPacketLength<T> == 0 && std::max(matrix.size(0), matrix.size(1)) <= 1 << 24;
  };
  if (!hasPackets(x) || !isAligned(kernels::dataOrNull<T>(projections.normWeight))) return false;
  ProjectJob<T> job{.x = backend::data<T>(x),
                    .xStride = x.strides()[0],
                    .normWeight = kernels::dataOrNull<T>(projections.normWeight),
                    .residual = kernels::dataOrNull<T>(projections.residual),
                    .rows = static_cast<int>(x.size(0)),
                    .packets = static_cast<int>(x.size(1) / kPacketLength<T>),
                    .epsilon = static_cast<float>(projections.normEpsilon.value_or(-1)),
                    .activation = projections.activation,
                    .isGated = projections.isGated,
                    .weightsAreConstant = projections.weightsAreConstant};
  for (auto& product : job.products) product.firstPair = INT32_MAX;
  for (std::size_t i = 0; i < projections.count; ++i) {
    const Tensor& weight = *projections.weights[i];
    if (!hasPackets(weight)) return false;
    const auto outputs = static_cast<int>(weight.size(0));
    job.products[i] = {backend::data<T>(weight),
                       weight.strides()[0],
                       kernels::dataOrNull<T>(projections.biases[i]),
                       backend::data<T>(out) + projections.offsets[i],
                       outputs,
                       job.pairs};
    job.pairs = job.isGated ? outputs : job.pairs + static_cast<int>(ceilDiv(outputs, 2));
  }
  job.splits = static_cast<int>(lanesFor(ceilDiv(job.packets, 32 * kInFlight), kWarps));
  const int enough = 16 * queueOf(context).multiprocessors();  // Warps, to keep the memory busy.
  while (job.splits > 1 && job.pairs * job.splits > enough) job.splits /= 2;
  launchEarly(queueOf(context),
              job.rows == 1   ? project<T, 1>
              : job.rows == 2 ? project<T, 2>
                              : project<T, 4>,
              ceilDiv(job.pairs * job.splits, kWarps), kBlock, 0, job);
  return true;
}

bool projectAny(Context& context, Tensor& out, const Tensor& x, const Projections& projections) {
  return (x.dtype() == DType::Float32   ? projectAs<float>
          : x.dtype() == DType::Float16 ? projectAs<Float16>
                                        : projectAs<BFloat16>)(context, out, x, projections);
}

const Registrar<kernels::Project> projectRegistrar(kName, {DType::Float32, DType::Float16, DType::BFloat16},
                                                   projectAny);

}  // namespace

bool multiplyFewRows(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                     const kernels::Epilogue& epilogue) {
  const bool suits =
      out.size(0) == 1 && out.size(1) <= Projections::kMaxRows && a.strides()[2] == 1 && b.strides()[1] == 1;
  if (!suits || !isFloat(out.dtype()) || out.dtype() == DType::Float64) return false;
  return projectAny(context, out, a[0],
                    {.count = 1,
                     .weights = {b[0].transpose()},
                     .biases = {epilogue.bias},
                     .residual = epilogue.residual,
                     .activation = epilogue.activation});
}

}  // namespace tenon::cuda
