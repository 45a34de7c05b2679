// A persistent block on each multiprocessor, whose producer runs ahead into the next tile of queries. The consumers
// take turns to start their products, so that one's softmax runs beside another's products.

#include "kernels/attention_tiles.cuh"
#include "primitives/pipeline.cuh"

namespace tenon::cuda {
namespace {

struct PipelineJob {
  CUtensorMap queries;
  CUtensorMap keys;
  CUtensorMap values;
  AttentionJob attention;
};

template <class Tiles>
constexpr unsigned kStages = Tiles::kWidth == 64 ? 4 : 2;  // Of the keys, and of the values. The queries have two.
template <class Tiles>
constexpr int kTileBytes = 2 * Tiles::kQueryBytes + 2 * kStages<Tiles> * Tiles::kKeyBytes;
constexpr int kBarrierBytes = 256;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

template <class T, class Tiles>
class PipelineBlock {
 public:
  __device__ PipelineBlock(const PipelineJob& job, std::byte* shared)
      : job_(job), shared_(shared), pipes_(*reinterpret_cast<Pipes*>(shared + kTileBytes<Tiles>)) {
    if (threadIdx.x == 0) {
      prefetchMap(job.queries), prefetchMap(job.keys), prefetchMap(job.values);
      pipes_.queries.initialize(kGroups), pipes_.keys.initialize(kGroups), pipes_.values.initialize(kGroups);
    }
    __syncthreads();
  }

  __device__ void produce() const {
    const AttentionJob& attention = job_.attention;
    unsigned fill = 0;
    forEachTile([&](unsigned round, const QueryTile<Tiles>& tile) {
      const int keyHead = tile.head / attention.group;
      copy<Tiles::kQueries>(sharedAddress(queriesAt(round)), job_.queries, attention.queries,
                            {tile.top, tile.head, tile.item}, pipes_.queries.claim(round, Tiles::kQueryBytes));
#pragma unroll 1
      for (int first = tile.begin; first < tile.end; first += Tiles::kKeys, ++fill) {
        const int3 at{first, keyHead, tile.item};
        copy<Tiles::kKeys>(keysAt(fill), job_.keys, attention.keys, at, pipes_.keys.claim(fill, Tiles::kKeyBytes));
        copy<Tiles::kKeys>(valuesAt(fill), job_.values, attention.values, at,
                           pipes_.values.claim(fill, Tiles::kKeyBytes));
      }
    });
  }

  __device__ void consume() const {
    const int group = groupIndex();
    if (group == kGroups - 1) passTurnTo(0);
    unsigned fill = 0;
    forEachTile([&](unsigned round, QueryTile<Tiles> tile) {
      tile.begin = uniform(tile.begin), tile.end = uniform(tile.end);
      Attention attention(job_.attention, tile, queriesAt(round));
      pipes_.queries.await(round);
      if (tile.begin < tile.end) {
        takeKeys<false>(attention, group, tile.begin, fill++);
#pragma unroll 1
        for (int first = tile.begin + Tiles::kKeys; first < tile.end; first += Tiles::kKeys)
          takeKeys<true>(attention, group, first, fill++);
        pipes_.values.await(fill - 1);
        attention.handOverRegisters();
        attention.startSums(valuesAt(fill - 1));
        attention.awaitSums();
        pipes_.values.release(fill - 1);
      }
      attention.store();
      publishSharedWrites();
      __syncwarp();
      pipes_.queries.release(round);
    });
    if (group == 0) awaitTurn(0);
  }

 private:
  using Attention = TileAttention<T, Tiles, true>;
  static constexpr int kGroups = Tiles::kGroups;

  struct Pipes {
    Pipeline<2> queries;
    Pipeline<kStages<Tiles>> keys;
    Pipeline<kStages<Tiles>> values;
  };
  static_assert(sizeof(Pipes) <= kBarrierBytes);

  __device__ std::byte* queriesAt(unsigned round) const { return shared_ + round % 2 * Tiles::kQueryBytes; }
  __device__ std::uint32_t keysAt(unsigned fill) const {
    return sharedAddress(shared_) + 2 * Tiles::kQueryBytes + fill % kStages<Tiles> * 2 * Tiles::kKeyBytes;
  }
  __device__ std::uint32_t valuesAt(unsigned fill) const { return keysAt(fill) + Tiles::kKeyBytes; }

