// A persistent block on each multiprocessor of Hopper. Its two consumers have a tile each, and take turns: one's
// epilogue runs beside the other's products, so that an activation costs nothing.

#include "kernels/matmul_results.cuh"
#include "kernels/matmul_tiles.hpp"
#include "primitives/dependent_launch.cuh"
#include "primitives/pipeline.cuh"

namespace tenon::cuda {
namespace {

constexpr int kTileSide = 128;
constexpr int kOperandBytes = kTileSide * kSlabRowBytes;
constexpr unsigned kStages = 6;
constexpr int kStagesBytes = kStages * 2 * kOperandBytes;
constexpr int kBarrierBytes = 128;

struct ProductJob {
  CUtensorMap rows;
  CUtensorMap weights;
  TileResults results;
  int steps;  ///< Slabs in the depth.
  int down;   ///< Tiles.
  int across;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// The tiles run down bands of a few, so that those in progress share both operands in L2.
__device__ int2 cornerOf(const ProductJob& job, int tile) {
  constexpr int kBand = 8;
  const int top = tile / (kBand * job.across) * kBand;
  const int height = min(kBand, job.down - top);
  const int within = tile - top * job.across;
  return {(top + within % height) * kTileSide, within / height * kTileSide};
}

#endif

template <class T>
__global__ void __launch_bounds__(3 * kGroupThreads, 1) multiplyPipelined(const __grid_constant__ ProductJob job) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) std::byte shared[];
  static_assert(sizeof(Pipeline<kStages>) <= kBarrierBytes);
  auto& pipeline = *reinterpret_cast<Pipeline<kStages>*>(shared + kStagesBytes);
  const auto stageOf = [](unsigned fill) { return sharedAddress(shared) + fill % kStages * 2 * kOperandBytes; };
  const auto tileIn = [](int round) { return static_cast<int>(blockIdx.x + round * gridDim.x); };
  const int tiles = job.down * job.across;
  if (threadIdx.x == 0) prefetchMap(job.rows), prefetchMap(job.weights), pipeline.initialize(1);
  __syncthreads();
  admitNextKernel();
  awaitEarlierKernels();

  const auto produce = [&] {
    unsigned fill = 0;
    for (int round = 0; tileIn(round) < tiles; ++round) {
      const auto [top, left] = cornerOf(job, tileIn(round));
      for (int step = 0; step < job.steps; ++step, ++fill) {
        Barrier& barrier = pipeline.claim(fill, 2 * kOperandBytes);
        copyBox(stageOf(fill), job.rows, {step * kSlabWidth, top}, barrier);
        copyBox(stageOf(fill) + kOperandBytes, job.weights, {step * kSlabWidth, 0, 0, 0, left / 32}, barrier);
      }
    }
  };
  const auto consume = [&] {
    const int group = groupIndex();
    for (int round = group; tileIn(round) < tiles; round += 2) {
      float sums[2][kTileSide / 2]{};
      unsigned fill = round * job.steps;
      if (round > 0) awaitTurn(group);
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step, ++fill) {
        pipeline.await(fill);
        pin(sums[0]), pin(sums[1]);
        beginProducts();
#pragma unroll
        for (int i = 0; i < 2 * kSlabWidth / 16; ++i) {
          multiplyRows<T>(sums[i % 2], stageOf(fill) + i % 2 * kGroupRows * kSlabRowBytes,
                          stageOf(fill) + kOperandBytes, i / 2, true);
        }
        commitProducts();
        awaitProducts<1>();
        if (step > 0) pipeline.release(fill - 1);
      }
      if (tileIn(round + 1) < tiles) passTurnTo(group ^ 1);
      awaitProducts<0>();
      pin(sums[0]), pin(sums[1]);
      pipeline.release(fill - 1);
      const auto [top, left] = cornerOf(job, tileIn(round));
      storeSums<T>(sums, job.results, top, left);
    }
  };
  specializeWarps<2>(produce, consume);
#endif
}

}  // namespace

bool multiplyInPipeline(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                        const kernels::Epilogue& epilogue) {
  CudaQueue& queue = queueOf(context);
  if (!queue.local<Pipelines>().areThere || !hasChunks(out, a, b) || out.size(2) % 32 != 0) return false;
  const TileResults results(out, out.size(2), epilogue);
  if (!results.hasPackets()) return false;
  if (backend::isDryRun()) return true;
  const std::int64_t stride = b.strides()[2];
  const ProductJob job{
      .rows = mapSlabs(backend::data(a), a.size(2), {{results.m, a.strides()[1], kTileSide}}),
      .weights = mapSlabs(  // In the order of `outputAt`.
          backend::data(b), a.size(2),
          {{2, stride, 2}, {4, 8 * stride, 4}, {4, 2 * stride, 4}, {results.n / 32, 32 * stride, kTileSide / 32}}),
      .results = results,
      .steps = static_cast<int>(ceilDiv(a.size(2), kSlabWidth)),
      .down = static_cast<int>(ceilDiv(results.m, kTileSide)),
      .across = static_cast<int>(ceilDiv(results.n, kTileSide))};
  launchEarly(queue, out.dtype() == DType::Float16 ? multiplyPipelined<Float16> : multiplyPipelined<BFloat16>,
              std::min<int>(job.down * job.across, queue.multiprocessors()), 3 * kGroupThreads,
              kStagesBytes + kBarrierBytes, job);
  return true;
}

}  // namespace tenon::cuda
