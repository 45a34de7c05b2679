#include "primitives/gemm_tile.hpp"

#include <utility>

#include "backend.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/gemm_tile.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kTag;
constexpr std::int64_t kLanes = hn::MaxLanes(kTag);

/// The sums take three quarters of the registers.
constexpr std::int64_t kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

template <std::int64_t Rows, std::int64_t Vectors>
HWY_FLATTEN void multiplyTile(const GemmTile& given) {
  const GemmTile tile = given;  // The stores cannot change a copy.
  std::array<std::array<hn::Vec<decltype(kTag)>, Vectors>, Rows> sums;
  const auto forEachSum = [&](const auto& f) HWY_ATTR {
    HWY_UNROLL(6)
    for (std::int64_t r = 0; r < Rows; ++r) {
      HWY_UNROLL(4)
      for (std::int64_t v = 0; v < Vectors; ++v) f(sums[r][v], r, v);
    }
  };
  forEachSum([](auto& sum, auto /*r*/, auto /*v*/) HWY_ATTR { sum = hn::Zero(kTag); });

  const float* b = tile.b;
  const char* prefetch = tile.prefetch;
  HWY_UNROLL(2)
  for (const float *a = tile.a, *const end = a + tile.depth; a != end; ++a, b += tile.bStride) {
    __builtin_prefetch(std::exchange(prefetch, prefetch + tile.prefetchStep), 0, 2);
    forEachSum([&](auto& sum, std::int64_t r, std::int64_t v) HWY_ATTR {
      sum = hn::MulAdd(hn::Set(kTag, a[r * tile.aStride]), hn::LoadU(kTag, b + v * kLanes), sum);
    });
  }

  const auto finish = [&](const auto& load, const auto& store) HWY_ATTR {
    const auto add = [&](const float* term, std::int64_t stride) HWY_ATTR {
      if (term != nullptr) forEachSum([&](auto& sum, auto r, auto v) HWY_ATTR { sum += load(term + r * stride, v); });
    };
    add(tile.accumulates ? tile.out : nullptr, tile.outStride);
    add(tile.bias, 0);
    add(tile.residual, tile.outStride);
    if (tile.rectifies)  // Unlike a maximum, this keeps NaN.
      forEachSum([](auto& sum, auto /*r*/, auto /*v*/)
                     HWY_ATTR { sum = hn::IfThenZeroElse(sum < hn::Zero(kTag), sum); });
    forEachSum([&](auto& sum, auto r, auto v) HWY_ATTR { store(sum, tile.out + r * tile.outStride, v); });
  };
  const auto last = static_cast<std::size_t>(tile.columns - (Vectors - 1) * kLanes);
  const auto isWhole = [last](std::int64_t v) { return v + 1 < Vectors || last == kLanes; };
  finish(
      [&](const float* row, std::int64_t v)
          HWY_ATTR { return isWhole(v) ? hn::LoadU(kTag, row + v * kLanes) : hn::LoadN(kTag, row + v * kLanes, last); },
      [&](auto sum, float* row, std::int64_t v) HWY_ATTR {
        isWhole(v) ? hn::StoreU(sum, kTag, row + v * kLanes) : hn::StoreN(sum, kTag, row + v * kLanes, last);
      });
}

template <std::size_t... I>
void chooseTiles(std::index_sequence<I...> /*sizes*/) {
  GemmKernels& kernels = gemmKernels();
  kernels.lanes = kLanes;
  kernels.panelWidth = kLanes * kPanelVectors;
  ((kernels.bySize[I / kPanelVectors][I % kPanelVectors] = multiplyTile<I / kPanelVectors + 1, I % kPanelVectors + 1>),
   ...);
}

[[maybe_unused]] void chooseGemmKernels() { chooseTiles(std::make_index_sequence<kTileRows * kPanelVectors>()); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(chooseGemmKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseGemmKernels)(); });
}  // namespace tenon::cpu
#endif
