// cuBLASLt chooses among hundreds of kernels by the shape, and loading one for the first time takes many milliseconds.
// This one serves every small shape. Such a product is bound by latency, so it spreads wide: a block makes only one
// square of the result, with nearly all of its loads in flight at once, and its warps split the depth between them.

#include "kernels/matmul_small.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <array>

#include <tenon/kernels/matmul.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "primitives/activation.cuh"
#include "primitives/dependent_launch.cuh"

namespace tenon::cuda {
namespace {

namespace wmma = nvcuda::wmma;

constexpr int kFragment = 16;
constexpr int kWarps = kBlock / 32;
constexpr int kHalves = 8;  // In 16 bytes. Lines in shared memory are padded by as many, against bank conflicts.
constexpr int kChunkElements = 4096;  // Of one operand.
constexpr int kMaxStages = 4;         // The chunks that are in flight at once.

/// Lines of adjacent elements.
struct Lines {
  const std::uint16_t* data;
  std::int64_t itemStride;
  std::int64_t stride;
  int count;
  int length;
  bool isAligned;
};

struct SmallProduct {
  Lines a;
  Lines b;
  void* out;
  const void* bias;
  const void* residual;
  Activation activation;
  int m;
  int n;
  int k;
  Prefetch prefetch;
};

/// One operand's part of a chunk of the depth, in shared memory. Its lines run along the depth, or across it.
template <int Side, bool AlongDepth>
struct Tile {
  static constexpr int kLength = AlongDepth ? kChunkElements / Side : Side;
  static constexpr int kStride = kLength + kHalves;
  static constexpr int kSize = kChunkElements / kLength * kStride;

  /// Where a fragment starts.
  __device__ static int at(int across, int depth) {
    return AlongDepth ? across * kStride + depth : depth * kStride + across;
  }

  /// Starts to fill it, with zeros for what is outside the operand.
  __device__ static void fetch(std::uint16_t* tile, const Lines& lines, int corner, int depth) {
    const int firstLine = AlongDepth ? corner : depth;
    const int first = AlongDepth ? depth : corner;
    const std::uint16_t* const origin = lines.data + blockIdx.z * lines.itemStride + firstLine * lines.stride + first;
    const auto remaining = [&](int line, int place) {
      return firstLine + line < lines.count ? max(lines.length - first - place, 0) : 0;
    };
    if (lines.isAligned) {
#pragma unroll
      for (int i = 0; i < kChunkElements / kHalves / kBlock; ++i) {
        const int line = (i * kBlock + threadIdx.x) * kHalves / kLength;
        const int place = (i * kBlock + threadIdx.x) * kHalves % kLength;
        const int bytes = 2 * min(remaining(line, place), kHalves);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                         static_cast<unsigned>(__cvta_generic_to_shared(tile + line * kStride + place))),
                     "l"(bytes > 0 ? origin + line * lines.stride + place : lines.data), "r"(bytes)
                     : "memory");
      }
      return;
    }
    std::uint16_t values[kChunkElements / kBlock];
    const int place = threadIdx.x % kLength;
    const auto lineOf = [](int i) { return i * (kBlock / kLength) + static_cast<int>(threadIdx.x) / kLength; };
#pragma unroll
    for (int i = 0; i < kChunkElements / kBlock; ++i)
      values[i] = remaining(lineOf(i), place) > 0 ? origin[lineOf(i) * lines.stride + place] : 0;
#pragma unroll
    for (int i = 0; i < kChunkElements / kBlock; ++i) tile[lineOf(i) * kStride + place] = values[i];
  }
};

/// How a block lays out its shared memory: stages of two tiles, and afterwards each warp's sums.
template <int Side, bool IsBRowMajor>
struct Square {
  using Left = Tile<Side, true>;
  using Right = Tile<Side, !IsBRowMajor>;
  static constexpr int kChunk = kChunkElements / Side;
  static constexpr int kStageSize = Left::kSize + Right::kSize;
  static constexpr int kSumStride = Side + 4;

  static constexpr int sharedBytes(std::int64_t depth) {
    const auto stages = static_cast<int>(std::min<std::int64_t>(ceilDiv(depth, kChunk), kMaxStages));
    return std::max(stages * kStageSize * 2, kWarps * Side * kSumStride * 4);
  }
};

