#pragma once

#include <tenon/kernels/quantized.hpp>

#include "primitives/held_packet.cuh"
#include "primitives/tensor_cores.cuh"

// A warp's product of a few rows with one block of a QuantizedMatrix. Thread `4 * g + t` has the outputs from `4 * g`
// and the eight inputs from `8 * t`. Codes go in as the whole numbers that they are, less the middle one, and scales
// apply to the sums in float32, so no weight is rounded.
namespace tenon::cuda {

inline constexpr int kPanelOutputs = kernels::kPanelOutputs;
inline constexpr int kBlockInputs = kernels::kBlockInputs;

/// One thread's part of a block.
template <int Bits>
struct HeldCodes {
  /// The weights pass through once, and should not push the rows out of L1.
  __device__ void fetch(const std::uint32_t* block) {
    const int t = threadIdx.x % 4;
    const auto load = [&](std::uint32_t (&to)[4], int word) {
      asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                   : "l"(block + word * kPanelOutputs + (threadIdx.x & 28)));
    };
    load(words[0], Bits == 8 ? 2 * t : t);
    if constexpr (Bits > 4) load(words[1], Bits == 8 ? 2 * t + 1 : Bits == 6 ? 4 + t / 2 : 4);
  }

  /// `kernels::quadOf`, for the first or the second of this thread's.
  __device__ std::uint32_t quad(int output, int which) const {
    if constexpr (Bits == 8) {
      return words[which][output];
    } else {
      const std::uint32_t low = words[0][output] >> 4 * which & 0x0F0F0F0F;
      if constexpr (Bits == 4) return low;
      const int from = Bits == 5 ? threadIdx.x % 4 * 2 + which : threadIdx.x % 2 * 4 + 2 * which;
      const std::uint32_t high = words[Bits > 4][output];
      return low | (__funnelshift_r(high, high, from - 4) & (Bits == 5 ? 0x10101010 : 0x30303030));
    }
  }

  std::uint32_t words[Bits == 4 ? 1 : 2][4];
};

/// A block's groups in shared memory, as [1 or 2, 32]. A value is `scale * (code - middle) + offset`.
struct BlockTerms {
  const float* scales;
  const float* offsets;  ///< Null if there are none.
  bool isSplit;          ///< Whether there are two groups, of 16 inputs.

  __device__ static Packet<float> load(const float* terms, int group) {
    return Packet<float>::load(terms + group * kPanelOutputs + (threadIdx.x & 28));
  }
};

/// By fused multiply-adds, for any dtype on any GPU.
template <class T, int Bits>
class ScalarSums {
 public:
  static constexpr int kRows = 4;

  /// It reads the rows as it comes to them.
  struct Inputs {
    const T* first;
    int stride;
    int rows;
  };

  __device__ static Inputs read(const T* x, int stride, int rows, bool isThere) {
    return {x, stride, isThere ? rows : 0};
  }

  __device__ void add(const HeldCodes<Bits>& codes, const Inputs& x, const BlockTerms& terms) {
    const int group = terms.isSplit ? threadIdx.x % 4 / 2 : 0;
    const Packet<float> scales = BlockTerms::load(terms.scales, group);
    const Packet<float> offsets = terms.offsets != nullptr ? BlockTerms::load(terms.offsets, group) : Packet<float>{};
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      float weights[4][4];
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const float biased = __uint_as_float(__byte_perm(codes.quad(i / 4, which), 0x4B000000, 0x7440 + i % 4));
        weights[i / 4][i % 4] = (biased - (0x1p23F + (1 << (Bits - 1)))) * scales[i / 4] + offsets[i / 4];
      }
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        if (row >= x.rows) break;
        const auto values = HeldPacket<T, 4>::load(x.first + row * x.stride + 4 * which);
#pragma unroll
        for (int i = 0; i < 16; ++i) sums_[row][i % 4] += weights[i % 4][i / 4] * values[i / 4];
      }
    }
  }

  /// As [rows, 32].
  __device__ void store(float* to) const {
#pragma unroll
    for (int i = 0; i < kRows * 4; ++i) {
      float sum = sums_[i / 4][i % 4];
      sum += __shfl_xor_sync(~0U, sum, 1);
      sum += __shfl_xor_sync(~0U, sum, 2);
      if (threadIdx.x % 4 == i % 4) to[i / 4 * kPanelOutputs + threadIdx.x % 32] = sum;
    }
  }

 private:
  float sums_[kRows][4]{};
};

/// By tensor cores, for 16-bit floats since Ampere. The weights are the left operand, as two tiles of 16 outputs, and
/// each 8 rows are a right one. Both take the inputs in the threads' order, and a quad's even ones first, which leaves
/// a sum as it is.
template <class T, int Bits, int Tiles>
class TensorCoreSums {
 public:
  static constexpr int kRows = 8 * Tiles;

