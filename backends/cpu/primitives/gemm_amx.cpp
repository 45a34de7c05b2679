// An AMX register holds 16 rows of 64 bytes. A step multiplies two of the left operand, each 16 rows by 32 of the
// depth, and two of the right, each 16 pairs of the depth by 16 columns, into four of float32 sums.

#include "primitives/gemm_amx.hpp"
#include "primitives/thread_buffers.hpp"

#ifdef __x86_64__

#include <immintrin.h>

#include <cmath>

#include <tenon/backend/run_scope.hpp>

#include "primitives/amx.hpp"
#include "primitives/gemm_blocks.hpp"

#define TENON_AMX __attribute__((target("amx-tile,amx-bf16,avx512f,avx512bw,avx512vl,avx512bf16")))

namespace tenon::cpu {
namespace {

using backend::ceilDiv;

constexpr std::int64_t kSide = 32;  // Of a step, each way.
constexpr std::int64_t kStepSize = kSide * kSide;
constexpr std::int64_t kAmxRows = 256;
constexpr std::int64_t kAmxColumns = 512;
constexpr std::int64_t kAmxDepth = 768;
constexpr std::int64_t kAmxPanel = 64;
constexpr std::int64_t kAmxSumStride = kAmxColumns + 16;  // So that a register's rows are in different cache sets.

/// The operands lie step by step, so that each register is one kilobyte of memory.
struct AmxBuffers {
  alignas(64) std::array<std::uint16_t, kAmxRows * kAmxDepth> a;
  alignas(64) std::array<std::uint16_t, kAmxDepth * kAmxPanel> b;
  alignas(64) std::array<float, kAmxRows * kAmxSumStride> sums;
  alignas(64) std::array<float, kSide * kAmxPanel> staging;
};

constexpr std::uint32_t firstBits(std::int64_t count) { return count >= 32 ? ~0U : count > 0 ? (1U << count) - 1 : 0; }

/// Which columns there are, in each step across a panel.
using PanelMasks = std::array<std::uint32_t, kAmxPanel / kSide>;
constexpr PanelMasks masksOf(std::int64_t columns) { return {firstBits(columns), firstBits(columns - kSide)}; }

TENON_AMX __m512i rounded(__m512 low, __m512 high) { return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(high, low)); }

TENON_AMX __m512i loadRounded(const float* from, std::uint32_t mask) {
  return rounded(_mm512_maskz_loadu_ps(mask, from), _mm512_maskz_loadu_ps(mask >> 16, from + 16));
}
TENON_AMX __m512i loadRounded(const std::uint16_t* from, std::uint32_t mask) {
  return _mm512_maskz_loadu_epi16(mask, from);
}

/// Into the second-level cache, from so many bytes further on.
void prefetchAhead(const void* data, std::ptrdiff_t bytes) {
  if (bytes != 0) __builtin_prefetch(static_cast<const std::byte*>(data) + bytes, 0, 2);
}

/// Puts rows into the steps at `to`, which are `rowPitch` apart down, from place `first` of their depth on.
TENON_AMX void packRows(std::uint16_t* to, std::int64_t rowPitch, std::int64_t first, const RowRuns& runs,
                        std::int64_t height) {
  for (std::int64_t run = 0; run < runs.count; first += runs.lengths[run++]) {
    const std::int64_t length = runs.lengths[run];
    for (std::int64_t row = 0; row < height; ++row) {
      const float* const from = runs.starts[run * height + row];
      std::uint16_t* const line = to + row / kSide * rowPitch + row % kSide * kSide;
      std::int64_t done = 0;
      for (; first % kSide == 0 && done + kSide <= length; done += kSide)
        _mm512_store_si512(line + (first + done) * kSide,
                           rounded(_mm512_loadu_ps(from + done), _mm512_loadu_ps(from + done + 16)));
      for (std::int64_t count = 0; done < length; done += count) {
        const auto k = static_cast<std::uint64_t>(first + done);
        count = std::min<std::int64_t>(kSide - k % kSide, length - done);
        const std::uint32_t mask = firstBits(count);
        _mm512_mask_storeu_epi16(line + k / kSide * kStepSize + k % kSide, mask, loadRounded(from + done, mask));
      }
    }
  }
}

/// The same for one step down of rows that are bfloat16 already.
TENON_AMX void copyRows(std::uint16_t* to, const Plane& from, Tile tile, std::ptrdiff_t ahead) {
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    const auto* const values = reinterpret_cast<const std::uint16_t*>(from.data) + row * from.rowStride;
    for (std::int64_t k = 0; k < tile.columns; k += kSide) {
      prefetchAhead(values + k, ahead);
      _mm512_store_si512(to + (k + row) * kSide, _mm512_maskz_loadu_epi16(firstBits(tile.columns - k), values + k));
    }
  }
}

