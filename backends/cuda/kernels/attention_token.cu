// A block has one query, and a stretch of its keys. A few neighbouring threads take each key, eight values apiece, and
// keep a running softmax of their own until the end. If a query's keys are split, a second kernel merges the parts.

#include <tenon/backend/label.hpp>

#include "kernels/rotation.cuh"
#include "primitives/fault.cuh"

namespace tenon::cuda {
namespace {

constexpr int kTokenThreads = 512;
constexpr int kTokenWarps = kTokenThreads / 32;
constexpr int kMaxSplits = 64;

struct TokenJob {
  AttentionJob attention;
  int lanes;  ///< For each key.
  int splits;
  float* parts{};  ///< For each query and split: the sums, the largest score, and the total weight.

  // The token to append, if there is one.
  const std::int64_t* starts{};
  std::int64_t startStride{};
  Heads key{};
  Heads value{};
  Rotation rotation{};
  Fault* fault{};
  const char* op{};

  /// A split's share of the keys that the query sees.
  __device__ int2 keysOf(int item, int query, int split) const {
    const int2 all = attention.keysOf(query, attention.lengthOf(item));
    const int share = ceilDiv(all.y - all.x, splits);
    return {min(all.x + split * share, all.y), min(all.x + (split + 1) * share, all.y)};
  }
};

template <class T>
struct Eight {
  __device__ static Eight load(const T* from, bool isThere) {
    Eight result{};
#pragma unroll
    for (int i = 0; isThere && i < 8 / kPacketLength<T>; ++i)
      result.packets[i] = Packet<T>::load(from + i * kPacketLength<T>);
    return result;
  }
  __device__ float operator[](int i) const { return cast<float>(packets[i / kPacketLength<T>][i % kPacketLength<T>]); }

  Packet<T> packets[8 / kPacketLength<T>];
};

/// The length may be about to change, but that costs a prefetch nothing.
template <class T>
__device__ void prefetchCache(const TokenJob& job, int item, int head, int query, int split) {
  constexpr int kLineLength = 128 / sizeof(T);
  const AttentionJob& attention = job.attention;
  const int2 range = job.keysOf(item, query, split);
  for (int key = range.x + threadIdx.x; key < min(range.y, range.x + 2 * kTokenThreads); key += kTokenThreads) {
    for (int i = 0; i < attention.width; i += kLineLength)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(attention.keys.row<T>(item, head / attention.group, key) + i));
    for (int i = 0; i < attention.valueWidth; i += kLineLength)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(attention.values.row<T>(item, head / attention.group, key) + i));
  }
}