template <class T, int Side, bool IsBRowMajor>
__global__ void __launch_bounds__(kBlock) multiplySquares(const __grid_constant__ SmallProduct product) {
#if __CUDA_ARCH__ >= 800
  using Half = std::conditional_t<std::is_same_v<T, Float16>, __half, __nv_bfloat16>;
  using Layout = Square<Side, IsBRowMajor>;
  using Left = Layout::Left;
  using Right = Layout::Right;
  constexpr int kAcross = Side / kFragment;
  constexpr int kResults = Side * Side / kBlock;
  extern __shared__ __align__(128) std::uint16_t shared[];
  const int top = blockIdx.y * Side;
  const int first = blockIdx.x * Side;
  const int warp = threadIdx.x / 32;
  const int chunks = (product.k + Layout::kChunk - 1) / Layout::kChunk;
  const auto stageOf = [](int chunk) { return shared + chunk % kMaxStages * Layout::kStageSize; };
  const auto fetch = [&](int chunk) {
    if (chunk < chunks) {
      Right::fetch(stageOf(chunk) + Left::kSize, product.b, first, chunk * Layout::kChunk);
      Left::fetch(stageOf(chunk), product.a, top, chunk * Layout::kChunk);
    }
    asm volatile("cp.async.commit_group;");
  };
  admitNextKernel();
  product.prefetch.start();
  awaitEarlierKernels();
#pragma unroll 1
  for (int chunk = 0; chunk < kMaxStages; ++chunk) fetch(chunk);

  const int column = threadIdx.x % Side;
  const auto rowOf = [](int i) { return i * (kBlock / Side) + static_cast<int>(threadIdx.x) / Side; };
  const auto isInside = [&](int i) { return first + column < product.n && top + rowOf(i) < product.m; };
  const auto placeOf = [&](int i) { return (blockIdx.z * product.m + top + rowOf(i)) * product.n + first + column; };
  const auto bitsAt = [](const void* terms, bool isThere, int at) -> std::uint16_t {
    return terms != nullptr && isThere ? static_cast<const std::uint16_t*>(terms)[at] : 0;
  };
  const std::uint16_t bias = bitsAt(product.bias, isInside(0), first + column);
  std::uint16_t residuals[kResults];
#pragma unroll
  for (int i = 0; i < kResults; ++i) residuals[i] = bitsAt(product.residual, isInside(i), placeOf(i));

  wmma::fragment<wmma::accumulator, kFragment, kFragment, kFragment, float> sums[kAcross * kAcross];
  for (auto& sum : sums) wmma::fill_fragment(sum, 0);
  for (int chunk = 0; chunk < chunks; ++chunk) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kMaxStages - 1) : "memory");
    __syncthreads();
    const auto* const stage = reinterpret_cast<const Half*>(stageOf(chunk));
    for (int k = warp * kFragment; k < min(Layout::kChunk, product.k - chunk * Layout::kChunk);
         k += kWarps * kFragment) {
      wmma::fragment<wmma::matrix_a, kFragment, kFragment, kFragment, Half, wmma::row_major> rows[kAcross];
      wmma::fragment<wmma::matrix_b, kFragment, kFragment, kFragment, Half,
                     std::conditional_t<IsBRowMajor, wmma::row_major, wmma::col_major>>
          columns[kAcross];
#pragma unroll
      for (int i = 0; i < kAcross; ++i) {
        wmma::load_matrix_sync(rows[i], stage + Left::at(i * kFragment, k), Left::kStride);
        wmma::load_matrix_sync(columns[i], stage + Left::kSize + Right::at(i * kFragment, k), Right::kStride);
      }
#pragma unroll
      for (int i = 0; i < kAcross * kAcross; ++i)
        wmma::mma_sync(sums[i], rows[i / kAcross], columns[i % kAcross], sums[i]);
    }
    __syncthreads();
    fetch(chunk + kMaxStages);
  }

  // The warps' sums add up in a fixed order.
  auto* const partials = reinterpret_cast<float*>(shared);