/// Pairs neighbouring rows, for one step of the depth. Each 32 columns go `columnPitch` further on.
template <class T>
TENON_AMX void packPairs(std::uint16_t* to, std::int64_t columnPitch, const T* from, std::int64_t stride, Tile tile,
                         std::ptrdiff_t ahead) {
  // The unpacking instructions work within 128-bit lanes, so each lane first gets four columns of either half.
  const __m512i order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
  const PanelMasks masks = masksOf(tile.columns);
  for (std::int64_t k = 0; k < kSide; k += 2, from += 2 * stride, to += kSide) {
    for (std::int64_t j = 0; j < std::ssize(masks) && masks[j] != 0; ++j) {
      const T* const first = from + j * kSide;
      prefetchAhead(first, ahead);
      prefetchAhead(first + stride, ahead);
      const __m512i even = _mm512_permutexvar_epi64(order, loadRounded(first, k < tile.rows ? masks[j] : 0));
      const __m512i odd =
          _mm512_permutexvar_epi64(order, loadRounded(first + stride, k + 1 < tile.rows ? masks[j] : 0));
      _mm512_store_si512(to + j * columnPitch, _mm512_unpacklo_epi16(even, odd));
      _mm512_store_si512(to + j * columnPitch + kStepSize / 2, _mm512_unpackhi_epi16(even, odd));
    }
  }
}

/// Memory that is wanted next, which is fetched a little at each step.
struct Upcoming {
  const std::byte* at = nullptr;
  std::int64_t lines = 0;
  std::int64_t linesAStep = 0;
};

/// 32 by 32 sums.
TENON_AMX void multiplySteps(float* sums, bool accumulates, const std::uint16_t* a, const std::uint16_t* b,
                             std::int64_t steps, Upcoming& upcoming) {
  constexpr std::int64_t kStride = kAmxSumStride * sizeof(float);
  float* const lower = sums + 16 * kAmxSumStride;
  asm volatile("" ::: "memory");  // GCC does not know that these instructions touch it.
  if (accumulates) {
    _tile_loadd(0, sums, kStride);
    _tile_loadd(1, sums + 16, kStride);
    _tile_loadd(2, lower, kStride);
    _tile_loadd(3, lower + 16, kStride);
  } else {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
  }
  for (; steps > 0; --steps, a += kStepSize, b += kStepSize) {
    _tile_loadd(4, a, 64);
    _tile_loadd(6, b, 64);
    _tile_dpbf16ps(0, 4, 6);
    _tile_loadd(7, b + kStepSize / 2, 64);
    _tile_dpbf16ps(1, 4, 7);
    _tile_loadd(5, a + kStepSize / 2, 64);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
    for (std::int64_t i = 0; i < upcoming.linesAStep && upcoming.lines > 0; ++i, --upcoming.lines, upcoming.at += 64)
      __builtin_prefetch(upcoming.at, 0, 2);
  }
  _tile_stored(0, sums, kStride);
  _tile_stored(1, sums + 16, kStride);
  _tile_stored(2, lower, kStride);
  _tile_stored(3, lower + 16, kStride);
  asm volatile("" ::: "memory");
}

TENON_AMX __m512 loadWidened(const float* from, __mmask16 mask) { return _mm512_maskz_loadu_ps(mask, from); }
TENON_AMX __m512 loadWidened(const std::uint16_t* from, __mmask16 mask) {
  return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, from)), 16));
}

TENON_AMX void storeRounded(float* to, std::uint32_t mask, __m512 low, __m512 high) {
  _mm512_mask_storeu_ps(to, mask, low);
  _mm512_mask_storeu_ps(to + 16, mask >> 16, high);
}
TENON_AMX void storeRounded(std::uint16_t* to, std::uint32_t mask, __m512 low, __m512 high) {
  _mm512_mask_storeu_epi16(to, mask, rounded(low, high));
}

/// The rows of a result, with the terms of its epilogue, each of which may be null. `T` is float, or bfloat16's bits.
template <class T>
struct ResultRows {
  T* out;
  const T* bias;
  const T* residual;
  std::int64_t stride;
  Clamp clamp;
  std::ptrdiff_t ahead;
};