template <class T>
__global__ void __launch_bounds__(kTokenThreads) attendToken(const __grid_constant__ TokenJob job) {
  constexpr int kBatch = 8 / sizeof(T);                // The keys that a thread has in flight.
  __shared__ __align__(16) T fresh[3][kMaxHeadWidth];  // The query, and the new key and value.
  __shared__ float warpSums[kTokenWarps][kMaxHeadWidth];
  __shared__ float2 warpStates[kTokenWarps];
  const AttentionJob& attention = job.attention;
  const int split = blockIdx.x % job.splits;
  const int row = blockIdx.x / job.splits;
  const int query = row % attention.queryCount;
  const int head = row / attention.queryCount % attention.heads;
  const int item = row / attention.queryCount / attention.heads;
  const int keyHead = head / attention.group;
  admitNextKernel();
  if (head % attention.group == 0) prefetchCache<T>(job, item, head, query, split);
  awaitEarlierKernels();

  // One block writes the token into the cache, so all take it from their own copy.
  const std::int64_t start = job.starts != nullptr ? job.starts[item * job.startStride] : -1;
  const bool fits = start >= 0 && start < attention.keyCount;
  const bool writes = fits && split == 0 && head % attention.group == 0;
  const int2 range = job.keysOf(item, query, split);
  if (const int i = threadIdx.x % kMaxHeadWidth; threadIdx.x < kMaxHeadWidth) {
    if (i < attention.width) fresh[0][i] = job.rotation.at(attention.queries.row<T>(item, head, query), i, item, 0);
  } else if (job.starts != nullptr) {
    const T key = i < attention.width ? job.rotation.at(job.key.row<T>(item, keyHead, 0), i, item, 0) : T{};
    const T value = i < attention.valueWidth ? job.value.row<T>(item, keyHead, 0)[i] : T{};
    fresh[1][i] = key;
    fresh[2][i] = value;
    if (writes && i < attention.width) attention.keys.row<T>(item, keyHead, start)[i] = key;
    if (writes && i < attention.valueWidth) attention.values.row<T>(item, keyHead, start)[i] = value;
    if (!fits && i == 0) reportBadIndex(job.fault, job.op, start, attention.keyCount);
  }
  __syncthreads();

  const int column = threadIdx.x % job.lanes * 8;
  const int step = kTokenThreads / job.lanes;
  const auto q = Eight<T>::load(&fresh[0][column], column < attention.width);
  const T* const keys = attention.keys.row<T>(item, keyHead, 0) + column;
  const T* const values = attention.values.row<T>(item, keyHead, 0) + column;
  float largest = -INFINITY;
  float total = 0;
  float sums[8]{};
  for (int first = range.x; first < range.y; first += kBatch * step) {
    Eight<T> k[kBatch];
    Eight<T> v[kBatch];
    float scores[kBatch];
#pragma unroll
    for (int b = 0; b < kBatch; ++b) {
      const int key = first + b * step + threadIdx.x / job.lanes;
      const bool isThere = key < range.y;
      k[b] = Eight<T>::load(key == start ? &fresh[1][column] : keys + key * attention.keys.strides[2],
                            isThere && column < attention.width);
      v[b] = Eight<T>::load(key == start ? &fresh[2][column] : values + key * attention.values.strides[2],
                            isThere && column < attention.valueWidth);
      scores[b] = !isThere                         ? -INFINITY
                  : attention.mask.data != nullptr ? attention.maskAt<T>(item, head, query, key)
                                                   : 0;
    }
    float products[kBatch]{};
#pragma unroll
    for (int i = 0; i < 8 * kBatch; ++i) products[i / 8] += q[i % 8] * k[i / 8][i % 8];
    for (int gap = job.lanes / 2; gap > 0; gap /= 2) {
#pragma unroll
      for (float& product : products) product += __shfl_xor_sync(~0U, product, gap);
    }
    float next = largest;
#pragma unroll
    for (int b = 0; b < kBatch; ++b) {
      if (scores[b] != -INFINITY) scores[b] += attention.scaled(products[b]);
      next = fmaxf(next, scores[b]);
    }
    const float decay = expf(largest - originOf(next));
    largest = next;
    total *= decay;
#pragma unroll
    for (float& sum : sums) sum *= decay;
#pragma unroll
    for (int b = 0; b < kBatch; ++b) {
      if (scores[b] == -INFINITY) continue;
      const float weight = expf(scores[b] - originOf(next));
      total += weight;
#pragma unroll
      for (int i = 0; i < 8; ++i) sums[i] += weight * v[b][i];
    }
  }

  float warpLargest = largest;
  for (int gap = job.lanes; gap < 32; gap *= 2)
    warpLargest = fmaxf(warpLargest, __shfl_xor_sync(~0U, warpLargest, gap));
  const float share = expf(largest - originOf(warpLargest));
  total *= share;
#pragma unroll
  for (float& sum : sums) sum *= share;
  for (int gap = job.lanes; gap < 32; gap *= 2) {
    total += __shfl_xor_sync(~0U, total, gap);
#pragma unroll
    for (float& sum : sums) sum += __shfl_xor_sync(~0U, sum, gap);
  }
  if (threadIdx.x % 32 < job.lanes) {
#pragma unroll
    for (int i = 0; i < 8; ++i) warpSums[threadIdx.x / 32][column + i] = sums[i];
  }
  if (threadIdx.x % 32 == 0) warpStates[threadIdx.x / 32] = {warpLargest, total};
  __syncthreads();

  if (threadIdx.x >= attention.valueWidth) return;
  largest = -INFINITY;
#pragma unroll
  for (const float2& state : warpStates) largest = fmaxf(largest, state.x);
  float sum = 0;
  total = 0;
#pragma unroll
  for (int warp = 0; warp < kTokenWarps; ++warp) {
    const float weight = expf(warpStates[warp].x - originOf(largest));
    sum += weight * warpSums[warp][threadIdx.x];
    total += weight * warpStates[warp].y;
  }
  if (job.splits == 1) {
    attention.out.row<T>(item, head, query)[threadIdx.x] = cast<T>(total == 0 ? attention.blindResult : sum / total);
    return;
  }
  float* const part = job.parts + std::int64_t{blockIdx.x} * (attention.valueWidth + 2);
  part[threadIdx.x] = sum;
  if (threadIdx.x == 0) part[attention.valueWidth] = largest, part[attention.valueWidth + 1] = total;
}

