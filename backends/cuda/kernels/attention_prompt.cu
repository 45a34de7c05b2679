// FlashAttention on the tensor cores. Each group of four warps has 64 queries. As in FlashAttention-3 (Shah and others,
// 2024), it takes the softmax of one tile of keys while the tensor cores multiply the last tile's weights and values.

#include "kernels/attention.cuh"
#include "primitives/activation.cuh"
#include "primitives/tensor_cores.cuh"

namespace tenon::cuda {
namespace {

/// Narrower heads are padded with zeros to `Width`. The keys and the values each have two tiles, which take turns.
template <int Width, int Groups, int Keys>
struct PromptTiles {
  static constexpr int kWidth = Width;
  static constexpr int kKeys = Keys;
  static constexpr int kSlabs = Width / kSlabWidth;
  static constexpr int kThreads = Groups * kGroupThreads;
  static constexpr int kQueries = Groups * kGroupRows;
  static constexpr int kQueryBytes = kQueries * Width * 2;
  static constexpr int kKeyBytes = Keys * Width * 2;
  static constexpr int kBytes = kQueryBytes + 4 * kKeyBytes;
  static constexpr int kBlocks = kBytes > 100 << 10 ? 1 : 2;  // On a multiprocessor.
};

#if __CUDA_ARCH__ >= 800

template <class T, class Tiles>
class PromptBlock {
 public:
  __device__ PromptBlock(const AttentionJob& job, std::byte* shared) : job_(job), shared_(shared) {
    const int down = ceilDiv(job.queryCount, Tiles::kQueries);
    top_ = (down - 1 - blockIdx.x % down) * Tiles::kQueries;  // With a causal mask, the longest first.
    head_ = blockIdx.x / down % job.heads;
    item_ = blockIdx.x / down / job.heads;
  }

  __device__ void run() {
    length_ = job_.lengthOf(item_);
    const int begin = job_.keysOf(top_, length_).x;
    const int end = job_.keysOf(top_ + Tiles::kQueries - 1, length_).y;
    whole_ = {job_.keysOf(warpTop() + 15, length_).x, job_.keysOf(warpTop(), length_).y};
    const T* const keys = job_.keys.row<T>(item_, head_ / job_.group, 0);
    const T* const values = job_.values.row<T>(item_, head_ / job_.group, 0);
    const auto fetchKeys = [&](int first, int turn) {
      if (first < end) fetch<kKeys>(keyTile(turn), keys, job_.keys.strides[2], first, end, job_.width);
    };
    const auto fetchNext = [&](int first, int turn) {
      fetchKeys(first + kKeys, turn ^ 1);
      fetch<kKeys>(valueTile(turn), values, job_.values.strides[2], first, end, job_.valueWidth);
      commitFetches();
    };

    if (begin < end) {
      fetch<Tiles::kQueries>(queryTile(), job_.queries.row<T>(item_, head_, 0), job_.queries.strides[2], top_,
                             job_.queryCount, job_.width);
      fetchKeys(begin, 0);
      fetchNext(begin, 0);
      int turn = 0;
#pragma unroll 1
      for (int first = begin; first < end; first += kKeys, turn ^= 1) {
        awaitFetches<0>();
        handOverRegisters();
        startScores(turn);
        startSums(first > begin ? turn ^ 1 : 0);  // The first weights are zeros.
        if (first > begin) fetchNext(first, turn);
        awaitProducts<1>();
        pin(scores_);
        const float2 decay = weigh(first);
        awaitSums();
        forEachSum([&](float& sum, int row) { sum *= row == 0 ? decay.x : decay.y; });
        narrowWeights();
      }
      awaitFetches<0>();
      handOverRegisters();
      startSums(turn ^ 1);
      awaitSums();
    }
    store();
  }

 private:
  static constexpr int kKeys = Tiles::kKeys;
  static constexpr int kChunks = Tiles::kWidth / 8;  // In a row.
  static constexpr float kLog2E = 1.44269504F;

  __device__ std::uint32_t queryTile() const { return sharedAddress(shared_); }
  __device__ std::uint32_t keyTile(int turn) const {
    return queryTile() + Tiles::kQueryBytes + turn * Tiles::kKeyBytes;
  }
  __device__ std::uint32_t valueTile(int turn) const { return keyTile(turn + 2); }
  __device__ int warpTop() const { return top_ + threadIdx.x / 32 * 16; }
  __device__ int queryOf(int row) const { return min(warpTop() + threadIdx.x % 32 / 4 + 8 * row, job_.queryCount - 1); }

