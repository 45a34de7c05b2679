#include "primitives/gemm_tile.hpp"

#include <cmath>
#include <utility>

#include "backend.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/gemm_tile.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/clamp-inl.hpp"
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr auto kTag = kTagOf<float>;
constexpr std::int64_t kLanes = kLanesOf<float>;

/// The sums take three quarters of the registers.
constexpr std::int64_t kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// For a processor that has no instruction for it.
[[maybe_unused]] HWY_NOINLINE VectorOf<float> fusedMulAdd(float a, VectorOf<float> b, VectorOf<float> c) {
  std::array<float, kLanes> factors;
  std::array<float, kLanes> sums;
  hn::StoreU(b, kTag, factors.data());
  hn::StoreU(c, kTag, sums.data());
  for (std::int64_t i = 0; i < kLanes; ++i) sums[i] = std::fma(a, factors[i], sums[i]);
  return hn::LoadU(kTag, sums.data());
}

/// Rows `top` and on. `IsWhole` says that the columns fill their last vector.
template <std::int64_t Rows, std::int64_t Vectors, bool IsWhole, class Weight = float>
HWY_NOINLINE HWY_FLATTEN void multiplyTile(const GemmTile& tile, std::int64_t top, const char* prefetch) {
  std::array<std::array<hn::Vec<decltype(kTag)>, Vectors>, Rows> sums;
  const auto forEachSum = [&](const auto& f) HWY_ATTR {
    HWY_UNROLL(6)
    for (std::int64_t r = 0; r < Rows; ++r) {
      HWY_UNROLL(4)
      for (std::int64_t v = 0; v < Vectors; ++v) f(sums[r][v], r, v);
    }
  };
  const std::int64_t outStride = tile.outStride;
  float* const out = tile.out + top * outStride;
  forEachSum([&](auto& sum, auto r, auto v) HWY_ATTR {
    sum = hn::Zero(kTag);
    if (v * kLanes % 16 != 0) return;
    __builtin_prefetch(out + r * outStride + v * kLanes, 1);
    if (tile.residual != nullptr) __builtin_prefetch(tile.residual + (top + r) * outStride + v * kLanes);
  });

  const auto* b = static_cast<const Weight*>(tile.b);
  const std::int64_t bStride = tile.bStride;
  const std::int64_t prefetchStep = tile.prefetchStep;
  for (std::int64_t run = 0; run < tile.runCount; ++run) {
    const std::int64_t length = tile.runLengths[run];
    std::array<const float*, Rows> ends;
    HWY_UNROLL(6)
    for (std::int64_t r = 0; r < Rows; ++r) ends[r] = tile.a[run * tile.aPitch + top + r] + length;
    std::int64_t k = -length;
    for (; !HWY_NATIVE_FMA && tile.isExact && k != 0; ++k, b += bStride) {
      forEachSum([&](auto& sum, std::int64_t r, std::int64_t v)
                     HWY_ATTR { sum = fusedMulAdd(ends[r][k], AllLanes().loadAs<float>(b + v * kLanes), sum); });
    }
    HWY_UNROLL(2)
    for (; k != 0; ++k, b += bStride, prefetch += prefetchStep) {
      __builtin_prefetch(prefetch, 0, 2);
      forEachSum([&](auto& sum, std::int64_t r, std::int64_t v) HWY_ATTR {
        sum = hn::MulAdd(hn::Set(kTag, ends[r][k]), AllLanes().loadAs<float>(b + v * kLanes), sum);
      });
    }
  }

  const auto last = static_cast<std::size_t>(tile.columns - (Vectors - 1) * kLanes);
  const auto add = [&](const float* term, std::int64_t stride) HWY_ATTR {
    forEachSum([&](auto& sum, auto r, auto v) HWY_ATTR {
      const float* const from = term + r * stride + v * kLanes;
      sum += IsWhole || v + 1 < Vectors ? hn::LoadU(kTag, from) : hn::LoadN(kTag, from, last);
    });
  };
  if (tile.isExact) forEachSum([](auto& sum, auto, auto) HWY_ATTR { sum += hn::Zero(kTag); });
  if (tile.accumulates) add(out, outStride);
  if (tile.bias != nullptr) add(tile.bias, 0);
  if (tile.residual != nullptr) add(tile.residual + top * outStride, outStride);
  if (tile.clamp == Clamp::Relu) forEachSum([](auto& sum, auto, auto) HWY_ATTR { sum = clamped(sum, Clamp::Relu); });
  if (tile.clamp == Clamp::Relu6) forEachSum([](auto& sum, auto, auto) HWY_ATTR { sum = clamped(sum, Clamp::Relu6); });
  forEachSum([&](auto& sum, auto r, auto v) HWY_ATTR {
    float* const to = out + r * outStride + v * kLanes;
    IsWhole || v + 1 < Vectors ? hn::StoreU(sum, kTag, to) : SomeLanes{last}.store(sum, to);
  });
}

template <std::int64_t Vectors, std::size_t... I>
void multiplyDown(const GemmTile& tile, std::int64_t height) {
  static constexpr std::array kWhole{multiplyTile<I + 1, Vectors, true>...};
  static constexpr std::array kRagged{multiplyTile<I + 1, Vectors, false>...};
  const auto& byRows = tile.columns == Vectors * kLanes ? kWhole : kRagged;
  const char* prefetch = tile.prefetch;
  for (std::int64_t top = 0, rows = 0; top < height; top += rows, prefetch += tile.prefetchStep * tile.depth) {
    // A tile of one or two rows would wait for its loads, so the last two share their rows evenly.
    const std::int64_t left = height - top;
    rows = left > kTileRows && left < 2 * kTileRows ? (left + 1) / 2 : std::min(left, kTileRows);
    byRows[rows - 1](tile, top, prefetch);
  }
}

template <class Weight, std::size_t... I>
void multiplyNarrow(const GemmTile& tile, std::int64_t height) {
  static constexpr std::array kByRows{multiplyTile<I + 1, kPanelVectors, true, Weight>...};
  kByRows[height - 1](tile, 0, tile.prefetch);
}

template <std::size_t... V>
void chooseTiles(std::index_sequence<V...> /*vectors*/) {
  static_assert(kTileRows == 6);
  gemmKernels() = {kLanes,
                   kLanes * kPanelVectors,
                   {multiplyDown<V + 1, 0, 1, 2, 3, 4, 5>...},
                   multiplyNarrow<hwy::float16_t, 0, 1, 2, 3, 4, 5>,
                   multiplyNarrow<hwy::bfloat16_t, 0, 1, 2, 3, 4, 5>};
}

[[maybe_unused]] void chooseGemmKernels() { chooseTiles(std::make_index_sequence<kPanelVectors>()); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(chooseGemmKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseGemmKernels)(); });
}  // namespace tenon::cpu
#endif