/// A block for each query, and a thread for each of its values.
template <class T>
__global__ void mergeSplits(const __grid_constant__ TokenJob job) {
  const AttentionJob& attention = job.attention;
  const int pitch = attention.valueWidth + 2;
  const float* const parts = job.parts + std::int64_t{blockIdx.x} * job.splits * pitch;
  admitNextKernel();
  awaitEarlierKernels();
  float largest = -INFINITY;
  float total = 0;
  float sum = 0;
#pragma unroll 8
  for (int split = 0; split < job.splits; ++split) {
    const float* const part = parts + split * pitch;
    const float next = fmaxf(largest, part[pitch - 2]);
    const float decay = expf(largest - originOf(next));
    const float weight = expf(part[pitch - 2] - originOf(next));
    sum = sum * decay + weight * part[threadIdx.x];
    total = total * decay + weight * part[pitch - 1];
    largest = next;
  }
  const int head = blockIdx.x / attention.queryCount;
  attention.out.row<T>(head / attention.heads, head % attention.heads, blockIdx.x % attention.queryCount)[threadIdx.x] =
      cast<T>(total == 0 ? attention.blindResult : sum / total);
}

template <class T>
void launchTokens(CudaQueue& queue, const TokenJob& job, int rows) {
  launchEarly(queue, attendToken<T>, rows * job.splits, kTokenThreads, 0, job);
  if (job.splits > 1) launchEarly(queue, mergeSplits<T>, rows, job.attention.valueWidth, 0, job);
}

}  // namespace

void attendTokens(Context& context, const AttentionJob& attention, const kernels::NewToken* token) {
  // A block reads so many bytes of keys in the time that merging takes.
  std::int64_t kLeastBytes = 96 << 10;
  if (const char* x = getenv("TS")) kLeastBytes = atoi(x) << 10;  // TUNE
  CudaQueue& queue = queueOf(context);
  const int rows = attention.items * attention.heads * attention.queryCount;
  const std::int64_t bytes = std::int64_t{attention.keyCount} * attention.width * itemSize(attention.dtype);
  const std::int64_t most = std::clamp(2 * queue.multiprocessors() / rows, 1, kMaxSplits);
  TokenJob job{attention, static_cast<int>(lanesFor(std::max(attention.width, attention.valueWidth) / 8, 32)),
               static_cast<int>(bytes < 2 * kLeastBytes ? 1 : std::min(4 * bytes / kLeastBytes, most))};
  if (job.splits > 1)
    job.parts = backend::data<float>(context.temporary({rows, job.splits, attention.valueWidth + 2}, DType::Float32));
  if (token != nullptr) {
    job.starts = backend::data<std::int64_t>(token->starts);
    job.startStride = token->starts.strides()[0];
    job.key = Heads(token->key);
    job.value = Heads(token->value);
    if (token->cosines && token->sines) job.rotation = Rotation(*token->cosines, *token->sines, token->interleaved);
    job.fault = queue.fault();
    job.op = backend::lastingName(kernels::SliceUpdate::name.data());
  }
  (attention.dtype == DType::Float32   ? launchTokens<float>
   : attention.dtype == DType::Float16 ? launchTokens<Float16>
                                       : launchTokens<BFloat16>)(queue, job, rows);
}

}  // namespace tenon::cuda
