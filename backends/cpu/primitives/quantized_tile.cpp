#include "primitives/quantized_tile.hpp"

#include <algorithm>
#include <cmath>

#include "backend.hpp"
#include "primitives/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/quantized_tile.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/dot-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using kernels::GroupShift;
using kernels::kBlockInputs;
using kernels::kPanelOutputs;
using Floats = VectorOf<float>;

constexpr auto kFloats = kTagOf<float>;
constexpr std::int64_t kLanes = kLanesOf<float>;
constexpr int kAcross = kPanelOutputs / kLanes;

template <int Bits>
constexpr float kMiddle = 1 << (Bits - 1);

/// `kernels::quadOf` for a vector of outputs, with the two shifts of the higher bits in one.
template <int Bits>
HWY_INLINE Words loadQuad(const std::uint32_t* words, int quad) {
  const auto word = [&](int i) HWY_ATTR {
    return hn::LoadU(kWords, reinterpret_cast<const std::int32_t*>(words) + i * kPanelOutputs);
  };
  if constexpr (Bits == 8) return word(quad);
  const Words low = hn::ShiftRightSame(word(quad / 2), quad % 2 * 4) & hn::Set(kWords, 0x0F0F0F0F);
  if constexpr (Bits == 4) return low;
  const Words high = word(Bits == 5 ? 4 : 4 + quad / 4);
  const int from = Bits == 5 ? quad : quad % 4 * 2;
  return hn::OrAnd(low, from > 4 ? hn::ShiftRightSame(high, from - 4) : hn::ShiftLeftSame(high, 4 - from),
                   hn::Set(kWords, Bits == 5 ? 0x10101010 : 0x30303030));
}

template <class Stored>
HWY_FLATTEN void readAs(QuantizedStretch& stretch, const kernels::QuantizedView& matrix, std::int64_t panel,
                        std::int64_t firstBlock) {
  const kernels::QuantizedFormat format = matrix.format;
  const std::int64_t first = firstBlock * kBlockInputs;
  const auto* stored = static_cast<const Stored*>(matrix.scales) + matrix.scalesAt(panel, first);
  const std::int64_t pitch = format.terms() * kPanelOutputs;
  const std::int64_t groups = ((stretch.blocks * kBlockInputs - 1) >> format.groupLog2) + 1;
  const Floats inverse = hn::Set(kFloats, 1 / format.middle());
  for (std::int64_t group = 0; group < groups; ++group, stored += pitch) {
    prefetchAhead(stored, pitch * sizeof(Stored));
    const auto term = [&](std::int64_t at) HWY_ATTR {
      if constexpr (std::is_integral_v<Stored>) {
        const Float16* const factors = matrix.factors + matrix.factorsAt(panel, first + (group << format.groupLog2));
        return hn::ConvertTo(kFloats, AllLanes().loadAs<std::int32_t>(stored + at)) *
               AllLanes().loadAs<float>(reinterpret_cast<const hwy::float16_t*>(factors) + at);
      } else {
        return AllLanes().loadAs<float>(stored + at);
      }
    };
    unrolled<kAcross>([&](int v) HWY_ATTR {
      const Floats scale = term(v * kLanes);
      hn::Store(scale, kFloats, &stretch.scales[group * kPanelOutputs + v * kLanes]);
      if (format.shift == GroupShift::None) return;
      const Floats shift = term(kPanelOutputs + v * kLanes) * inverse;
      hn::Store(format.shift == GroupShift::Offset ? scale + shift : scale * (filled<Floats>(1) - shift), kFloats,
                &stretch.offsets[group * kPanelOutputs + v * kLanes]);
    });
  }
}

void read(QuantizedStretch& stretch, const kernels::QuantizedView& matrix, std::int64_t panel, std::int64_t firstBlock,
          std::int64_t blocks) {
  const DType dtype = matrix.format.scaleDType;
  stretch.codes = matrix.block(panel, firstBlock);
  stretch.blocks = blocks;
  stretch.groupLog2 = matrix.format.groupLog2;
  stretch.hasOffsets = matrix.format.terms() > 1;
  (dtype == DType::Float16 ? readAs<hwy::float16_t>
   : dtype == DType::Int8  ? readAs<std::int8_t>
                           : readAs<float>)(stretch, matrix, panel, firstBlock);
}