/// It takes `to` by value, or each store could change that.
template <class T>
TENON_AMX void writeResults(const ResultRows<T> to, const float* sums, Tile tile) {
  const __m512 low = _mm512_set1_ps(to.clamp == Clamp::None ? -INFINITY : 0);
  const __m512 high = _mm512_set1_ps(to.clamp == Clamp::Relu6 ? 6 : INFINITY);
  const PanelMasks masks = masksOf(tile.columns);
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    for (std::int64_t j = 0; j < std::ssize(masks) && masks[j] != 0; ++j) {
      const auto finish = [&](std::int64_t column, __mmask16 mask) TENON_AMX {
        __m512 sum = _mm512_load_ps(sums + row * kAmxSumStride + column);
        if (to.bias != nullptr) sum += loadWidened(to.bias + column, mask);
        if (to.residual != nullptr) sum += loadWidened(to.residual + row * to.stride + column, mask);
        return _mm512_min_ps(high, _mm512_max_ps(low, sum));  // With a NaN, these give their second operand.
      };
      T* const out = to.out + row * to.stride + j * kSide;
      prefetchAhead(out, to.ahead);
      storeRounded(out, masks[j], finish(j * kSide, masks[j]), finish(j * kSide + 16, masks[j] >> 16));
    }
  }
}

/// How many bytes on the next item's matrices are, or zeros if they are not to be prefetched.
struct NextItem {
  std::ptrdiff_t a = 0;
  std::ptrdiff_t b = 0;
  std::ptrdiff_t out = 0;
};

/// A batch of small products is bound by memory, and is over before the hardware's prefetcher has found its stride.
NextItem nextItemOf(const Gemm& gemm, const GemmOperands& operands) {
  const Shape& shape = gemm.out.shape();
  if (shape[0] * shape[1] == 1 || std::max({shape[2], shape[3], gemm.end - gemm.first}) > 256) return {};
  return {gemm.a.asMatrix(1).data - gemm.a.asMatrix(0).data, operands.b(1, 0, 0).data - operands.b(0, 0, 0).data,
          operands.outOffset({1, 0, 0, 0, 0}) * itemSize(gemm.out.dtype())};
}

class AmxGemm {
 public:
  explicit AmxGemm(const Gemm& gemm)
      : gemm_(gemm),
        operands_(gemm),
        activation_(gemm.epilogue.activation),
        isFloat32_(gemm.out.dtype() == DType::Float32),
        writesRows_(gemm.out.strides()[3] == 1 && (isFloat32_ || activation_.rest == nullptr)),
        nextItem_(nextItemOf(gemm, operands_)) {}

  void run() const {
    forEachBlock(gemm_, {kSide, kAmxPanel, kAmxRows, kAmxColumns, 1 << 21},
                 [this](const GemmBlock& block) { multiplyBlock(block); });
  }

 private:
  void multiplyBlock(const GemmBlock& block) const {
    auto& buffers = threadsOwn<AmxBuffers>();
    const TileScope tiles;
    const std::int64_t whole = gemm_.end - gemm_.first;
    const std::int64_t most = ceilDiv(ceilDiv(whole, ceilDiv(whole, kAmxDepth)), kSide) * kSide;
    const std::int64_t down = ceilDiv(block.height, kSide);
    for (std::int64_t k = gemm_.first; k < gemm_.end; k += most) {
      const std::int64_t depth = std::min(most, gemm_.end - k);
      const std::int64_t steps = ceilDiv(depth, kSide);
      const std::int64_t pitch = steps * kStepSize;
      readRows(buffers.a.data(), block, k, depth);
      for (std::int64_t left = block.left; left < block.right; left += kAmxPanel) {
        const std::int64_t columns = std::min(kAmxPanel, block.right - left);
        readPanel(buffers, operands_.b(block.item, k, left), {depth, columns});
        Upcoming upcoming = nextPanel(block, k, left, depth);
        // If the depth is one stretch, each panel's sums are written out at once, and the next has the same place.
        const bool isWhole = writesRows_ && depth == whole;
        float* const sums = &buffers.sums[isWhole ? 0 : left - block.left];
        for (std::int64_t i = 0; i < down; ++i) {
          float* const rows = sums + (isWhole ? 0 : i * kSide * kAmxSumStride);
          for (std::int64_t j = 0; j * kSide < columns; ++j)
            multiplySteps(rows + j * kSide, k > gemm_.first, &buffers.a[i * pitch], &buffers.b[j * pitch], steps,
                          upcoming);
          if (!writesRows_ || k + depth < gemm_.end) continue;
          const GemmBlock part{block.item, block.top + i * kSide, std::min(kSide, block.height - i * kSide), left,
                               left + columns};
          isFloat32_ ? writeRows<float>(rows, part) : writeRows<std::uint16_t>(rows, part);
        }
      }
    }
    const Tile size{block.height, block.right - block.left};
    const std::int64_t offset = operands_.outOffset(block);
    if (!writesRows_) {
      operands_.writer.write(buffers.sums.data(), kAmxSumStride, size, offset, operands_.feature(block));
    } else if (isFloat32_) {
      activation_.applyRest(backend::data<float>(gemm_.out) + offset, gemm_.out.strides()[2], size);
    }
  }

