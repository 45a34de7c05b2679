#pragma once

#include "kernels/attention.cuh"
#include "primitives/activation.cuh"
#include "primitives/held_packet.cuh"
#include "primitives/tensor_cores.cuh"

// FlashAttention on the tensor cores, apart from how its tiles get into shared memory. Each group of four warps has 64
// queries. As in FlashAttention-3 (Shah and others, 2024), it takes the softmax of one tile of keys while the tensor
// cores multiply the last tile's weights and values.
namespace tenon::cuda {

/// Narrower heads are padded with zeros to `Width`.
template <int Width, int Groups, int Keys>
struct PromptTiles {
  static constexpr int kWidth = Width;
  static constexpr int kGroups = Groups;
  static constexpr int kKeys = Keys;
  static constexpr int kSlabs = Width / kSlabWidth;
  static constexpr int kQueries = Groups * kGroupRows;
  static constexpr int kQueryBytes = kQueries * Width * 2;
  static constexpr int kKeyBytes = Keys * Width * 2;

  static bool holds(const AttentionJob& job) { return std::max(job.width, job.valueWidth) <= Width; }
  __host__ __device__ static int countFor(const AttentionJob& job) {
    return job.items * job.heads * ((job.queryCount + kQueries - 1) / kQueries);
  }
};

/// Whether it has a positive scale, no soft cap, and no mask but one of its own dtype that is the same for
/// each query, or is aligned pairs.
__host__ __device__ inline bool isCommon(const AttentionJob& job) {
  const std::int64_t steps = reinterpret_cast<std::int64_t>(job.mask.data) / 2 | job.mask.strides[0] |
                             job.mask.strides[1] | job.mask.strides[2] | job.keyCount;
  const bool isPlain = job.mask.strides[2] == 0 || (job.maskStride == 1 && steps % 2 == 0);
  return job.scale > 0 && job.softCap == 0 && (job.mask.data == nullptr || (job.maskType == job.dtype && isPlain));
}

/// For Hopper. False unless the job is common, is large enough to gain, and has operands that the TMA can read.
[[nodiscard]] bool attendInPipeline(CudaQueue& queue, const AttentionJob& job);

#if __CUDA_ARCH__ >= 800

/// Where a tile of queries lies, and the keys that any of them sees.
template <class Tiles>
struct QueryTile {
  __device__ QueryTile(const AttentionJob& job, int index) {
    const int down = (job.queryCount + Tiles::kQueries - 1) / Tiles::kQueries;
    top = (down - 1 - index % down) * Tiles::kQueries;  // With a causal mask, the longest first.
    head = index / down % job.heads;
    item = index / down / job.heads;
    length = job.lengthOf(item);
    begin = job.keysOf(top, length).x & ~1;
    end = job.keysOf(top + Tiles::kQueries - 1, length).y;
  }

  int item;
  int head;
  int top;
  int length;
  int begin;
  int end;
};

/// A thread's part of the running softmax of a tile of queries, which lie at `queries` in shared memory. With
/// `IsCommon` it has no code for other jobs, which would cost registers.
template <class T, class Tiles, bool IsCommon>
class TileAttention {
 public:
  __device__ TileAttention(const AttentionJob& job, const QueryTile<Tiles>& tile, std::byte* queries)
      : job_(job),
        shared_(queries),
        item_(tile.item),
        head_(tile.head),
        top_(tile.top),
        length_(tile.length),
        whole_{job.keysOf(warpTop() + 15, length_).x, job.keysOf(warpTop(), length_).y} {}

  /// For the tile at that key, well before `weigh`. A warp shares out a mask that is the same for each query.
  __device__ void fetchMask(int key) {
    if (job_.mask.data == nullptr || job_.mask.strides[2] != 0 || job_.maskType != job_.dtype) return;
    const std::uint16_t* const row = job_.mask.row<std::uint16_t>(item_, head_, 0);
#pragma unroll
    for (int i = 0; i < kKeys / 32; ++i) {
      const int column = key + i / 2 * 64 + threadIdx.x % 32 * 2 + i % 2;
      maskShare_[i] = row[job_.maskStride != 0 ? min(column, job_.keyCount - 1) : 0];
    }
  }