template <int Bits>
HWY_FLATTEN void round(RoundedBlock* to, const float* from, std::int64_t blocks) {
  constexpr hn::Rebind<std::int8_t, decltype(kTagOf<float>)> kCodes;
  for (; blocks > 0; --blocks, ++to, from += kBlockInputs) {
    auto magnitudes = filled<Floats>(kernels::kMinBlockMagnitude);
    Floats zeros = hn::Zero(kFloats);  // Or NaN, if a value is not finite.
    unrolled<kAcross>([&](int v) HWY_ATTR {
      const Floats values = hn::LoadU(kFloats, from + v * kLanes);
      magnitudes = hn::Max(magnitudes, hn::Abs(values));
      zeros = hn::MulAdd(values, hn::Zero(kFloats), zeros);
    });
    const float magnitude = hn::ReduceMax(kFloats, magnitudes);
    std::array sums{hn::Zero(kWords), hn::Zero(kWords)};
    unrolled<kAcross>([&](int v) HWY_ATTR {
      const Words codes = hn::NearestInt(hn::LoadU(kFloats, from + v * kLanes) * hn::Set(kFloats, 127 / magnitude));
      hn::StoreU(hn::DemoteTo(kCodes, codes), kCodes, &to->codes[v * kLanes]);
      sums[2 * v / kAcross] += codes;
    });
    to->scale = hn::AllFalse(kFloats, hn::IsNaN(zeros)) ? magnitude / 127 : NAN;
    const float first = static_cast<float>(hn::ReduceSum(kWords, sums[0])) * kMiddle<Bits>;
    const float second = static_cast<float>(hn::ReduceSum(kWords, sums[1])) * kMiddle<Bits>;
    to->totals = {first * to->scale, second * to->scale, (first + second) * to->scale};
  }
}

/// The ways to add the products of a quad of codes and one of inputs. `finish` gives the sums of up to a block.
template <int Bits>
struct ByDot {
  /// Whether the middle code is taken from the codes already.
  static constexpr bool kCenters = kDotIsSigned && Bits == 8;

  HWY_INLINE static Words add(Words sum, Words codes, Words x) {
    return addDot(sum, kCenters ? codes ^ hn::Set(kWords, ~0x7F7F7F7F) : codes, x);
  }
  HWY_INLINE static Words finish(Words sum) { return sum; }
};

/// `vpmaddubsw` cannot saturate on codes of up to 6 bits, and a whole block of 4-bit ones fits its 16.
template <int Bits>
struct ByPairs {
  static constexpr bool kCenters = false;
  static constexpr auto kHalves = kTagOf<std::int16_t>;

  HWY_INLINE static Words add(Words sum, Words codes, Words x) {
    const auto a = hn::BitCast(kTagOf<std::uint8_t>, codes);
    const auto b = hn::BitCast(kTagOf<std::int8_t>, x);
    if constexpr (Bits == 8) return hn::SumOfMulQuadAccumulate(kWords, a, b, sum);
    const auto pairs = hn::SatWidenMulPairwiseAdd(kHalves, a, b);
    return Bits == 4 ? hn::BitCast(kWords, hn::BitCast(kHalves, sum) + pairs) : sum + hn::SumsOf2(pairs);
  }
  HWY_INLINE static Words finish(Words sum) { return Bits == 4 ? hn::SumsOf2(hn::BitCast(kHalves, sum)) : sum; }
};