  template <int Rows>
  __device__ static void fetch(std::uint32_t tile, const T* rows, std::int64_t stride, int first, int end, int width) {
    constexpr int kStep = Tiles::kThreads / kChunks;
    const int chunk = threadIdx.x % kChunks;
    const int row = threadIdx.x / kChunks;
    const int count = 8 * chunk < width ? end - first - row : 0;
    const T* from = rows + (first + row) * stride + 8 * chunk;
#pragma unroll
    for (int i = 0; i < Rows; i += kStep, from += kStep * stride)
      fetchChunk(tile + chunkOffset<Rows>(row, chunk) + i * kSlabRowBytes, i < count ? from : rows, i < count);
  }

  __device__ void handOverRegisters() {
    pin(scores_);
#pragma unroll
    for (auto& slab : sums_) pin(slab);
#pragma unroll
    for (auto& pairs : weights_) pin(pairs);
    beginProducts();
  }

  __device__ void startScores(int turn) {
    const std::uint32_t queries = queryTile() + threadIdx.x / kGroupThreads * kGroupRows * kSlabRowBytes;
#pragma unroll
    for (int step = 0; step < Tiles::kWidth / 16; ++step) {
      multiplyRows<T>(scores_, queries + step / 4 * Tiles::kQueries * kSlabRowBytes,
                      keyTile(turn) + step / 4 * kKeys * kSlabRowBytes, step % 4, step > 0);
    }
    commitProducts();
  }

  __device__ void startSums(int turn) {
#pragma unroll
    for (int step = 0; step < kKeys / 16; ++step) {
#pragma unroll
      for (int slab = 0; slab < Tiles::kSlabs; ++slab)
        multiplyColumns<T>(sums_[slab], weights_[step], valueTile(turn) + (slab * kKeys + 16 * step) * kSlabRowBytes);
    }
    commitProducts();
  }

  __device__ void awaitSums() {
    awaitProducts<0>();
#pragma unroll
    for (auto& slab : sums_) pin(slab);
  }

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

  /// Leaves the scores in units of `log(2)`. The least that a mask can add would overflow there, so it is held back.
  __device__ void scaleAndMask(int first) {
    const auto add = [](float& score, float added) {
      score = added == -INFINITY ? added : (score + (added < -1e38F ? -1e38F : added)) * kLog2E;
    };
    if (job_.softCap > 0) {
      const float factor = 2 * kLog2E * job_.scale / job_.softCap;
      forEachScore([&](float& score, int, int) {
        score = job_.softCap - __fdividef(2 * job_.softCap, 1 + fastExp2(fminf(score * factor, 64))) + score * 0;
      });
    } else {
      forEachScore([&](float& score, int, int) { score *= job_.scale; });
    }
    if (job_.mask.data == nullptr) return forEachScore([](float& score, int, int) { score *= kLog2E; });
    const bool hasPairs = job_.maskType == job_.dtype && job_.maskStride == 1 && first % 2 == 0 &&
                          first + kKeys - 6 <= job_.keyCount &&
                          (reinterpret_cast<std::int64_t>(job_.mask.data) / 2 | job_.mask.strides[0] |
                           job_.mask.strides[1] | job_.mask.strides[2]) %
                                  2 ==
                              0;
    if (hasPairs) {
      const T* const rows[]{job_.mask.row<T>(item_, head_, queryOf(0)) + first,
                            job_.mask.row<T>(item_, head_, queryOf(1)) + first};
      return forEachScore([&](float& score, int row, int column) {
        add(score, cast<float>(Packet<T, 2>::load(rows[row] + (column & ~1))[column % 2]));
      });
    }
    const auto addEach = [&]<class Stored>(Stored) {
      const Stored* const rows[]{job_.mask.row<Stored>(item_, head_, queryOf(0)),
                                 job_.mask.row<Stored>(item_, head_, queryOf(1))};
      const int stride = static_cast<int>(job_.maskStride);
      forEachScore([&](float& score, int row, int column) {
        const float value = cast<float>(rows[row][min(first + column, job_.keyCount - 1) * stride]);
        add(score, !std::is_same_v<Stored, Bool> ? value : value != 0 ? 0 : -INFINITY);
      });
    };
    job_.maskType == DType::Bool ? addEach(Bool{}) : job_.maskType == DType::Float32 ? addEach(float{}) : addEach(T{});
  }

