// Chooses the kernel, and has the one that takes any call: FlashAttention's tiles and running softmax (Dao and others,
// 2022), on the float32 units. A thread has four queries by four keys, and then by four columns of each 64.

#include <tenon/kernels/domain.hpp>

#include "kernels/attention.cuh"
#include "primitives/divisor.hpp"

namespace tenon::cuda {
namespace {

constexpr int kSide = 64;
constexpr int kPitch = kSide + 4;  // Against bank conflicts.

using FloatTile = float[kSide][kPitch];

/// 64 columns from `left` on, with zeros outside the rows and the width.
template <class T>
__device__ void loadTile(FloatTile& tile, const T* first, std::int64_t stride, int rows, int left, int width) {
  const int column = threadIdx.x % kSide;
  float values[kSide * kSide / kBlock];
  const auto rowOf = [](int i) { return i * (kBlock / kSide) + static_cast<int>(threadIdx.x) / kSide; };
#pragma unroll
  for (int i = 0; i < kSide * kSide / kBlock; ++i)
    values[i] = rowOf(i) < rows && left + column < width ? cast<float>(first[rowOf(i) * stride + left + column]) : 0;
#pragma unroll
  for (int i = 0; i < kSide * kSide / kBlock; ++i) tile[rowOf(i)][column] = values[i];
}

/// Over the 16 threads that share some queries.
template <class F>
__device__ float foldRow(float value, const F& f) {
#pragma unroll
  for (int step = 8; step > 0; step /= 2) value = f(value, __shfl_xor_sync(~0U, value, step));
  return value;
}

template <class T, int Slabs>
__global__ void __launch_bounds__(kBlock, Slabs < 4 ? 2 : 1) attendTiles(const __grid_constant__ AttentionJob job) {
  using Four = Packet<float, 4>;
  extern __shared__ __align__(16) FloatTile tiles[];
  FloatTile& queries = tiles[0];
  FloatTile& operand = tiles[1];
  FloatTile& weights = tiles[2];
  const int down = ceilDiv(job.queryCount, kSide);
  const int top = (down - 1 - blockIdx.x % down) * kSide;  // With a causal mask, the longest first.
  const int head = blockIdx.x / down % job.heads;
  const int item = blockIdx.x / down / job.heads;
  const int x = threadIdx.x % 16;
  const int y = threadIdx.x / 16 * 4;
  admitNextKernel();
  awaitEarlierKernels();

  const int length = job.lengthOf(item);
  const int begin = job.keysOf(top, length).x;
  const int end = job.keysOf(top + kSide - 1, length).y;
  float largest[4]{-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  float totals[4]{};
  float sums[Slabs][4][4]{};
  for (int first = begin; first < end; first += kSide) {
    float scores[4][4]{};
    for (int left = 0; left < job.width; left += kSide) {
      __syncthreads();
      if (first == begin || job.width > kSide)
        loadTile(queries, job.queries.row<T>(item, head, top), job.queries.strides[2], job.queryCount - top, left,
                 job.width);
      loadTile(operand, job.keys.row<T>(item, head / job.group, first), job.keys.strides[2], end - first, left,
               job.width);
      __syncthreads();
#pragma unroll 2
      for (int k = 0; k < min(kSide, job.width - left); k += 4) {
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const Four key = Four::load(&operand[x + 16 * j][k]);
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            const Four query = Four::load(&queries[y + i][k]);
#pragma unroll
            for (int c = 0; c < 4; ++c) scores[i][j] += query[c] * key[c];
          }
        }
      }
    }

#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int query = min(top + y + i, job.queryCount - 1);
      const int2 range = job.keysOf(query, length);
      float next = largest[i];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int key = first + x + 16 * j;
        const float added = key < range.x || key >= range.y ? -INFINITY
                            : job.mask.data != nullptr      ? job.maskAt<T>(item, head, query, key)
                                                            : 0;
        scores[i][j] = added == -INFINITY ? added : job.scaled(scores[i][j]) + added;
        next = fmaxf(next, scores[i][j]);
      }
      next = foldRow(next, [](float a, float b) { return fmaxf(a, b); });
      const float decay = expf(largest[i] - originOf(next));
      largest[i] = next;
      totals[i] *= decay;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        totals[i] += weights[y + i][x + 16 * j] = expf(scores[i][j] - originOf(next));
#pragma unroll
        for (int slab = 0; slab < Slabs; ++slab) sums[slab][i][j] *= decay;
      }
    }

#pragma unroll
    for (int slab = 0; slab < Slabs; ++slab) {
      __syncthreads();
      loadTile(operand, job.values.row<T>(item, head / job.group, first), job.values.strides[2], end - first,
               slab * kSide, job.valueWidth);
      __syncthreads();
#pragma unroll 2
      for (int k = 0; k < min(kSide, end - first); k += 4) {
#pragma unroll
        for (int c = 0; c < 4; ++c) {
          const Four value = Four::load(&operand[k + c][4 * x]);
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            const float weight = Four::load(&weights[y + i][k])[c];
#pragma unroll
            for (int j = 0; j < 4; ++j) sums[slab][i][j] += weight * value[j];
          }
        }
      }
    }
  }

  bool isFinite = true;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float total = foldRow(totals[i], [](float a, float b) { return a + b; });