template <int Bits, class Way, int Rows>
HWY_NOINLINE HWY_FLATTEN void multiplyRoundedRows(const QuantizedStretch& stretch,
                                                  const QuantizedTile<RoundedBlock>& tile, std::int64_t top) {
  constexpr int kVectors = Rows == 1 ? std::min(kAcross, 4) : 2;
  const std::int64_t xStride = tile.xStride;
  const bool isSplit = stretch.groupLog2 == 4;
  for (std::int64_t left = 0; left < kPanelOutputs; left += kVectors * kLanes) {
    const auto forEachSum = [&](const auto& f) HWY_ATTR {
      unrolled<Rows * kVectors>([&](int i) HWY_ATTR { f(i, i / kVectors, i % kVectors); });
    };
    const auto placeOf = [&](int r, int v) { return tile.sums + (top + r) * tile.sumStride + left + v * kLanes; };
    std::array<Floats, Rows * kVectors> sums;
    forEachSum([&](int i, int r, int v) HWY_ATTR { sums[i] = hn::LoadU(kFloats, placeOf(r, v)); });
    const std::uint32_t* words = stretch.codes + left;
    const RoundedBlock* x = tile.x + top * xStride;
    for (std::int64_t k = 0; k < stretch.blocks * kBlockInputs; k += kBlockInputs, words += Bits * kPanelOutputs, ++x) {
      if (top == 0 && left == 0) prefetchAhead(words, Bits * kPanelOutputs * 4);
      std::array<Words, Rows * kVectors> dots;
      const auto clear = [&]() HWY_ATTR { forEachSum([&](int i, int, int) HWY_ATTR { dots[i] = hn::Zero(kWords); }); };
      const auto addHalf = [&](int half) HWY_ATTR {
        unrolled<4>([&](int q) HWY_ATTR {
          forEachSum([&](int i, int r, int v) HWY_ATTR {
            dots[i] = Way::add(dots[i], loadQuad<Bits>(words + v * kLanes, 4 * half + q),
                               broadcastWord(&x[r * xStride].codes[16 * half + 4 * q]));
          });
        });
      };
      const auto finish = [&](std::int64_t input, int part) HWY_ATTR {
        const std::int64_t at = (input >> stretch.groupLog2) * kPanelOutputs + left;
        const auto totalOf = [&](int r) HWY_ATTR { return hn::Set(kFloats, x[r * xStride].totals[part]); };
        forEachSum([&](int i, int r, int v) HWY_ATTR {
          const Floats dot =
              hn::MulSub(hn::ConvertTo(kFloats, Way::finish(dots[i])), hn::Set(kFloats, x[r * xStride].scale),
                         Way::kCenters ? hn::Zero(kFloats) : totalOf(r));
          sums[i] = hn::MulAdd(dot, hn::Load(kFloats, &stretch.scales[at + v * kLanes]), sums[i]);
        });
        if (!stretch.hasOffsets) return;
        forEachSum([&](int i, int r, int v) HWY_ATTR {
          sums[i] = hn::MulAdd(totalOf(r), hn::Load(kFloats, &stretch.offsets[at + v * kLanes]), sums[i]);
        });
      };
      clear();
      addHalf(0);
      if (isSplit) finish(k, 0), clear();
      addHalf(1);
      finish(k + 16, isSplit ? 1 : 2);
    }
    forEachSum([&](int i, int r, int v) HWY_ATTR { hn::StoreU(sums[i], kFloats, placeOf(r, v)); });
  }
}

template <int Bits, class Way>
void multiplyRounded(const QuantizedStretch& stretch, const QuantizedTile<RoundedBlock>& tile) {
  constexpr int kRows = 4;
  std::int64_t top = 0;
  for (; top + kRows <= tile.rows; top += kRows) multiplyRoundedRows<Bits, Way, kRows>(stretch, tile, top);
  for (; top < tile.rows; ++top) multiplyRoundedRows<Bits, Way, 1>(stretch, tile, top);
}