  /// Before the products that start together.
  __device__ void handOverRegisters() {
    pin(scores_);
#pragma unroll
    for (auto& slab : sums_) pin(slab);
#pragma unroll
    for (auto& pairs : weights_) pin(pairs);
    beginProducts();
  }

  __device__ void startScores(std::uint32_t keys) {
#pragma unroll
    for (int step = 0; step < Tiles::kWidth / 16; ++step) {
      multiplyRows<T>(scores_, groupQueries_ + step / 4 * Tiles::kQueries * kSlabRowBytes,
                      keys + step / 4 * kKeys * kSlabRowBytes, step % 4, step > 0);
    }
    commitProducts();
  }

  /// With the weights that were last adopted, which at first are zeros.
  __device__ void startSums(std::uint32_t values) {
#pragma unroll
    for (int step = 0; step < kKeys / 16; ++step) {
#pragma unroll
      for (int slab = 0; slab < Tiles::kSlabs; ++slab)
        multiplyColumns<T>(sums_[slab], weights_[step], values + (slab * kKeys + 16 * step) * kSlabRowBytes);
    }
    commitProducts();
  }

  template <bool SumsArePending>
  __device__ void awaitScores() {
    awaitProducts<SumsArePending>();
    pin(scores_);
  }

  __device__ void awaitSums() {
    awaitProducts<0>();
#pragma unroll
    for (auto& slab : sums_) pin(slab);
  }

  /// Turns the scores of the tile at that key into weights. Gives the factors for each row's earlier sums.
  __device__ float2 weigh(int key) {
    const int first = key + 2 * (threadIdx.x % 4);
    const float factor = scaleAndMask(first);
    const auto boundsOf = [&](int row) { return job_.keysOf(queryOf(row), length_); };
    if (key < whole_.x) {
      const int begins[]{boundsOf(0).x - first, boundsOf(1).x - first};
      forEachScore([&](float& score, int row, int column) { score = column < begins[row] ? -INFINITY : score; });
    }
    if (key + kKeys > whole_.y) {
      const int ends[]{boundsOf(0).y - first, boundsOf(1).y - first};
      forEachScore([&](float& score, int row, int column) { score = column < ends[row] ? score : -INFINITY; });
    }
    float chains[2][2]{{-INFINITY, -INFINITY}, {-INFINITY, -INFINITY}};
    forEachScore([&](float& score, int row, int at) { chains[row][at % 2] = fmaxf(chains[row][at % 2], score); });
    float next[]{fmaxf(chains[0][0], chains[0][1]), fmaxf(chains[1][0], chains[1][1])};
    float origins[2];
    float decays[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      next[row] = fmaxf(next[row], __shfl_xor_sync(~0U, next[row], 1));
      next[row] = fmaxf(next[row], __shfl_xor_sync(~0U, next[row], 2));
      next[row] *= factor;
      if constexpr (kRescalesLazily) {
        next[row] = next[row] > largest_[row] + kHeadroom ? next[row] : largest_[row];
      } else {
        next[row] = fmaxf(next[row], largest_[row]);
      }
      origins[row] = originOf(next[row]);
      decays[row] = fastExp2(largest_[row] - origins[row]);
      largest_[row] = next[row];
      totals_[row] *= decays[row];
    }
    forEachScore([&](float& score, int row, int) { totals_[row] += score = fastExp2(score * factor - origins[row]); });
    return {decays[0], decays[1]};
  }

  __device__ void adoptWeights(float2 decay) {
    if (!kRescalesLazily || __any_sync(~0U, decay.x != 1 || decay.y != 1))
      forEachSum([&](float& sum, int row) { sum *= row == 0 ? decay.x : decay.y; });
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) weights_[i / 4][i % 4] = packPair<T>(scores_[2 * i], scores_[2 * i + 1]);
  }

