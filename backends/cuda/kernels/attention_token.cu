// A block has one query, and a stretch of its keys. A few neighbouring threads take each key, eight values apiece, and
// keep a running softmax of their own until the end. If a query's keys are split, the blocks merge their parts as a
// cluster or, if they cannot be one, a second kernel does.

#include <cooperative_groups.h>

#include <bit>

#include <tenon/backend/label.hpp>

#include "kernels/rotation.cuh"
#include "primitives/activation.cuh"
#include "primitives/fault.cuh"
#include "primitives/held_packet.cuh"

namespace tenon::cuda {
namespace {

constexpr int kTokenThreads = kMaxHeadWidth;
constexpr int kTokenWarps = kTokenThreads / 32;
constexpr int kMaxSplits = 64;
constexpr int kMaxCluster = 8;

struct TokenJob {
  AttentionJob attention;
  int lanesLog2;  ///< Of the threads for each key.
  int splits;
  float* parts{};  ///< For each query and split, unless those are a cluster.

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
      result.packets[i] = HeldPacket<T>::load(from + i * kPacketLength<T>);
    return result;
  }
  __device__ float operator[](int i) const { return packets[i / kPacketLength<T>][i % kPacketLength<T>]; }

  HeldPacket<T> packets[8 / kPacketLength<T>];
};

/// The length may be about to change, but that costs a prefetch nothing.
template <class T>
__device__ void prefetchCache(const TokenJob& job, int item, int head, int query, int split) {
  constexpr int kLineLength = 128 / sizeof(T);
  const AttentionJob& attention = job.attention;
  const int2 range = job.keysOf(item, query, split);
  const int key = range.x + threadIdx.x;
#pragma unroll 1
  for (int i = 0; key < range.y && i < min(attention.width, attention.valueWidth); i += kLineLength) {
    prefetchLine(attention.keys.row<T>(item, head / attention.group, key) + i);
    prefetchLine(attention.values.row<T>(item, head / attention.group, key) + i);
  }
}

__device__ float weightOf(float score, float largest) { return fastExp2((score - originOf(largest)) * 1.44269504F); }

/// One value of the softmax over some of the keys. In memory, a part is its sums and then the other two.
struct Part {
  /// Thread `i` has value `i`.
  __device__ static Part merge(const float* parts, int count, int width) {
    Part whole{0, -INFINITY, 0};
    const auto at = [&](int part, int i) { return parts[part * (width + 2) + i]; };
#pragma unroll 4
    for (int part = 0; part < count; ++part) whole.largest = fmaxf(whole.largest, at(part, width));
#pragma unroll 4
    for (int part = 0; part < count; ++part) {
      const float weight = weightOf(at(part, width), whole.largest);
      whole.sum += weight * at(part, min(static_cast<int>(threadIdx.x), width - 1));
      whole.total += weight * at(part, width + 1);
    }
    return whole;
  }

  __device__ void store(float* to, int width) const {
    if (threadIdx.x < width) to[threadIdx.x] = sum;
    if (threadIdx.x == 0) to[width] = largest, to[width + 1] = total;
  }

  __device__ float result(const AttentionJob& job) const { return total == 0 ? job.fullyMaskedResult : sum / total; }