/// Calls `f(input, v, values)` for each of a block's inputs in turn, and each of so many vectors from `left` on.
template <int Bits, int Vectors, class F>
HWY_INLINE void forEachValue(const QuantizedStretch& stretch, std::int64_t block, std::int64_t left, const F& f) {
  const std::uint32_t* const words = stretch.codes + block * Bits * kPanelOutputs + left;
  if (left == 0) prefetchAhead(words, Bits * kPanelOutputs * 4);
  unrolled<2>([&](int half) HWY_ATTR {
    const std::int64_t at = ((block * kBlockInputs + 16 * half) >> stretch.groupLog2) * kPanelOutputs + left;
    std::array<Floats, Vectors> scales;
    std::array<Floats, Vectors> starts;
    unrolled<Vectors>([&](int v) HWY_ATTR {
      scales[v] = hn::Load(kFloats, &stretch.scales[at + v * kLanes]);
      const Floats offset =
          stretch.hasOffsets ? hn::Load(kFloats, &stretch.offsets[at + v * kLanes]) : hn::Zero(kFloats);
      starts[v] = (offset - scales[v]) * filled<Floats>(kMiddle<Bits>);
    });
    unrolled<16>([&](int i) HWY_ATTR {
      unrolled<Vectors>([&](int v) HWY_ATTR {
        const Words quad = loadQuad<Bits>(words + v * kLanes, 4 * half + i / 4);
        const Words codes = hn::ShiftRightSame(quad, i % 4 * 8) & hn::Set(kWords, 0xFF);
        f(16 * half + i, v, hn::MulAdd(hn::ConvertTo(kFloats, codes), scales[v], starts[v]));
      });
    });
  });
}

template <int Bits, int Rows>
HWY_NOINLINE HWY_FLATTEN void multiplyFloatRows(const QuantizedStretch& stretch, const QuantizedTile<float>& tile) {
  constexpr int kVectors = Rows == 1 || HWY_TARGET == HWY_AVX3 ? 2 : 1;
  for (std::int64_t left = 0; left < kPanelOutputs; left += kVectors * kLanes) {
    std::array<Floats, Rows * kVectors> sums;
    unrolled<Rows * kVectors>([&](int i) HWY_ATTR { sums[i] = hn::Zero(kFloats); });
    std::array<const float*, Rows> x;
    unrolled<Rows>([&](int r) { x[r] = tile.x + std::min<std::int64_t>(r, tile.rows - 1) * tile.xStride; });
    for (std::int64_t block = 0; block < stretch.blocks; ++block) {
      forEachValue<Bits, kVectors>(stretch, block, left, [&](int input, int v, Floats values) HWY_ATTR {
        unrolled<Rows>([&](int r) HWY_ATTR {
          sums[r * kVectors + v] =
              hn::MulAdd(values, hn::Set(kFloats, x[r][block * kBlockInputs + input]), sums[r * kVectors + v]);
        });
      });
    }
    unrolled<Rows * kVectors>([&](int i) HWY_ATTR {
      if (i / kVectors >= tile.rows) return;
      float* const to = tile.sums + i / kVectors * tile.sumStride + left + i % kVectors * kLanes;
      hn::StoreU(hn::LoadU(kFloats, to) + sums[i], kFloats, to);
    });
  }
}

template <int Bits>
void multiplyFloats(const QuantizedStretch& stretch, const QuantizedTile<float>& tile) {
  (tile.rows == 1 ? multiplyFloatRows<Bits, 1> : multiplyFloatRows<Bits, 4>)(stretch, tile);
}

template <int Bits>
HWY_FLATTEN void dequantize(const QuantizedStretch& stretch, float* values, std::int64_t stride) {
  for (std::int64_t block = 0; block < stretch.blocks; ++block, values += kBlockInputs * stride) {
    for (std::int64_t left = 0; left < kPanelOutputs; left += kLanes) {
      forEachValue<Bits, 1>(stretch, block, left, [&](int input, int /*v*/, Floats row) HWY_ATTR {
        hn::Store(row, kFloats, values + input * stride + left);
      });
    }
  }
}

template <int Bits>
void chooseFor() {
  QuantizedKernels& chosen = quantizedKernels()[Bits];
  chosen = {read, round<Bits>, multiplyRounded<Bits, ByPairs<Bits>>, multiplyFloats<Bits>, dequantize<Bits>};
  if constexpr (kMayHaveDot) {
    if (hasDot()) chosen.multiplyRounded = multiplyRounded<Bits, ByDot<Bits>>;
  }
}

[[maybe_unused]] void chooseQuantizedKernels() { chooseFor<4>(), chooseFor<5>(), chooseFor<6>(), chooseFor<8>(); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(chooseQuantizedKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseQuantizedKernels)(); });
}  // namespace tenon::cpu
#endif
