#pragma once

#include <tenon/kernels/fused_decoding.hpp>

#include "primitives/dependent_launch.cuh"
#include "primitives/elements.cuh"

// What the attention kernels share.
namespace tenon::cuda {

inline constexpr int kMaxHeadWidth = 256;

/// The rows of a tensor of rank 4.
struct Heads {
  Heads() = default;
  explicit Heads(const Tensor& x) : data(backend::data(x)) {
    for (int axis = 0; axis < 3; ++axis) strides[axis] = x.size(axis) > 1 ? x.strides()[axis] : 0;
  }

  template <class T>
  __device__ T* row(int item, int head, int place) const {
    return reinterpret_cast<T*>(data) + (item * strides[0] + head * strides[1] + place * strides[2]);
  }

  /// Whether every row starts at a multiple of so many elements.
  [[nodiscard]] bool isAlignedTo(std::int64_t elements, DType dtype) const {
    return (reinterpret_cast<std::int64_t>(data) / itemSize(dtype) | strides[0] | strides[1] | strides[2]) % elements ==
           0;
  }

  std::byte* data = nullptr;
  std::int64_t strides[3]{};
};

struct AttentionJob {
  AttentionJob(const Tensor& result, const Tensor& q, const Tensor& k, const Tensor& v,
               const kernels::AttentionSettings& settings);

  /// Whether every row of the four is whole packets, in groups of eight elements.
  [[nodiscard]] bool hasPackets() const {
    const auto suits = [&](const Heads& x) { return x.isAlignedTo(kPacketBytes / itemSize(dtype), dtype); };
    return width % 8 == 0 && valueWidth % 8 == 0 && suits(out) && suits(queries) && suits(keys) && suits(values);
  }

  /// It passes L1 by, so that a look before `awaitEarlierKernels` leaves nothing stale there.
  __device__ int lengthOf(int item) const {
    return lengths != nullptr
               ? static_cast<int>(kernels::clampedLength(__ldcg(lengths + item * lengthStride), keyCount))
               : keyCount;
  }

  /// The first key that a query sees, and the one after its last.
  __device__ int2 keysOf(int query, int length) const {
    const kernels::KeyRange range = band.keysOf(min(query, queryCount - 1), queryCount, length);
    return {static_cast<int>(range.begin), static_cast<int>(range.end)};
  }

  /// What the mask, which is there, adds to a score.
  template <class T>
  __device__ float maskAt(int item, int head, int query, int key) const {
    const std::int64_t at =
        item * mask.strides[0] + head * mask.strides[1] + query * mask.strides[2] + key * maskStride;
    if (maskType == DType::Bool) return mask.data[at] != std::byte{0} ? 0 : -INFINITY;
    return maskType == DType::Float32 ? reinterpret_cast<const float*>(mask.data)[at]
                                      : cast<float>(reinterpret_cast<const T*>(mask.data)[at]);
  }

  __device__ float scaled(float product) const {
    return softCap > 0 ? capped(product * scale, softCap) : product * scale;
  }

  __device__ __noinline__ static float capped(float score, float cap) { return cap * tanhf(score / cap); }

  Heads out;
  Heads queries;
  Heads keys;
  Heads values;
  Heads mask;
  std::int64_t maskStride = 0;
  DType maskType = DType::Bool;
  DType dtype;
  const std::int64_t* lengths = nullptr;
  std::int64_t lengthStride = 0;
  int items;
  int heads;
  int group;  ///< The heads that share one of the keys.
  int queryCount;
  int keyCount;
  int width;
  int valueWidth;
  float scale;
  float softCap;
  float fullyMaskedResult;
  kernels::Band band;
};

/// What scores are measured from, given the largest so far.
__device__ inline float originOf(float largest) { return largest == -INFINITY ? 0 : largest; }

/// One result, by one warp, which passes over each hidden key. A product of tiles takes those in with a weight of 0,
/// which does not clear a NaN, so the tiled kernels fall back on this for a result that is not finite.
template <class T>
__device__ __noinline__ void attendOneByOne(const AttentionJob& job, int item, int head, int query) {
  const int lane = threadIdx.x % 32;
  const int2 range = job.keysOf(query, job.lengthOf(item));
  const T* const q = job.queries.row<T>(item, head, query);
  T* const out = job.out.row<T>(item, head, query);
  for (int first = 0; first < job.valueWidth; first += 32) {
    const int column = min(first + lane, job.valueWidth - 1);
    float largest = -INFINITY;
    float total = 0;
    float sum = 0;
    for (int key = range.x; key < range.y; ++key) {
      const float added = job.mask.data != nullptr ? job.maskAt<T>(item, head, query, key) : 0;
      if (added == -INFINITY) continue;
      const T* const k = job.keys.row<T>(item, head / job.group, key);
      float product = 0;
      for (int i = lane; i < job.width; i += 32) product += cast<float>(q[i]) * cast<float>(k[i]);
      for (int step = 16; step > 0; step /= 2) product += __shfl_xor_sync(~0U, product, step);
      const float score = job.scaled(product) + added;
      const float next = fmaxf(largest, score);
      const float decay = expf(largest - originOf(next));
      const float weight = expf(score - originOf(next));
      total = total * decay + weight;
      sum = sum * decay + weight * cast<float>(job.values.row<T>(item, head / job.group, key)[column]);
      largest = next;
      if (isnan(total)) break;
    }
    if (first + lane < job.valueWidth) out[column] = cast<T>(total == 0 ? job.fullyMaskedResult : sum / total);
  }
}

/// For a few queries of each head, with packets. `token` may be null.
void attendTokens(Context& context, const AttentionJob& job, const kernels::NewToken* token);

/// For 16-bit floats with packets. False if the GPU lacks the instructions or the shared memory.
[[nodiscard]] bool attendOnTensorCores(CudaQueue& queue, const AttentionJob& job);

}  // namespace tenon::cuda
