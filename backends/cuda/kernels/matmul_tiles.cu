// An implicit GEMM: each row of the left operand is a window of an image, and a matrix is an image of one line. Two
// blocks share a multiprocessor, so that one's epilogue runs beside the other's products.

#include "kernels/matmul_tiles.hpp"

#include "kernels/matmul_results.cuh"
#include "primitives/dependent_launch.cuh"
#include "primitives/divisor.hpp"

namespace tenon::cuda {
namespace {

constexpr int kTileRows = 2 * kGroupRows;
constexpr int kStages = 3;
constexpr int kRowsAtOnce = kBlock / 8;  // A thread fetches the same chunk of every so many rows.

struct WindowAxis {
  int length = 1;
  int step = 0;  ///< In memory.
  int stride = 1;
  int dilation = 1;
  int before = 0;
  Divisor places{1};
};

struct TileJob {
  const std::uint16_t* x{};
  const std::uint16_t* weights{};  ///< A row for each output: the taps, and within each the channels.
  TileResults results;
  int k;
  int weightStride;
  int imageStride = 0;
  int channelStride = 1;
  WindowAxis down{};
  WindowAxis across{};
  Divisor channels;
  Divisor tapsAcross{1};
};

constexpr int stageBytes(int columns) { return (kTileRows + columns) * kSlabRowBytes; }

#if __CUDA_ARCH__ >= 800

/// A thread's share of fetching the operands. With `HasChunks`, eight neighbours in the depth are an aligned chunk.
template <int Columns, bool HasChunks>
class TileFetcher {
 public:
  __device__ TileFetcher(const TileJob& job, int top, int left) : job_(job) {
#pragma unroll
    for (int i = 0; i < kTileRows / kRowsAtOnce; ++i) {
      const int place = min(top + row() + i * kRowsAtOnce, job.results.m - 1);
      const int line = job.across.places.divide(place);
      const int image = job.down.places.divide(line);
      const int y = (line - image * job.down.places.value) * job.down.stride - job.down.before;
      const int x = (place - line * job.across.places.value) * job.across.stride - job.across.before;
      corners_[i] = {y, x, image * job.imageStride + y * job.down.step + x * job.across.step};
    }
    firstOutput_ = left + outputAt(row());
  }

  __device__ void fetch(std::byte* stage, int depth) const {
    const int k = depth + 8 * chunk();
    std::byte* const to = stage + chunkOffset<0>(row(), chunk());
    const auto rowAt = [&](int i) { return to + i * kRowsAtOnce * kSlabRowBytes; };
    const auto weightsOf = [&](int i) {
      return job_.weights + min(firstOutput_ + i * kRowsAtOnce, job_.results.n - 1) * job_.weightStride + k;
    };
    constexpr int kImageRows = kTileRows / kRowsAtOnce;
    if constexpr (HasChunks) {
      const Cell cell = cellAt(k);
#pragma unroll
      for (int i = 0; i < kImageRows; ++i) {
        const bool isThere = k < job_.k && holds(corners_[i], cell);
        fetchChunk(sharedAddress(rowAt(i)), job_.x + (isThere ? corners_[i].offset + cell.offset : 0), isThere);
      }
#pragma unroll
      for (int i = 0; i < Columns / kRowsAtOnce; ++i)
        fetchChunk(sharedAddress(rowAt(kImageRows + i)), k < job_.k ? weightsOf(i) : job_.weights, k < job_.k);
    } else {
      Packet<std::uint16_t> chunks[kImageRows + Columns / kRowsAtOnce]{};
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        if (k + j >= job_.k) break;
        const Cell cell = cellAt(k + j);
#pragma unroll
        for (int i = 0; i < kImageRows; ++i)
          chunks[i][j] = holds(corners_[i], cell) ? job_.x[corners_[i].offset + cell.offset] : 0;
#pragma unroll
        for (int i = 0; i < Columns / kRowsAtOnce; ++i) chunks[kImageRows + i][j] = weightsOf(i)[j];
      }
#pragma unroll
      for (int i = 0; i < kImageRows + Columns / kRowsAtOnce; ++i)
        *reinterpret_cast<uint4*>(rowAt(i)) = __builtin_bit_cast(uint4, chunks[i]);
    }
  }