  /// The blocks take the tiles in reverse on every other round, which evens out the work under a causal mask.
  template <class F>
  __device__ void forEachTile(const F& f) const {
#pragma unroll 1
    for (unsigned round = 0;; ++round) {
      const unsigned index = round * gridDim.x + (round % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
      if (index >= Tiles::countFor(job_.attention)) return;
      f(round, QueryTile<Tiles>(job_.attention, index));
    }
  }

  /// `at` is the row, the head and the item.
  template <int Rows>
  __device__ static void copy(std::uint32_t to, const CUtensorMap& map, const Heads& x, int3 at, Barrier& barrier) {
#pragma unroll
    for (int slab = 0; slab < Tiles::kSlabs; ++slab) {
      copyBox(to + slab * Rows * kSlabRowBytes, map,
              {slab * kSlabWidth, at.x, x.strides[1] != 0 ? at.y : 0, x.strides[0] != 0 ? at.z : 0}, barrier);
    }
  }

  template <bool HasEarlier>
  __device__ void takeKeys(Attention& attention, int group, int first, unsigned fill) const {
    attention.fetchMask(first);
    pipes_.keys.await(fill);
    if (HasEarlier) pipes_.values.await(fill - 1);
    awaitTurn(group);
    attention.handOverRegisters();
    attention.startScores(keysAt(fill));
    if (HasEarlier) attention.startSums(valuesAt(fill - 1));
    passTurnTo(group + 1 < kGroups ? group + 1 : 0);
    attention.template awaitScores<HasEarlier>();
    pipes_.keys.release(fill);
    const float2 decay = attention.weigh(first);
    if (HasEarlier) {
      pipes_.values.await(fill - 1);  // Long over, but its loop keeps ptxas from moving the next wait above `weigh`.
      attention.awaitSums();
      pipes_.values.release(fill - 1);
    }
    attention.adoptWeights(HasEarlier ? decay : float2{1, 1});
  }

  const PipelineJob& job_;
  std::byte* shared_;
  Pipes& pipes_;
};

#endif

template <class T, class Tiles>
__global__ void __launch_bounds__((Tiles::kGroups + 1) * kGroupThreads, 1)
    attendPipelined(const __grid_constant__ PipelineJob job) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) std::byte shared[];
  const PipelineBlock<T, Tiles> block(job, shared);
  admitNextKernel();
  awaitEarlierKernels();
  specializeWarps<Tiles::kGroups>([&] { block.produce(); }, [&] { block.consume(); });
#endif
}

template <class Tiles>
bool tryTiles(CudaQueue& queue, const AttentionJob& job) {
  if (!Tiles::holds(job)) return false;
  if (backend::isDryRun()) return true;
  const auto mapOf = [&](const Heads& x, int heads, int rows, int width, std::uint32_t box) {
    return mapSlabs(x.data, width,
                    {{rows, x.strides[2], box},
                     {x.strides[1] != 0 ? heads : 1, x.strides[1], 1},
                     {x.strides[0] != 0 ? job.items : 1, x.strides[0], 1}});
  };
  const int keyHeads = job.heads / job.group;
  launchEarly(queue, job.dtype == DType::Float16 ? attendPipelined<Float16, Tiles> : attendPipelined<BFloat16, Tiles>,
              std::min<int>(Tiles::countFor(job), queue.multiprocessors()), (Tiles::kGroups + 1) * kGroupThreads,
              kTileBytes<Tiles> + kBarrierBytes,
              PipelineJob{mapOf(job.queries, job.heads, job.queryCount, job.width, Tiles::kQueries),
                          mapOf(job.keys, keyHeads, job.keyCount, job.width, Tiles::kKeys),
                          mapOf(job.values, keyHeads, job.keyCount, job.valueWidth, Tiles::kKeys), job});
  return true;
}

}  // namespace

bool attendInPipeline(CudaQueue& queue, const AttentionJob& job) {
  using Narrow = PromptTiles<64, 2, 128>;
  using Tall = PromptTiles<64, 3, 128>;
  const auto ascends = [](const Heads& x) { return x.strides[0] >= 0 && x.strides[1] >= 0 && x.strides[2] > 0; };
  if (!queue.local<Pipelines>().areThere || !isCommon(job) || !ascends(job.queries) || !ascends(job.keys) ||
      !ascends(job.values)) {
    return false;
  }
  // The plain kernel has a block for each group, which suits a job that would leave multiprocessors idle here.
  const std::int64_t blocks = queue.multiprocessors();
  if (job.queryCount <= kGroupRows || Narrow::countFor(job) <= (job.band.causal ? blocks * 3 / 4 : blocks / 2))
    return false;
  // Narrow heads are bound by the softmax's latency. Three groups take 5/4 of the time of two.
  const bool prefersTall =
      !job.band.causal && 5 * ceilDiv(Tall::countFor(job), blocks) < 4 * ceilDiv(Narrow::countFor(job), blocks);
  return (prefersTall && tryTiles<Tall>(queue, job)) || tryTiles<Narrow>(queue, job) ||
         tryTiles<PromptTiles<128, 2, 128>>(queue, job);
}

}  // namespace tenon::cuda