  float sum;
  float largest;
  float total;
};

template <class T>
constexpr int kBatch = 8 / sizeof(T);  // The keys that a thread has in flight.

template <class T>
__global__ void __launch_bounds__(kTokenThreads, 2) attendToken(const __grid_constant__ TokenJob job) {
  __shared__ __align__(16) T fresh[3][kMaxHeadWidth];  // The query, and the new key and value.
  __shared__ float warpParts[kTokenWarps * (kMaxHeadWidth + 2)];
  const AttentionJob& attention = job.attention;
  const int width = attention.valueWidth;
  const int split = blockIdx.x % job.splits;
  const int row = blockIdx.x / job.splits;
  const int query = row % attention.queryCount;
  const int head = row / attention.queryCount % attention.heads;
  const int item = row / attention.queryCount / attention.heads;
  const int keyHead = head / attention.group;
  const bool leadsGroup = head % attention.group == 0;
  const int lanes = 1 << job.lanesLog2;
  const int column = (threadIdx.x & (lanes - 1)) * 8;
  const int step = kTokenThreads >> job.lanesLog2;
  const T* const keys = attention.keys.row<T>(item, keyHead, 0) + column;
  const T* const values = attention.values.row<T>(item, keyHead, 0) + column;
  T* const out = attention.out.row<T>(item, head, query);
  admitNextKernel();
  if (leadsGroup) prefetchCache<T>(job, item, head, query, split);
#if __CUDA_ARCH__ >= 900
  __shared__ float blockParts[kMaxCluster * (kMaxHeadWidth + 2)];
  const auto cluster = cooperative_groups::this_cluster();
  if (cluster.num_blocks() > 1) cluster.sync();  // The first block must have started before another writes to it.
#endif
  awaitEarlierKernels();

  const std::int64_t start = job.starts != nullptr ? job.starts[item * job.startStride] : -1;
  const int2 range = job.keysOf(item, query, split);
  const int i = threadIdx.x;
  const bool isNew = job.starts != nullptr && i < attention.width;
  const T newQuery =
      i < attention.width ? job.rotation.at(attention.queries.row<T>(item, head, query), i, item, 0) : T{};
  const T newKey = isNew ? job.rotation.at(job.key.row<T>(item, keyHead, 0), i, item, 0) : T{};
  const T newValue = job.starts != nullptr && i < width ? job.value.row<T>(item, keyHead, 0)[i] : T{};

  Eight<T> k[kBatch<T>];
  Eight<T> v[kBatch<T>];
  float scores[kBatch<T>];
  int first = range.x;
  const auto keyAt = [&](int b) { return first + b * step + static_cast<int>(threadIdx.x >> job.lanesLog2); };
  const auto fetch = [&] {
#pragma unroll
    for (int b = 0; b < kBatch<T>; ++b) {
      const bool isThere = keyAt(b) < range.y;
      const bool isOld = isThere && keyAt(b) != start;
      k[b] = Eight<T>::load(keys + keyAt(b) * attention.keys.strides[2], isOld && column < attention.width);
      v[b] = Eight<T>::load(values + keyAt(b) * attention.values.strides[2], isOld && column < width);
      scores[b] = isThere ? 0 : -INFINITY;
    }
    if (attention.mask.data == nullptr) return;
#pragma unroll
    for (int b = 0; b < kBatch<T>; ++b) {
      if (keyAt(b) < range.y) scores[b] = attention.maskAt<T>(item, head, query, keyAt(b));
    }
  };
  fetch();

  // One block writes the token into the cache, so all take it from their own copy.
  fresh[0][i] = newQuery, fresh[1][i] = newKey, fresh[2][i] = newValue;
  if (job.starts != nullptr && split == 0 && leadsGroup) {
    if (start >= 0 && start < attention.keyCount) {
      if (i < attention.width) attention.keys.row<T>(item, keyHead, start)[i] = newKey;
      if (i < width) attention.values.row<T>(item, keyHead, start)[i] = newValue;
    } else if (i == 0) {
      reportBadIndex(job.fault, job.op, start, attention.keyCount);
    }
  }
  __syncthreads();

  const auto q = Eight<T>::load(&fresh[0][column], true);
  float largest = -INFINITY;
  float total = 0;
  float sums[8]{};
#pragma unroll 1
  for (;; fetch()) {
    float products[kBatch<T>]{};
#pragma unroll
    for (int b = 0; b < kBatch<T>; ++b) {
      if (keyAt(b) == start)
        k[b] = Eight<T>::load(&fresh[1][column], true), v[b] = Eight<T>::load(&fresh[2][column], true);
#pragma unroll
      for (int j = 0; j < 8; ++j) products[b] += q[j] * k[b][j];
    }
#pragma unroll 1
    for (int gap = lanes / 2; gap > 0; gap /= 2) {
#pragma unroll
      for (float& product : products) product += __shfl_xor_sync(~0U, product, gap);
    }
    float next = largest;
#pragma unroll
    for (int b = 0; b < kBatch<T>; ++b) {
      if (scores[b] != -INFINITY) scores[b] += attention.scaled(products[b]);
      next = fmaxf(next, scores[b]);
    }
#pragma unroll 1
    for (int gap = lanes; gap < 32; gap *= 2) next = fmaxf(next, __shfl_xor_sync(~0U, next, gap));
    const float decay = weightOf(largest, next);
    largest = next;
    total *= decay;
#pragma unroll
    for (float& sum : sums) sum *= decay;
#pragma unroll
    for (int b = 0; b < kBatch<T>; ++b) {
      if (scores[b] == -INFINITY) continue;
      const float weight = weightOf(scores[b], next);
      total += weight;
#pragma unroll
      for (int j = 0; j < 8; ++j) sums[j] += weight * v[b][j];
    }
    if ((first += kBatch<T> * step) >= range.y) break;
  }

#pragma unroll 1
  for (int gap = lanes; gap < 32; gap *= 2) {
    total += __shfl_xor_sync(~0U, total, gap);
#pragma unroll
    for (float& sum : sums) sum += __shfl_xor_sync(~0U, sum, gap);
  }
  float* const mine = warpParts + threadIdx.x / 32 * (width + 2);
  if (threadIdx.x % 32 < lanes && column < width) {
#pragma unroll
    for (int j = 0; j < 8; ++j) mine[column + j] = sums[j];
  }
  if (threadIdx.x % 32 == 0) mine[width] = largest, mine[width + 1] = total;
  __syncthreads();

  Part part = Part::merge(warpParts, kTokenWarps, width);
  if (job.parts != nullptr) return part.store(job.parts + std::int64_t{blockIdx.x} * (width + 2), width);
#if __CUDA_ARCH__ >= 900
  if (job.splits > 1) {
    part.store(cluster.map_shared_rank(blockParts, 0) + split * (width + 2), width);
    cluster.sync();
    if (split > 0) return;
    part = Part::merge(blockParts, job.splits, width);
  }
#endif
  if (i < width) out[i] = cast<T>(part.result(attention));
}

/// A block for each query, and a thread for each of its values.
template <class T>
__global__ void mergeSplits(const __grid_constant__ TokenJob job) {
  const AttentionJob& attention = job.attention;
  const int width = attention.valueWidth;
  const int head = blockIdx.x / attention.queryCount;
  admitNextKernel();
  awaitEarlierKernels();
  const Part whole = Part::merge(job.parts + std::int64_t{blockIdx.x} * job.splits * (width + 2), job.splits, width);
  attention.out.row<T>(head / attention.heads, head % attention.heads, blockIdx.x % attention.queryCount)[threadIdx.x] =
      cast<T>(whole.result(attention));
}

template <class T>
void launchTokens(CudaQueue& queue, const TokenJob& job, int rows) {
  const bool isCluster = job.parts == nullptr;
  launchEarly(queue, attendToken<T>, rows * job.splits, kTokenThreads, 0, job, isCluster ? job.splits : 1);
  if (!isCluster) launchEarly(queue, mergeSplits<T>, rows, job.attention.valueWidth, 0, job);
}

}  // namespace

