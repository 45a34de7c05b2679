#include "primitives/integer_tile.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "backend.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/integer_tile.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/dot-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kLanes = kLanesOf<std::int32_t>;
constexpr auto kHalves = kTagOf<std::int16_t>;
constexpr int kVectors = HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int kRows = HWY_TARGET == HWY_AVX3 ? 8 : 6;

HWY_INLINE Words addPairs(Words sum, Words a, Words b) {
  return sum + hn::WidenMulPairwiseAdd(kWords, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b));
}

struct ByDot {
  static constexpr int kParts = 1;

  HWY_INLINE static Words part(Words weights, int /*index*/) { return weights; }
  HWY_INLINE static Words add(Words sum, Words a, Words b) { return addDot(sum, a, b); }
};

/// The even bytes and then the odd ones, in 16 bits each. `vpmaddubsw` would take half the work, but saturates.
struct ByPairs {
  static constexpr int kParts = 2;

  HWY_INLINE static Words part(Words weights, int index) {
    const auto halves = hn::BitCast(kHalves, weights);
    return hn::BitCast(kWords, hn::ShiftRight<8>(index == 0 ? hn::ShiftLeft<8>(halves) : halves));
  }
  HWY_INLINE static Words add(Words sum, Words a, Words b) { return addPairs(sum, a, b); }
};

template <class Way>
void prepare(std::uint8_t* row, std::int64_t paddedDepth, bool flips) {
  constexpr auto kPairs = kTagOf<std::uint16_t>;
  auto* const pairs = reinterpret_cast<std::uint16_t*>(row);
  for (std::int64_t i = 0; (flips || Way::kParts > 1) && i < paddedDepth / 2; i += kLanesOf<std::uint16_t>) {
    const auto codes = hn::Load(kPairs, pairs + i) ^ hn::Set(kPairs, flips ? 0x8080 : 0);
    hn::Store(Way::kParts > 1 ? codes & hn::Set(kPairs, 0xFF) : codes, kPairs, pairs + i);
    if (Way::kParts > 1) hn::Store(hn::ShiftRight<8>(codes), kPairs, pairs + paddedDepth / 2 + i);
  }
}

template <class Way, int Rows>
HWY_NOINLINE HWY_FLATTEN void multiplyTile(const IntegerTile& tile, std::int64_t top, std::int64_t left,
                                           const std::int8_t* prefetch, std::int64_t prefetchStep) {
  std::array<Words, Rows * kVectors> sums;
  unrolled<Rows * kVectors>([&](int i) HWY_ATTR { sums[i] = hn::Zero(kWords); });
  const std::int64_t stride = tile.aStride;
  const std::int64_t partStride = backend::ceilDiv(tile.depth, kIntegerStep) * kIntegerStep;
  const auto* b = reinterpret_cast<const std::int32_t*>(tile.panel) + left;
  const std::uint8_t* a = tile.a + top * stride;
  for (const std::uint8_t* const end = a + tile.depth; a < end; a += 4, b += kIntegerPanel, prefetch += prefetchStep) {
    __builtin_prefetch(prefetch, 0, 2);
    unrolled<Way::kParts>([&](int part) HWY_ATTR {
      std::array<Words, kVectors> weights;
      unrolled<kVectors>([&](int v) HWY_ATTR { weights[v] = Way::part(hn::LoadU(kWords, b + v * kLanes), part); });
      unrolled<Rows>([&](int r) HWY_ATTR {
        const Words codes = broadcastWord(a + r * stride + part * partStride);
        unrolled<kVectors>(
            [&](int v) HWY_ATTR { sums[r * kVectors + v] = Way::add(sums[r * kVectors + v], codes, weights[v]); });
      });
    });
  }
  std::int32_t* const to = tile.sums + top * kIntegerPanel + left;
  unrolled<Rows * kVectors>(
      [&](int i) HWY_ATTR { hn::Store(sums[i], kWords, to + i / kVectors * kIntegerPanel + i % kVectors * kLanes); });
}

