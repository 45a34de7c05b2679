// An implicit GEMM: each row of the left operand is a window of an image, and a matrix is an image of one line. Two
// blocks share a multiprocessor, so that one's epilogue runs beside the other's products.

#include "kernels/matmul_tiles.hpp"

#include "kernels/matmul_results.cuh"
#include "primitives/dependent_launch.cuh"
#include "primitives/divisor.hpp"

namespace tenon::cuda {
namespace {

constexpr int kTileRows = 2 * kGroupRows;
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
  WindowAxis down{};
  WindowAxis across{};
  Divisor channels;
  Divisor tapsAcross{1};
  Prefetch prefetch{};
};

constexpr int stageBytes(int columns) { return (kTileRows + columns) * kSlabRowBytes; }

#if __CUDA_ARCH__ >= 800

/// A thread's share of fetching the operands. Each `Piece` of the depth is adjacent, and aligned.
template <int Columns, int Piece>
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

  __device__ void fetch(std::uint32_t stage, int depth) const {
    const int k = depth + 8 * chunk();
    const std::uint32_t to = stage + chunkOffset<0>(row(), chunk());
    const auto rowAt = [&](int i) { return to + i * kRowsAtOnce * kSlabRowBytes; };
    const auto weightsOf = [&](int i) {
      return job_.weights + min(firstOutput_ + i * kRowsAtOnce, job_.results.n - 1) * job_.weightStride + k;
    };
    constexpr int kImageRows = kTileRows / kRowsAtOnce;
#pragma unroll
    for (int piece = 0; piece < 8; piece += Piece) {
      const bool isDeep = k + piece >= job_.k;
      const Cell cell = cellAt(k + piece);
#pragma unroll
      for (int i = 0; i < kImageRows; ++i) {
        const bool isThere = !isDeep && holds(corners_[i], cell);
        fetchChunk<2 * Piece>(rowAt(i) + 2 * piece, job_.x + (isThere ? corners_[i].offset + cell.offset : 0), isThere);
      }
#pragma unroll
      for (int i = 0; i < Columns / kRowsAtOnce; ++i)
        fetchChunk<2 * Piece>(rowAt(kImageRows + i) + 2 * piece, isDeep ? job_.weights : weightsOf(i) + piece, !isDeep);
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
    return {y, x, y * job_.down.step + x * job_.across.step + static_cast<int>(k - tap * job_.channels.value)};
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

template <class T, int Columns, int Piece, int Stages>
__global__ void __launch_bounds__(kBlock, Columns == 64 ? 3 : 2) multiplyTile(const __grid_constant__ TileJob job) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(1024) std::byte stages[];
  const int across = (job.results.n + Columns - 1) / Columns;
  const int top = blockIdx.x / across * kTileRows;
  const int left = blockIdx.x % across * Columns;
  const int steps = (job.k + kSlabWidth - 1) / kSlabWidth;
  const TileFetcher<Columns, Piece> fetcher(job, top, left);
  const auto stageOf = [](int step) { return sharedAddress(stages) + step % Stages * stageBytes(Columns); };
  const auto fetch = [&](int step) {
    if (step < steps) fetcher.fetch(stageOf(step), step * kSlabWidth);
    commitFetches();
  };
  admitNextKernel();
  job.prefetch.start();
  awaitEarlierKernels();
#pragma unroll 1
  for (int step = 0; step < Stages - 1; ++step) fetch(step);

  float sums[1][Columns / 2]{};
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    awaitFetches<Stages - 2>();
    const std::uint32_t stage = stageOf(step);
    pin(sums[0]);
    beginProducts();
#pragma unroll
    for (int i = 0; i < kSlabWidth / 16; ++i)
      multiplyRows<T>(sums[0], stage + threadIdx.x / kGroupThreads * kGroupRows * kSlabRowBytes,
                      stage + kTileRows * kSlabRowBytes, i, true);
    commitProducts();
    fetch(step + Stages - 1);
    awaitProducts<0>();
    pin(sums[0]);
  }
  storeSums<T>(sums, job.results, top + threadIdx.x / kGroupThreads * kGroupRows, left);
#endif
}

template <class T, int Columns, int Piece, int Stages>
void launchAs(CudaQueue& queue, const TileJob& job) {
  const auto stages = static_cast<int>(std::min<std::int64_t>(ceilDiv(job.k, kSlabWidth), Stages));
  launchEarly(queue, multiplyTile<T, Columns, Piece, Stages>,
              ceilDiv(job.results.m, kTileRows) * ceilDiv(job.results.n, Columns), kBlock, stages * stageBytes(Columns),
              job);
}

template <class T>
void launchTiles(CudaQueue& queue, const TileJob& job, bool hasChunks) {
  constexpr int kDeep = 6;  // For a block that has a multiprocessor to itself, and no other to hide its latency.
  const int n = job.results.n;
  const auto blocksOf = [&](int columns) { return ceilDiv(job.results.m, kTileRows) * ceilDiv(n, columns); };
  const bool wastesHalf = n % 128 > 0 && n % 128 <= 64 && n < 512;
  if (!hasChunks) return launchAs<T, 64, 4, 3>(queue, job);
  if (blocksOf(64) <= queue.multiprocessors() && kDeep * stageBytes(64) <= queue.local<DeviceLimits>().sharedBytes)
    return launchAs<T, 64, 8, kDeep>(queue, job);
  const bool isWide = !wastesHalf && blocksOf(128) >= queue.multiprocessors() && job.k > 256;
  (isWide ? launchAs<T, 128, 8, 3> : launchAs<T, 64, 8, 3>)(queue, job);
}

/// The pixels of an image and then the taps of its filters, whose few channels are padded with zeros to four.
struct PaddingJob {
  const std::uint16_t* from[2];
  std::uint16_t* to[2];
  int counts[2];
  int channels;
};

__global__ void padChannels(const __grid_constant__ PaddingJob job) {
  const int index = blockIdx.x * kBlock + threadIdx.x;
  const int which = index >= job.counts[0];
  const int pixel = index - which * job.counts[0];
  admitNextKernel();
  awaitEarlierKernels();
  if (pixel >= job.counts[which]) return;
  Packet<std::uint16_t, 4> padded;
#pragma unroll
  for (int i = 0; i < 4; ++i) padded[i] = i < job.channels ? job.from[which][pixel * job.channels + i] : 0;
  padded.store(job.to[which] + 4 * pixel);
}

Tensor swapChannelsWithNewAxis(const Tensor& image) { return image.unsqueeze(image.rank()).transpose(1, -1); }

std::array<Tensor, 2> withFourChannels(Context& context, std::array<Tensor, 2> images) {
  PaddingJob job{{}, {}, {}, static_cast<int>(images[0].size(1))};
  for (int i = 0; i < 2; ++i) {
    const Tensor pixels = context.read(swapChannelsWithNewAxis(images[i]).contiguous());
    Shape shape = pixels.shape();
    shape[-1] = 4;
    images[i] = context.temporary(shape, pixels.dtype()).transpose(1, -1).squeeze(-1);
    job.from[i] = backend::data<std::uint16_t>(pixels);
    job.to[i] = backend::data<std::uint16_t>(images[i]);
    job.counts[i] = static_cast<int>(pixels.size() / job.channels);
  }
  launchEarly(queueOf(context), padChannels, ceilDiv(job.counts[0] + job.counts[1], kBlock), kBlock, 0, job);
  return images;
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
  job.prefetch = Prefetch(weights);
  job.weights = backend::data<std::uint16_t>(weights);
  if (!job.results.hasPackets()) return false;
  const std::int64_t steps = (reinterpret_cast<std::int64_t>(job.x) | reinterpret_cast<std::int64_t>(job.weights)) / 2 |
                             job.channels.value | job.weightStride | job.imageStride | job.down.step | job.across.step;
  if (steps % 4 != 0) return false;
  (x.dtype() == DType::Float16 ? launchTiles<Float16> : launchTiles<BFloat16>)(queue, job, steps % 8 == 0);
  return true;
}

bool suitsTiles(Context& context, const Tensor& out, const Tensor& x, const Tensor& weights) {
  const auto& limits = queueOf(context).local<DeviceLimits>();
  return limits.architecture >= 80 && limits.sharedBytes >= 3 * stageBytes(128) && isFloat(out.dtype()) &&
         itemSize(out.dtype()) == 2 && out.size() <= kMaxSteps && isWithinReach(x) && isWithinReach(weights);
}

}  // namespace

bool multiplyTiles(Context& context, Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  if (out.size(0) > 1 || a.strides()[2] != 1 || b.strides()[1] != 1 || !suitsTiles(context, out, a, b)) return false;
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
  if (windows.rank() > 2 || !suitsTiles(context, out, x, weight)) return false;
  if (x.size(1) < 4) {
    if (out.size(1) % 8 != 0 || std::max(x.size(), weight.size()) > kMaxSteps / 4) return false;
    const auto [image, filters] = withFourChannels(context, {x, weight});
    return convolveTiles(context, out, image, filters, windows, epilogue);
  }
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
  const Tensor rows = context.read(swapChannelsWithNewAxis(weight).contiguous());
  const auto depth = static_cast<int>(weight.size() / weight.size(0));
  return runTiles(context,
                  {.results = TileResults(out, out.size(1), epilogue),
                   .k = depth,
                   .weightStride = depth,
                   .imageStride = x.size(0) > 1 ? static_cast<int>(x.strides()[0]) : 0,
                   .down = *down,
                   .across = *across,
                   .channels = Divisor(x.size(1)),
                   .tapsAcross = Divisor(windows.kernel[-1])},
                  x, rows);
}

}  // namespace tenon::cuda