void attendTokens(Context& context, const AttentionJob& attention, const kernels::NewToken* token) {
  constexpr std::int64_t kRoundBytes = kTokenThreads * 64;  // Of keys, that a block has in flight.
  constexpr std::int64_t kMergeRounds = 3;                  // It takes so many in the time of a second kernel.
  CudaQueue& queue = queueOf(context);
  const int rows = attention.items * attention.heads * attention.queryCount;
  const auto lanes = static_cast<unsigned>(lanesFor(std::max(attention.width, attention.valueWidth) / 8, 32));
  const std::int64_t rounds =
      ceilDiv(std::int64_t{attention.keyCount} * lanes * 8 * itemSize(attention.dtype), kRoundBytes);
  const std::int64_t cluster = queue.local<DeviceLimits>().architecture >= 90 ? kMaxCluster : 1;
  const std::int64_t useful = rounds > (kMergeRounds + 1) * cluster ? kMaxSplits : cluster;
  // More blocks would leave no room for the next kernel to start early.
  const std::int64_t most = std::clamp<std::int64_t>(queue.multiprocessors() * 5 / 4 / rows, 1, useful);
  TokenJob job{attention, std::countr_zero(lanes), static_cast<int>(std::clamp<std::int64_t>(rounds, 1, most))};
  if (job.splits > cluster)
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
