// A block keeps the weights of some outputs in shared memory, and its warps then work apart. Each takes 16 rows at a
// time straight into registers. The order of the depth is free, so a thread's chunk is its share of two `mma.sync`.

#include "kernels/matmul_results.cuh"
#include "kernels/matmul_tiles.hpp"
#include "primitives/dependent_launch.cuh"

namespace tenon::cuda {
namespace {

constexpr int kStepDepth = 32;
constexpr int kStepBytes = 32 * kStepDepth * 2;  // The weights of a part's 32 outputs.
constexpr int kMaxWeightBytes = 48 << 10;
constexpr int kBlockRows = kBlock / 32 * 16;

constexpr int blocksAtOnce(int steps) { return steps <= 2 ? 4 : steps <= 4 ? 3 : 2; }

struct ShallowJob {
  const std::uint16_t* x;
  std::int64_t xStride;
  const std::uint16_t* weights;
  std::int64_t weightStride;
  TileResults results;
  int k;
  int parts;  ///< Of a block.
  Prefetch prefetch;
};

template <class T, int Steps>
__global__ void __launch_bounds__(kBlock, blocksAtOnce(Steps)) multiplyWarps(const __grid_constant__ ShallowJob job) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ uint4 fragments[];  // By part, step, eight outputs, and lane.
  const TileResults& results = job.results;
  const int lane = threadIdx.x % 32;
  const int steps = (job.k + kStepDepth - 1) / kStepDepth;
  const int left = blockIdx.x * job.parts * 32;
  const int parts = min(job.parts, (results.n - left + 31) / 32);
  admitNextKernel();
  job.prefetch.start();
  awaitEarlierKernels();

#pragma unroll 1
  for (int part = threadIdx.x / 128; part < parts; part += kBlock / 128) {
    const int output = left + 32 * part + outputAt(threadIdx.x % 128 / 4);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const int depth = step * kStepDepth + lane % 4 * 8;
      const bool isThere = output < results.n && depth < job.k;
      fetchChunk(sharedAddress(&fragments[(part * steps + step) * 128 + threadIdx.x % 128]),
                 job.weights + (isThere ? output * job.weightStride + depth : 0), isThere);
    }
  }
  commitFetches();

  Packet<std::uint32_t> rows[Steps][2];
  const auto load = [&](int top) {
#pragma unroll
    for (int i = 0; i < 2 * Steps; ++i) {
      const int row = top + lane / 4 + i % 2 * 8;
      const int depth = i / 2 * kStepDepth + lane % 4 * 8;
      rows[i / 2][i % 2] = row < results.m && depth < job.k
                               ? Packet<std::uint32_t>::load(job.x + row * job.xStride + depth)
                               : Packet<std::uint32_t>{};
    }
  };
  int top = blockIdx.y * kBlockRows + threadIdx.x / 32 * 16;
  load(top);
  awaitFetches<0>();
#pragma unroll 1
  for (; top < results.m; load(top += gridDim.y * kBlockRows)) {
    if (const std::int64_t row = top + lane % 16; results.residual != nullptr && row < results.m) {
#pragma unroll 1
      for (int part = lane / 16 * 2; part < parts; part += 4)
        prefetchLine(static_cast<const T*>(results.residual) + row * results.n + left + 32 * part);
    }
#pragma unroll 1
    for (int part = 0; part < parts; ++part) {
      const ResultPart<T> result(results, top, left + 32 * part);
      float sums[16]{};
#pragma unroll
      for (int step = 0; step < Steps; ++step) {
        if (step >= steps) break;
        const auto& [upper, lower] = rows[step];
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const uint4* const weights = &fragments[((part * steps + step) * 4 + 2 * half) * 32 + lane];
          const uint4 a = weights[0];
          const uint4 b = weights[32];
          multiplyFragments<T>(sums + 8 * half, {upper[0], lower[0], upper[1], lower[1]}, {a.x, a.y, b.x, b.y});
          multiplyFragments<T>(sums + 8 * half, {upper[2], lower[2], upper[3], lower[3]}, {a.z, a.w, b.z, b.w});
        }
      }
      result.store(results, sums);
    }
  }
#endif
}

template <class T>
auto* kernelFor(int steps) {
  return steps <= 2 ? multiplyWarps<T, 2> : steps <= 4 ? multiplyWarps<T, 4> : multiplyWarps<T, 8>;
}

}  // namespace

bool multiplyShallow(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                     const kernels::Epilogue& epilogue) {
  CudaQueue& queue = queueOf(context);
  if (queue.local<DeviceLimits>().architecture < 80 || a.size(2) > 8 * kStepDepth || !hasChunks(out, a, b))
    return false;
  const TileResults results(out, out.size(2), epilogue);
  if (!results.hasPackets()) return false;
  const auto steps = static_cast<int>(ceilDiv(a.size(2), kStepDepth));
  const std::int64_t parts = ceilDiv(results.n, 32);
  const std::int64_t down = ceilDiv(results.m, kBlockRows);
  const std::int64_t room = std::int64_t{queue.multiprocessors()} * blocksAtOnce(steps);
  const std::int64_t leastAcross = std::max(ceilDiv(parts, kMaxWeightBytes / (steps * kStepBytes)), room / down);
  const auto share = static_cast<int>(ceilDiv(parts, leastAcross));
  const std::int64_t across = ceilDiv(parts, share);
  launchEarly(queue, out.dtype() == DType::Float16 ? kernelFor<Float16>(steps) : kernelFor<BFloat16>(steps),
              dim3(across, std::clamp<std::int64_t>(room / across, 1, down)), kBlock, share * steps * kStepBytes,
              ShallowJob{backend::data<std::uint16_t>(a), a.strides()[1], backend::data<std::uint16_t>(b),
                         b.strides()[2], results, static_cast<int>(a.size(2)), share, Prefetch(b)});
  return true;
}

}  // namespace tenon::cuda