 private:
  struct Cell {
    int y;
    int x;
    int offset;
  };

  __device__ static int row() { return threadIdx.x / 8; }
  __device__ static int chunk() { return threadIdx.x % 8; }

  /// From a window's corner.
  __device__ Cell cellAt(int k) const {
    const int tap = job_.channels.divide(k);
    const int line = job_.tapsAcross.divide(tap);
    const int y = line * job_.down.dilation;
    const int x = (tap - line * job_.tapsAcross.value) * job_.across.dilation;
    return {y, x,
            y * job_.down.step + x * job_.across.step +
                static_cast<int>(k - tap * job_.channels.value) * job_.channelStride};
  }

  __device__ bool holds(const Cell& corner, const Cell& cell) const {
    return static_cast<unsigned>(corner.y + cell.y) < job_.down.length &&
           static_cast<unsigned>(corner.x + cell.x) < job_.across.length;
  }

  const TileJob& job_;
  Cell corners_[kTileRows / kRowsAtOnce];
  int firstOutput_;
};

#endif

template <class T, int Columns, bool HasChunks>
__global__ void __launch_bounds__(kBlock, Columns == 64 ? 3 : 2) multiplyTile(const __grid_constant__ TileJob job) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(1024) std::byte stages[];
  const int across = (job.results.n + Columns - 1) / Columns;
  const int top = blockIdx.x / across * kTileRows;
  const int left = blockIdx.x % across * Columns;
  const int steps = (job.k + kSlabWidth - 1) / kSlabWidth;
  const TileFetcher<Columns, HasChunks> fetcher(job, top, left);
  const auto stageOf = [](int step) { return stages + step % kStages * stageBytes(Columns); };
  const auto fetch = [&](int step) {
    if (step < steps) fetcher.fetch(stageOf(step), step * kSlabWidth);
    commitFetches();
  };
  admitNextKernel();
  awaitEarlierKernels();
#pragma unroll 1
  for (int step = 0; step < kStages - 1; ++step) fetch(step);

  float sums[Columns / 2]{};
  for (int step = 0; step < steps; ++step) {
    awaitFetches<kStages - 2>();
    const std::uint32_t stage = sharedAddress(stageOf(step));
    pin(sums);
    beginProducts();
#pragma unroll
    for (int i = 0; i < kSlabWidth / 16; ++i)
      multiplyRows<T>(sums, stage + threadIdx.x / kGroupThreads * kGroupRows * kSlabRowBytes,
                      stage + kTileRows * kSlabRowBytes, i, true);
    commitProducts();
    fetch(step + kStages - 1);
    awaitProducts<0>();
    pin(sums);
  }
  storeSums<T>(sums, job.results, top + threadIdx.x / kGroupThreads * kGroupRows, left);
#endif
}

template <class T>
void launchTiles(CudaQueue& queue, const TileJob& job, bool hasChunks) {
  const std::int64_t down = ceilDiv(job.results.m, kTileRows);
  const bool wastesHalf = job.results.n % 128 > 0 && job.results.n % 128 <= 64 && job.results.n < 512;
  bool isWide = hasChunks && !wastesHalf && down * ceilDiv(job.results.n, 128) >= queue.multiprocessors();
  if (const char* x = getenv("TW")) isWide = hasChunks && atoi(x);  // TUNE
  const int columns = isWide ? 128 : 64;
  const auto stages = static_cast<int>(std::min<std::int64_t>(ceilDiv(job.k, kSlabWidth), kStages));
  launchEarly(queue,
              isWide      ? multiplyTile<T, 128, true>
              : hasChunks ? multiplyTile<T, 64, true>
                          : multiplyTile<T, 64, false>,
              down * ceilDiv(job.results.n, columns), kBlock, stages * stageBytes(columns), job);
}