  /// By way of the warp's own rows of the queries' tile, so that whole chunks are written.
  __device__ void store() {
    const int lane = threadIdx.x % 32;
    const int firstRow = threadIdx.x / 32 * 16;
    float shares[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      totals_[row] += __shfl_xor_sync(~0U, totals_[row], 1);
      totals_[row] += __shfl_xor_sync(~0U, totals_[row], 2);
      shares[row] = totals_[row] < 0.5F ? NAN : fastReciprocal(totals_[row]);
    }
    // The largest weight is 1 or more, unless no key was seen, or huge scores have lost their weights to rounding.
    const bool isBlind[]{largest_[0] == -INFINITY && totals_[0] == 0, largest_[1] == -INFINITY && totals_[1] == 0};
    float check = 0;  // Zero times anything finite.
    forEachSum([&](float& sum, int row) { check += (sum *= isBlind[row] ? 0 : shares[row]) * 0; });
    if (isBlind[0] || isBlind[1])
      forEachSum([&](float& sum, int row) { sum = isBlind[row] ? job_.fullyMaskedResult : sum; });
    if (__any_sync(~0U, isnan(check))) {
      for (int query = warpTop(); query < min(warpTop() + 16, job_.queryCount); ++query)
        attendOneByOne<T>(job_, item_, head_, query);
      return;
    }
#pragma unroll
    for (int i = 0; i < 16 * Tiles::kSlabs; ++i) {
      const std::uint32_t at = chunkOffset<Tiles::kQueries>(firstRow + lane / 4 + i % 2 * 8, i / 2) + lane % 4 * 4;
      *reinterpret_cast<std::uint32_t*>(shared_ + at) =
          packPair<T>(sums_[i / 16][2 * i % 32], sums_[i / 16][2 * i % 32 + 1]);
    }
    __syncwarp();
    const int chunk = lane % kChunks;
    T* const out = job_.out.row<T>(item_, head_, top_) + 8 * chunk;
    const int rows = 8 * chunk < job_.valueWidth ? job_.queryCount - top_ : 0;
#pragma unroll
    for (int i = 0; i < 16; i += 32 / kChunks) {
      const int row = firstRow + lane / kChunks + i;
      const auto values = Packet<std::uint32_t>::load(shared_ + chunkOffset<Tiles::kQueries>(row, chunk));
      if (row < rows) values.store(out + row * job_.out.strides[2]);
    }
  }

 private:
  static constexpr int kKeys = Tiles::kKeys;
  static constexpr int kChunks = Tiles::kWidth / 8;  // In a row.
  static constexpr float kLog2E = 1.44269504F;
  /// As in FlashAttention-4 (Zadouri and others, 2026), a row's maximum is raised only by a score that is well above
  /// it, so that the sums seldom need rescaling. Narrow heads have too few sums to gain by that.
  static constexpr bool kRescalesLazily = Tiles::kWidth > 64;
  static constexpr float kHeadroom = 8;  // So no weight is above 256.

  __device__ int warpTop() const { return top_ + threadIdx.x / 32 * 16; }
  __device__ int queryOf(int row) const { return min(warpTop() + threadIdx.x % 32 / 4 + 8 * row, job_.queryCount - 1); }

  template <class F>
  __device__ void forEachSum(const F& f) {
#pragma unroll
    for (int i = 0; i < 32 * Tiles::kSlabs; ++i) f(sums_[i / 32][i % 32], i / 2 % 2);
  }

  /// Calls `f(score, row, column)`, where the column counts from the thread's first.
  template <class F>
  __device__ void forEachScore(const F& f) {
#pragma unroll
    for (int i = 0; i < kKeys / 2; ++i) f(scores_[i], i / 2 % 2, i / 4 * 8 + i % 2);
  }

  /// In units of `log(2)`. The least that a mask wider than float16 can add would overflow there, so it is held back.
  __device__ static float masked(float score, float added) {
    return added == -INFINITY ? added : (score + (added < -1e38F ? -1e38F : added)) * kLog2E;
  }