#pragma unroll
    for (int j = 0; j < 4 * Slabs; ++j) {
      const int column = j / 4 * kSide + 4 * x + j % 4;
      if (top + y + i >= job.queryCount || column >= job.valueWidth) continue;
      const float result = sums[j / 4][i][j % 4] / total;
      isFinite &= total == 0 || isfinite(result);
      job.out.row<T>(item, head, top + y + i)[column] = cast<T>(total == 0 ? job.fullyMaskedResult : result);
    }
  }
  __syncwarp();
  if (__all_sync(~0U, isFinite)) return;
  const int firstOfWarp = top + threadIdx.x / 32 * 8;
  for (int query = firstOfWarp; query < min(firstOfWarp + 8, job.queryCount); ++query)
    attendOneByOne<T>(job, item, head, query);
}

/// Whether the kernels' indices and registers hold the call.
bool isWithinLimits(const Tensor& out, const Tensor& keys) {
  return std::max(out.size(3), keys.size(3)) <= kMaxHeadWidth && out.size() / out.size(3) <= kMaxSteps / 64 &&
         keys.size(2) <= kMaxSteps;
}

/// Many single queries that share keys do better as the rows of tiles, which read those once.
bool isWorthStacking(const CudaQueue& queue, const AttentionJob& job) {
  return job.queryCount == 1 && job.group > 1 && job.band.window == 0 && itemSize(job.dtype) == 2 &&
         2 * job.items * job.heads / job.group >= queue.multiprocessors();
}

AttentionJob stacked(AttentionJob job) {
  for (Heads* const heads : {&job.out, &job.queries, &job.mask})
    heads->strides[2] = std::exchange(heads->strides[1], heads->strides[1] * job.group);
  job.heads /= job.group;
  job.queryCount = std::exchange(job.group, 1);
  job.band.causal = false;
  return job;
}

template <class T>
bool attention(Context& context, Tensor& out, const Tensor& queries, const Tensor& keys, const Tensor& values,
               const kernels::AttentionSettings& settings) {
  constexpr int kMaxTokens = 4;
  if (!isWithinLimits(out, keys)) return false;
  CudaQueue& queue = queueOf(context);
  const AttentionJob job(out, queries, keys, values, settings);
  if (job.hasPackets()) {
    if (isWorthStacking(queue, job) && attendOnTensorCores(queue, stacked(job))) return true;
    if (job.queryCount <= kMaxTokens) return attendTokens(context, job, nullptr), true;
    if (sizeof(T) == 2 && attendOnTensorCores(queue, job)) return true;
  }
  launchEarly(queue,
              job.valueWidth <= kSide       ? attendTiles<T, 1>
              : job.valueWidth <= 2 * kSide ? attendTiles<T, 2>
                                            : attendTiles<T, 4>,
              job.items * job.heads * ceilDiv(job.queryCount, kSide), kBlock, 3 * sizeof(FloatTile), job);
  return true;
}

bool appendAndAttend(Context& context, Tensor& out, const Tensor& queries, Tensor& keys, Tensor& values,
                     const kernels::NewToken& token, const kernels::AttentionSettings& settings) {
  if (!isWithinLimits(out, keys)) return false;
  const AttentionJob job(out, queries, keys, values, settings);
  if (!job.hasPackets() || isWorthStacking(queueOf(context), job)) return false;
  attendTokens(context, job, &token);
  return true;
}

const backend::Startup startup([] {
  kernels::TypeList<float, Float16, BFloat16>::forEach([]<class T>(T) {
    Registrar<kernels::Attention>(kName, {kDTypeOf<T>}, attention<T>);
    Registrar<kernels::AppendAndAttend>(kName, {kDTypeOf<T>}, appendAndAttend);
  });
});

}  // namespace

AttentionJob::AttentionJob(const Tensor& result, const Tensor& q, const Tensor& k, const Tensor& v,
                           const kernels::AttentionSettings& settings)
    : out(result),
      queries(q),
      keys(k),
      values(v),
      dtype(result.dtype()),
      items(static_cast<int>(q.size(0))),
      heads(static_cast<int>(q.size(1))),
      group(static_cast<int>(q.size(1) / k.size(1))),
      queryCount(static_cast<int>(q.size(2))),
      keyCount(static_cast<int>(k.size(2))),
      width(static_cast<int>(q.size(3))),
      valueWidth(static_cast<int>(v.size(3))),
      scale(static_cast<float>(settings.scale)),
      softCap(static_cast<float>(settings.softCap)),
      fullyMaskedResult(settings.fullyMaskedResult),
      band(settings.band) {
  if (const auto& given = settings.mask)
    mask = Heads(*given), maskStride = given->strides()[3], maskType = given->dtype();
  if (const auto& given = settings.lengths)
    lengths = backend::data<std::int64_t>(*given), lengthStride = given->strides()[0];
}

}  // namespace tenon::cuda