  struct Inputs {
    Packet<std::uint32_t> pairs[Tiles];
  };

  __device__ static Inputs read(const T* x, int stride, int rows, bool isThere) {
    Inputs inputs{};
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      const int row = 8 * tile + threadIdx.x % 32 / 4;
      if (isThere && row < rows) inputs.pairs[tile] = Packet<std::uint32_t>::load(x + row * stride);
    }
    return inputs;
  }

  __device__ void add(const HeldCodes<Bits>& codes, const Inputs& given, const BlockTerms& terms) {
    std::uint32_t weights[2][2][4];  // By the tile, and by the quad.
#pragma unroll
    for (int i = 0; i < 16; ++i)
      weights[i / 8][i / 4 % 2][i % 4] = pairOf(codes, i / 8 * 2 + i % 2, i / 4 % 2, i / 2 % 2);
    Inputs x;
#pragma unroll
    for (int i = 0; i < 4 * Tiles; ++i) {
      const Packet<std::uint32_t>& pairs = given.pairs[i / 4];
      x.pairs[i / 4][i % 4] = __byte_perm(pairs[i & 2], pairs[(i & 2) + 1], i % 2 == 0 ? 0x5410 : 0x7632);
    }
    if (!terms.isSplit) return addGroup(weights, x, terms, 0);
#pragma unroll 1
    for (int group = 0; group < 2; ++group)
      addGroup(weights, threadIdx.x % 4 / 2 == group ? x : Inputs{}, terms, group);
  }

  __device__ void store(float* to) const {
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      const auto& sums = sums_[i / 2];
      const Packet<float> row{sums[0][i % 2], sums[0][2 + i % 2], sums[1][i % 2], sums[1][2 + i % 2]};
      *reinterpret_cast<Packet<float>*>(to + (i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2) * kPanelOutputs +
                                        (threadIdx.x & 28)) = row;
    }
  }

 private:
  static constexpr bool kIsHalf = std::is_same_v<T, Float16>;

  /// The even or the odd codes of a quad. A code in the low bits of 1024, or of bfloat16's 128, adds itself to that.
  /// So does one in the next four bits of 64, which spares float16 a shift.
  __device__ static std::uint32_t pairOf(const HeldCodes<Bits>& codes, int output, int quad, int parity) {
    const int place = kIsHalf && Bits == 4 ? 4 * quad : 0;
    const std::uint32_t base = !kIsHalf ? 0x43004300 : place == 0 ? 0x64006400 : 0x54005400;
    const std::uint32_t word = Bits == 4 ? codes.words[0][output] >> (4 * quad - place) : codes.quad(output, quad);
    std::uint32_t pair;  // (a & b) | c, of which the compiler would make two instructions.
    asm("lop3.b32 %0, %1, %2, %3, 0xEA;"
        : "=r"(pair)
        : "r"(word >> 8 * parity), "r"(((1U << Bits) - 1) * 0x00010001 << place), "r"(base));
    std::uint32_t middle = base + (0x00010001 << (Bits - 1 + place));
    if constexpr (!kIsHalf && Bits == 8) middle ^= pair & 0x00800080, pair &= ~0x00800080;  // It has only 7 such bits.
#if __CUDA_ARCH__ >= 800
    if constexpr (kIsHalf) {
      asm("sub.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(middle));
    } else {
      asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(pair) : "r"(middle), "r"(0xBF80BF80));
    }
#endif
    return pair;
  }

  __device__ static void multiply(float (&sums)[4], const std::uint32_t (&a)[2][4], const Packet<std::uint32_t>& b) {
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (int i = 0; i < 2; ++i) multiplyFragment<T>(sums, a[i], b[2 * i], b[2 * i + 1]);
#endif
  }

  __device__ void addGroup(const std::uint32_t (&weights)[2][2][4], const Inputs& x, const BlockTerms& terms,
                           int group) {
    const Packet<float> scales = BlockTerms::load(terms.scales, group);
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i) {
      float dots[4]{};
      multiply(dots, weights[i % 2], x.pairs[i / 2]);
#pragma unroll
      for (int k = 0; k < 4; ++k) sums_[i / 2][i % 2][k] += dots[k] * scales[i % 2 * 2 + k / 2];
    }
    if (terms.offsets == nullptr) return;
    constexpr std::uint32_t kOne = kIsHalf ? 0x3C003C00 : 0x3F803F80;
    const Packet<float> offsets = BlockTerms::load(terms.offsets, group);
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      float totals[4]{};
      multiply(totals, {{kOne, kOne, kOne, kOne}, {kOne, kOne, kOne, kOne}}, x.pairs[tile]);
#pragma unroll
      for (int k = 0; k < 8; ++k) sums_[tile][k / 4][k % 4] += totals[k % 2] * offsets[k / 2];
    }
  }

  float sums_[Tiles][2][4]{};
};

}  // namespace tenon::cuda