  template <class T>
  void writeRows(const float* sums, const GemmBlock& part) const {
    const auto at = [](const Tensor& x, std::int64_t offset) {
      return reinterpret_cast<T*>(backend::data(x)) + offset;
    };
    const auto& [bias, activation, residual] = gemm_.epilogue;
    const std::int64_t offset = operands_.outOffset(part);
    writeResults<T>(
        {at(gemm_.out, offset), bias ? at(*bias, operands_.feature(part)) : nullptr,
         residual ? at(*residual, offset) : nullptr, gemm_.out.strides()[2], activation_.clamp, nextItem_.out},
        sums, {part.height, part.right - part.left});
  }

  /// Rows past the block's end may hold anything, but the depth is padded with zeros.
  void readRows(std::uint16_t* to, const GemmBlock& block, std::int64_t k, std::int64_t depth) const {
    auto& runs = threadsOwn<RowRuns>();
    const Plane matrix = gemm_.a.asMatrix(block.item);
    const std::int64_t pitch = ceilDiv(depth, kSide) * kStepSize;
    for (std::int64_t top = 0; top < block.height; top += kSide, to += pitch) {
      if (depth % kSide != 0) std::fill_n(to + pitch - kStepSize, kStepSize, 0);
      const std::int64_t height = std::min(kSide, block.height - top);
      if (matrix.data != nullptr && matrix.dtype == DType::BFloat16 && matrix.stride == 1) {
        copyRows(to, matrix.at((block.top + top) * matrix.rowStride + k), {height, depth}, nextItem_.a);
        continue;
      }
      for (std::int64_t done = 0; done < depth; done += kBlockDepth) {
        gemm_.a.read(block.item, block.top + top, height, k + done, std::min(kBlockDepth, depth - done), runs);
        packRows(to, pitch, done, runs, height);
      }
    }
  }

  void readPanel(AmxBuffers& buffers, const Plane& panel, Tile size) const {
    const std::ptrdiff_t ahead = panel.stride == 1 ? nextItem_.b : 0;
    const std::int64_t pitch = ceilDiv(size.rows, kSide) * kStepSize;
    for (std::int64_t k = 0; k < size.rows; k += kSide) {
      const Tile step{std::min(kSide, size.rows - k), size.columns};
      Plane from = panel.at(k * panel.rowStride);
      if (from.stride != 1) {
        const Plane staging{reinterpret_cast<std::byte*>(buffers.staging.data()), from.dtype, kAmxPanel};
        copyTile(staging, from, step);
        from = staging;
      }
      std::uint16_t* const to = &buffers.b[k * kSide];
      from.dtype == DType::Float32
          ? packPairs(to, pitch, reinterpret_cast<const float*>(from.data), from.rowStride, step, ahead)
          : packPairs(to, pitch, reinterpret_cast<const std::uint16_t*>(from.data), from.rowStride, step, ahead);
    }
  }

  [[nodiscard]] Upcoming nextPanel(const GemmBlock& block, std::int64_t k, std::int64_t left,
                                   std::int64_t depth) const {
    if (!operands_.isPacked() || left + kAmxPanel >= gemm_.out.shape()[3]) return {};
    const Plane next = operands_.b(block.item, k, left + kAmxPanel);
    const std::int64_t lines = depth * next.rowStride * itemSize(next.dtype) / 64;
    return {next.data, lines, ceilDiv(lines, 2 * ceilDiv(block.height, kSide) * ceilDiv(depth, kSide))};
  }

  const Gemm& gemm_;
  GemmOperands operands_;
  SplitActivation activation_;
  bool isFloat32_;
  bool writesRows_;  // Whether the sums go straight to the result.
  NextItem nextItem_;
};

}  // namespace

bool mayUseAmx(DType dtype) {
  const bool mayRound = dtype == DType::Float32 && backend::runSettings().math == backend::MathMode::BFloat16;
  return (dtype == DType::BFloat16 || mayRound) && !isExact() && hasAmx();
}

bool multiplyOnAmx(const Gemm& gemm) {
  const Shape& shape = gemm.out.shape();
  if (shape[2] < 8 || shape[3] < 16 || gemm.end - gemm.first < 16 || !mayUseAmx(gemm.out.dtype())) return false;
  AmxGemm(gemm).run();
  return true;
}

}  // namespace tenon::cpu

#undef TENON_AMX

#else

bool tenon::cpu::mayUseAmx(DType /*dtype*/) { return false; }
bool tenon::cpu::multiplyOnAmx(const Gemm& /*gemm*/) { return false; }

#endif