/// The tiles share the fetching of the next panel between them.
template <class Way, int... I>
void multiplyDown(const IntegerTile& tile) {
  static constexpr std::array kByRows{multiplyTile<Way, I + 1>...};
  constexpr std::int64_t kWidth = kVectors * kLanes;
  const std::int64_t down = backend::ceilDiv(tile.rows, kRows);
  const std::int64_t step = backend::ceilDiv(4 * kIntegerPanel, down * (kIntegerPanel / kWidth));
  const std::int8_t* prefetch = tile.next;
  for (std::int64_t i = 0, top = 0; i < down; ++i) {
    const std::int64_t rows = (tile.rows - top) / (down - i);
    for (std::int64_t left = 0; left < kIntegerPanel; left += kWidth, prefetch += step * (tile.depth / 4))
      kByRows[rows - 1](tile, top, left, prefetch, step);
    top += rows;
  }
}

std::int32_t total(const std::uint8_t* codes, std::int64_t count, bool isSigned) {
  const std::uint8_t flip = isSigned ? 0x80 : 0;
  std::uint32_t sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += codes[i] ^ flip;
  return static_cast<std::int32_t>(sum - flip * count);
}

template <class T, int Vectors, class Lanes>
HWY_INLINE void sumTaps(const DepthwiseTile& tile, std::int64_t left, Lanes lanes) {
  const std::int64_t taps = tile.taps;
  const std::int64_t first = tile.first + left;
  const std::int32_t* const weights = tile.weights + left;
  const std::uint8_t* const* cell = tile.cells;
  for (std::int32_t *to = tile.sums + left, *const end = to + tile.rows * kIntegerPanel; to < end;
       to += kIntegerPanel) {
    std::array<Words, Vectors> sums;
    unrolled<Vectors>([&](int v) HWY_ATTR { sums[v] = hn::Zero(kWords); });
    HWY_UNROLL(3)
    for (std::int64_t tap = 0; tap < taps; ++tap, ++cell) {
      unrolled<Vectors>([&](int v) HWY_ATTR {
        const Words codes = lanes.template loadAs<std::int32_t>(reinterpret_cast<const T*>(*cell) + first + v * kLanes);
        sums[v] = addPairs(sums[v], codes, hn::LoadU(kWords, weights + tap * kIntegerPanel + v * kLanes));
      });
    }
    unrolled<Vectors>([&](int v) HWY_ATTR { hn::Store(sums[v], kWords, to + v * kLanes); });
  }
}

template <class T>
HWY_FLATTEN void depthwiseOf(const DepthwiseTile& tile) {
  if (tile.count == kIntegerPanel) return sumTaps<T, kIntegerPanel / kLanes>(tile, 0, AllLanes());
  forEachVector<std::int32_t>(0, tile.count,
                              [&](std::int64_t left, auto lanes) HWY_ATTR { sumTaps<T, 1>(tile, left, lanes); });
}

void depthwise(const DepthwiseTile& tile, bool isSigned) {
  (isSigned ? depthwiseOf<std::int8_t> : depthwiseOf<std::uint8_t>)(tile);
}

template <class Way, int... I>
void chooseWay(bool takesSigned, std::integer_sequence<int, I...> /*rows*/) {
  integerKernels() = {takesSigned, Way::kParts, prepare<Way>, multiplyDown<Way, I...>, total, depthwise};
}

[[maybe_unused]] void chooseIntegerKernels() {
  constexpr std::make_integer_sequence<int, kRows> kAllRows;
  if constexpr (kMayHaveDot) {
    if (hasDot()) return chooseWay<ByDot>(kDotIsSigned, kAllRows);
  }
  chooseWay<ByPairs>(false, kAllRows);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(chooseIntegerKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseIntegerKernels)(); });
}  // namespace tenon::cpu
#endif