/// Whether the kernels' 32-bit offsets reach all of it.
bool isWithinReach(const Tensor& x) {
  const auto [first, last] = x.layout().span();
  return last - first < kMaxSteps;
}

/// The rest of the job is filled in from these.
bool runTiles(Context& context, TileJob job, const Tensor& x, const Tensor& weights) {
  CudaQueue& queue = queueOf(context);
  job.x = backend::data<std::uint16_t>(x);
  job.weights = backend::data<std::uint16_t>(weights);
  const auto& limits = queue.local<DeviceLimits>();
  if (limits.architecture < 80 || limits.sharedBytes < kStages * stageBytes(128) || !job.results.hasPackets()) return false;
  const bool hasChunks =
      job.channelStride == 1 && isAligned(job.x) && isAligned(job.weights) &&
      (job.channels.value | job.weightStride | job.imageStride | job.down.step | job.across.step) % 8 == 0;
  if (!hasChunks && job.channels.value > 4) return false;  // Single elements are fetched only for an image's colours.
  (x.dtype() == DType::Float16 ? launchTiles<Float16> : launchTiles<BFloat16>)(queue, job, hasChunks);
  return true;
}

bool suitsTiles(const Tensor& out, const Tensor& x, const Tensor& weights) {
  return isFloat(out.dtype()) && itemSize(out.dtype()) == 2 && out.size() <= kMaxSteps && isWithinReach(x) &&
         isWithinReach(weights);
}

}  // namespace

bool multiplyTiles(Context& context, Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  if (out.size(0) > 1 || a.strides()[2] != 1 || b.strides()[1] != 1 || !suitsTiles(out, a, b)) return false;
  const auto m = static_cast<int>(out.size(1));
  return runTiles(context,
                  {.results = TileResults(out, out.size(2), epilogue),
                   .k = static_cast<int>(a.size(2)),
                   .weightStride = static_cast<int>(b.strides()[2]),
                   .across = {.length = m, .step = static_cast<int>(a.strides()[1]), .places = Divisor(m)},
                   .channels = Divisor(a.size(2))},
                  a, b);
}

bool convolveTiles(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                   const kernels::Windows& windows, const kernels::Epilogue& epilogue) {
  if (windows.rank() > 2 || !suitsTiles(out, x, weight)) return false;
  const auto axisAt = [&](int axis) -> std::optional<WindowAxis> {
    const std::int64_t step = x.size(axis + 2) > 1 ? x.strides()[axis + 2] : 0;
    if ((windows.before[axis] + windows.after[axis] + windows.stride[axis] + windows.span(axis)) * (step + 1) >
        kMaxSteps / 4)
      return std::nullopt;
    return WindowAxis{static_cast<int>(x.size(axis + 2)),     static_cast<int>(step),
                      static_cast<int>(windows.stride[axis]), static_cast<int>(windows.dilation[axis]),
                      static_cast<int>(windows.before[axis]), Divisor(out.size(axis + 2))};
  };
  const std::optional<WindowAxis> down = windows.rank() == 2 ? axisAt(0) : WindowAxis();
  const std::optional<WindowAxis> across = axisAt(windows.rank() - 1);
  if (!down || !across) return false;
  const Tensor rows = context.read(weight.unsqueeze(weight.rank()).transpose(1, -1).contiguous());
  const auto depth = static_cast<int>(weight.size() / weight.size(0));
  return runTiles(context,
                  {.results = TileResults(out, out.size(1), epilogue),
                   .k = depth,
                   .weightStride = depth,
                   .imageStride = x.size(0) > 1 ? static_cast<int>(x.strides()[0]) : 0,
                   .channelStride = static_cast<int>(x.strides()[1]),
                   .down = *down,
                   .across = *across,
                   .channels = Divisor(x.size(1)),
                   .tapsAcross = Divisor(windows.kernel[-1])},
                  x, rows);
}

}  // namespace tenon::cuda