  /// Turns the scores of the tile at that key into weights. Gives the factors for each row's earlier sums.
  __device__ float2 weigh(int key) {
    const int first = key + 2 * (threadIdx.x % 4);
    const bool isPlain = job_.mask.data == nullptr && job_.softCap == 0 && job_.scale > 0;
    const float factor = isPlain ? job_.scale * kLog2E : 1;
    if (!isPlain) scaleAndMask(first);
    if (key < whole_.x || key + kKeys > whole_.y) {
      const int2 ranges[]{job_.keysOf(queryOf(0), length_), job_.keysOf(queryOf(1), length_)};
      forEachScore([&](float& score, int row, int column) {
        if (column < ranges[row].x - first || column >= ranges[row].y - first) score = -INFINITY;
      });
    }
    float next[]{largest_[0], largest_[1]};
    forEachScore([&](float& score, int row, int) { next[row] = fmaxf(next[row], score); });
    float origins[2];
    float decays[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      next[row] = fmaxf(next[row], __shfl_xor_sync(~0U, next[row], 1));
      next[row] = fmaxf(next[row], __shfl_xor_sync(~0U, next[row], 2));
      origins[row] = originOf(next[row]) * factor;
      decays[row] = fastExp2(__fmul_rn(largest_[row], factor) - origins[row]);
      largest_[row] = next[row];
      totals_[row] *= decays[row];
    }
    forEachScore([&](float& score, int row, int) { totals_[row] += score = fastExp2(score * factor - origins[row]); });
    return {decays[0], decays[1]};
  }

  __device__ void narrowWeights() {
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
      shares[row] = 1 / totals_[row];
    }
    // A total of 0 is right only if no key was seen, and not if huge scores have lost their weights to rounding.
    const bool isBlind[]{largest_[0] == -INFINITY && totals_[0] == 0, largest_[1] == -INFINITY && totals_[1] == 0};
    float check = 0;  // Zero times anything finite.
    forEachSum([&](float& sum, int row) {
      check += (isBlind[row] ? 0 : sum * shares[row]) * 0;
      sum = isBlind[row] ? job_.blindResult : sum * shares[row];
    });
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
#pragma unroll
    for (int i = lane; i < 16 * kChunks; i += 32) {
      const int row = firstRow + i / kChunks;
      const int chunk = i % kChunks;
      if (top_ + row < job_.queryCount && 8 * chunk < job_.valueWidth)
        Packet<T>::load(shared_ + chunkOffset<Tiles::kQueries>(row, chunk))
            .store(job_.out.row<T>(item_, head_, top_ + row) + 8 * chunk);
    }
  }

  const AttentionJob& job_;
  std::byte* shared_;
  int item_;
  int head_;
  int top_;
  int length_;
  int2 whole_;  // The keys that all the warp's queries see.
  float largest_[2]{-INFINITY, -INFINITY};
  float totals_[2]{};  // Of this thread's columns.
  float scores_[kKeys / 2]{};
  std::uint32_t weights_[kKeys / 16][4]{};
  float sums_[Tiles::kSlabs][32]{};
};

#endif

template <class T, class Tiles>
__global__ void __launch_bounds__(Tiles::kThreads, Tiles::kBlocks)
    attendPrompt(const __grid_constant__ AttentionJob job) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(1024) std::byte promptTiles[];
  PromptBlock<T, Tiles> block(job, promptTiles);
  admitNextKernel();
  awaitEarlierKernels();
  block.run();
#endif
}

template <class Tiles>
bool tryTiles(CudaQueue& queue, const AttentionJob& job) {
  if (std::max(job.width, job.valueWidth) > Tiles::kWidth || Tiles::kBytes > queue.local<DeviceLimits>().sharedBytes)
    return false;
  launchEarly(queue, job.dtype == DType::Float16 ? attendPrompt<Float16, Tiles> : attendPrompt<BFloat16, Tiles>,
              job.items * job.heads * ceilDiv(job.queryCount, Tiles::kQueries), Tiles::kThreads, Tiles::kBytes, job);
  return true;
}

}  // namespace

bool attendOnTensorCores(CudaQueue& queue, const AttentionJob& job) {
  if (queue.local<DeviceLimits>().architecture < 80) return false;
  // Two groups share what they fetch, but there have to be enough such blocks to fill the GPU.
  bool isLarge = job.queryCount > kGroupRows &&
                 job.items * job.heads * ceilDiv(job.queryCount, 2 * kGroupRows) >= queue.multiprocessors();
  if (const char* x = getenv("TA")) isLarge = atoi(x);  // TUNE
  return (isLarge && tryTiles<PromptTiles<64, 2, 64>>(queue, job)) || tryTiles<PromptTiles<64, 1, 128>>(queue, job) ||
         (isLarge && tryTiles<PromptTiles<128, 2, 128>>(queue, job)) || tryTiles<PromptTiles<128, 1, 64>>(queue, job) ||
         tryTiles<PromptTiles<256, 2, 64>>(queue, job);
}

}  // namespace tenon::cuda