  /// Gives the positive factor that is still to take the scores into units of `log(2)`.
  __device__ float scaleAndMask(int first) {
    if constexpr (!IsCommon) {
      if (!isCommon(job_)) return scaleAndMaskAny(first);
    }
    if (job_.mask.data == nullptr) return job_.scale * kLog2E;
    constexpr bool kIsHalf = std::is_same_v<T, Float16>;
    const auto add = [&](float& score, float term) {
      score = kIsHalf ? score * job_.scale + term : masked(score * job_.scale, term);
    };
    if (job_.mask.strides[2] == 0) {
      std::uint32_t bits = 0;
#pragma unroll
      for (const std::uint32_t term : maskShare_) bits |= term;
      if (__all_sync(~0U, bits == 0)) return job_.scale * kLog2E;
      HeldPacket<T, 2> terms;
      forEachScore([&](float& score, int row, int column) {
        const std::uint32_t pair = maskShare_[column / 64 * 2] | maskShare_[column / 64 * 2 + 1] << 16;
        if (row == 0 && column % 2 == 0) terms.words[0] = __shfl_sync(~0U, pair, column % 64 / 2 + threadIdx.x % 4);
        add(score, terms[column % 2]);
      });
    } else {
      const T* const rows[]{job_.mask.row<T>(item_, head_, queryOf(0)) + first,
                            job_.mask.row<T>(item_, head_, queryOf(1)) + first};
      HeldPacket<T, 2> terms;
      forEachScore([&](float& score, int row, int column) {
        if (column % 2 == 0)
          terms = column < job_.keyCount - first ? HeldPacket<T, 2>::load(rows[row] + column) : HeldPacket<T, 2>{};
        add(score, terms[column % 2]);
      });
    }
    return kIsHalf ? kLog2E : 1;
  }

  __device__ float scaleAndMaskAny(int first) {
    if (job_.softCap > 0) {
      const float factor = 2 * kLog2E * job_.scale / job_.softCap;
      forEachScore([&](float& score, int, int) {
        score = job_.softCap - __fdividef(2 * job_.softCap, 1 + fastExp2(fminf(score * factor, 64))) + score * 0;
      });
    } else {
      forEachScore([&](float& score, int, int) { score *= job_.scale; });
    }
    if (job_.mask.data == nullptr) return kLog2E;
    const auto addEach = [&]<class Stored>(Stored) {
      const Stored* const rows[]{job_.mask.row<Stored>(item_, head_, queryOf(0)),
                                 job_.mask.row<Stored>(item_, head_, queryOf(1))};
      const int stride = static_cast<int>(job_.maskStride);
      forEachScore([&](float& score, int row, int column) {
        const float value = cast<float>(rows[row][min(first + column, job_.keyCount - 1) * stride]);
        score = masked(score, !std::is_same_v<Stored, Bool> ? value : value != 0 ? 0 : -INFINITY);
      });
    };
    job_.maskType == DType::Bool ? addEach(Bool{}) : job_.maskType == DType::Float32 ? addEach(float{}) : addEach(T{});
    return 1;
  }

  const AttentionJob& job_;
  std::byte* shared_;
  std::uint32_t groupQueries_ =
      uniform(sharedAddress(shared_) + threadIdx.x / kGroupThreads * kGroupRows * kSlabRowBytes);
  int item_;
  int head_;
  int top_;
  int length_;
  int2 whole_;  // The keys that all the warp's queries see.
  std::uint32_t maskShare_[kKeys / 32]{};
  float largest_[2]{-INFINITY, -INFINITY};  // In units of `log(2)`.
  float totals_[2]{};                       // Of this thread's columns.
  float scores_[kKeys / 2]{};
  std::uint32_t weights_[kKeys / 16][4]{};
  float sums_[Tiles::kSlabs][32]{};
};

#endif

}  // namespace tenon::cuda