#pragma unroll
  for (int i = 0; i < kAcross * kAcross; ++i) {
    float* const to = partials + (warp * Side + i / kAcross * kFragment) * Layout::kSumStride + i % kAcross * kFragment;
    wmma::store_matrix_sync(to, sums[i], Layout::kSumStride, wmma::mem_row_major);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kResults; ++i) {
    float sum = 0;
#pragma unroll
    for (int other = 0; other < kWarps; ++other)
      sum += partials[(other * Side + rowOf(i)) * Layout::kSumStride + column];
    sum = sum + cast<float>(T{bias}) + cast<float>(T{residuals[i]});
    if (product.activation != Activation::None) sum = activated(sum, product.activation);
    if (isInside(i)) static_cast<T*>(product.out)[placeOf(i)] = cast<T>(sum);
  }
#endif
}

Lines linesOf(const Tensor& x) {
  const int inner = kernels::isRowMajor(x) ? 2 : 1;
  const std::int64_t stride = kernels::leadingStride(x);
  const std::int64_t starts = reinterpret_cast<std::int64_t>(backend::data(x)) / 2 | x.strides()[0] | stride;
  return {backend::data<std::uint16_t>(x), x.strides()[0],       stride, static_cast<int>(x.size(3 - inner)),
          static_cast<int>(x.size(inner)), starts % kHalves == 0};
}

/// The four kernels of a dtype, which are all loaded together, so that no later shape has to wait for one.
template <class T>
class SquareKernels {
 public:
  SquareKernels() : all_{entry<16, false>(), entry<16, true>(), entry<32, false>(), entry<32, true>()} {}

  void launch(CudaQueue& queue, int side, bool isBRowMajor, std::int64_t batch, const SmallProduct& product) const {
    const Entry& chosen = all_[(side == 32 ? 2 : 0) + (isBRowMajor ? 1 : 0)];
    launchEarly(queue, chosen.kernel, dim3(ceilDiv(product.n, side), ceilDiv(product.m, side), batch), kBlock,
                chosen.sharedBytes(product.k), product);
  }

 private:
  struct Entry {
    void (*kernel)(SmallProduct);
    int (*sharedBytes)(std::int64_t depth);
  };

  template <int Side, bool IsBRowMajor>
  static Entry entry() {
    const Entry made{multiplySquares<T, Side, IsBRowMajor>, Square<Side, IsBRowMajor>::sharedBytes};
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, made.kernel));
    return made;
  }

  std::array<Entry, 4> all_;
};

template <class T>
bool multiplyAs(Context& context, int side, Tensor& out, const Tensor& a, const Tensor& b,
                const kernels::Epilogue& epilogue) {
  if (queueOf(context).local<DeviceLimits>().architecture < 80) return false;
  const auto& squares = queueOf(context).local<SquareKernels<T>>();
  squares.launch(queueOf(context), side, kernels::isRowMajor(b), out.size(0),
                 {linesOf(a), linesOf(b), backend::data(out), kernels::dataOrNull(epilogue.bias),
                  kernels::dataOrNull(epilogue.residual), epilogue.activation, static_cast<int>(out.size(1)),
                  static_cast<int>(out.size(2)), static_cast<int>(a.size(2)), Prefetch(b)});
  return true;
}

}  // namespace

bool multiplySmall(Context& context, Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  // Past this depth, or this many chunks of 32 by 32 for each multiprocessor, cuBLASLt's larger tiles win.
  constexpr std::int64_t kMaxDepth = 2048;
  constexpr std::int64_t kMaxChunks = 5;
  const std::int64_t multiprocessors = queueOf(context).multiprocessors();
  const std::int64_t squares = out.size(0) * ceilDiv(out.size(1), 32) * ceilDiv(out.size(2), 32);
  const bool isSmall =
      a.size(2) <= kMaxDepth && squares * ceilDiv(a.size(2), kChunkElements / 32) <= kMaxChunks * multiprocessors;
  if (!isSmall || !isFloat(out.dtype()) || itemSize(out.dtype()) != 2 || !kernels::isRowMajor(a)) return false;
  const int side = 2 * squares <= multiprocessors || out.size(1) <= 16 ? 16 : 32;
  return (out.dtype() == DType::Float16 ? multiplyAs<Float16> : multiplyAs<BFloat16>)(context, side, out, a, b,
                                                                                      epilogue);
}

}  // namespace tenon::cuda
