// A block for each tile of queries, whose threads fetch the operands themselves. The keys and the values each have two
// tiles in shared memory, which take turns.

#include "kernels/attention_tiles.cuh"

namespace tenon::cuda {
namespace {

template <class Tiles>
constexpr int kSharedBytes = Tiles::kQueryBytes + 4 * Tiles::kKeyBytes;

#if __CUDA_ARCH__ >= 800

template <class Tiles, int Rows, class T>
__device__ void fetch(std::uint32_t tile, const T* rows, std::int64_t stride, int first, int end, int width) {
  constexpr int kChunks = Tiles::kWidth / 8;
  constexpr int kStep = Tiles::kGroups * kGroupThreads / kChunks;
  const int chunk = threadIdx.x % kChunks;
  const int row = threadIdx.x / kChunks;
  const int count = 8 * chunk < width ? end - first - row : 0;
  const T* from = rows + (first + row) * stride + 8 * chunk;
#pragma unroll
  for (int i = 0; i < Rows; i += kStep, from += kStep * stride)
    fetchChunk(tile + chunkOffset<Rows>(row, chunk) + i * kSlabRowBytes, i < count ? from : rows, i < count);
}

#endif

template <class T, class Tiles>
__global__ void __launch_bounds__(Tiles::kGroups* kGroupThreads, kSharedBytes<Tiles> > 100 << 10 ? 1 : 2)
    attendPrompt(const __grid_constant__ AttentionJob job) {
#if __CUDA_ARCH__ >= 800
  constexpr int kKeys = Tiles::kKeys;
  extern __shared__ __align__(1024) std::byte shared[];
  admitNextKernel();
  awaitEarlierKernels();
  QueryTile<Tiles> tile(job, blockIdx.x);
  tile.begin = uniform(tile.begin), tile.end = uniform(tile.end);
  TileAttention<T, Tiles, false> attention(job, tile, shared);
  if (tile.begin >= tile.end) return attention.store();

  const T* const keys = job.keys.row<T>(tile.item, tile.head / job.group, 0);
  const T* const values = job.values.row<T>(tile.item, tile.head / job.group, 0);
  const auto keyTile = [](int turn) { return sharedAddress(shared) + Tiles::kQueryBytes + turn * Tiles::kKeyBytes; };
  const auto valueTile = [&](int turn) { return keyTile(turn + 2); };
  const auto fetchKeys = [&](int first, int turn) {
    if (first < tile.end) fetch<Tiles, kKeys>(keyTile(turn), keys, job.keys.strides[2], first, tile.end, job.width);
  };
  const auto fetchNext = [&](int first, int turn) {
    fetchKeys(first + kKeys, turn ^ 1);
    fetch<Tiles, kKeys>(valueTile(turn), values, job.values.strides[2], first, tile.end, job.valueWidth);
    commitFetches();
  };
  fetch<Tiles, Tiles::kQueries>(sharedAddress(shared), job.queries.row<T>(tile.item, tile.head, 0),
                                job.queries.strides[2], tile.top, job.queryCount, job.width);
  fetchKeys(tile.begin, 0);
  fetchNext(tile.begin, 0);
  int turn = 0;
#pragma unroll 1
  for (int first = tile.begin; first < tile.end; first += kKeys, turn ^= 1) {
    attention.fetchMask(first);
    awaitFetches<0>();
    attention.handOverRegisters();
    attention.startScores(keyTile(turn));
    attention.startSums(valueTile(first > tile.begin ? turn ^ 1 : 0));
    if (first > tile.begin) fetchNext(first, turn);
    attention.template awaitScores<true>();
    const float2 decay = attention.weigh(first);
    attention.awaitSums();
    attention.adoptWeights(decay);
  }
  awaitFetches<0>();
  attention.handOverRegisters();
  attention.startSums(valueTile(turn ^ 1));
  attention.awaitSums();
  attention.store();
#endif
}

template <class Tiles>
bool tryTiles(CudaQueue& queue, const AttentionJob& job) {
  if (!Tiles::holds(job) || kSharedBytes<Tiles> > queue.local<DeviceLimits>().sharedBytes) return false;
  launchEarly(queue, job.dtype == DType::Float16 ? attendPrompt<Float16, Tiles> : attendPrompt<BFloat16, Tiles>,
              Tiles::countFor(job), Tiles::kGroups * kGroupThreads, kSharedBytes<Tiles>, job);
  return true;
}

}  // namespace

bool attendOnTensorCores(CudaQueue& queue, const AttentionJob& job) {
  if (queue.local<DeviceLimits>().architecture < 80) return false;
  return attendInPipeline(queue, job) || tryTiles<PromptTiles<64, 1, 128>>(queue, job) ||
         tryTiles<PromptTiles<128, 1, 64>>(queue, job) || tryTiles<PromptTiles<256, 2, 64>>(queue, job);
}

}  // namespace tenon::cuda
