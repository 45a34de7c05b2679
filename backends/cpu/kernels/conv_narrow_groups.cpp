// Each lane is an output. For each of a group's channels in turn, a shuffle hands that channel to all the group's
// lanes.

#include "kernels/conv_narrow_groups.hpp"

#include <bit>

#include <tenon/kernels/optional_data.hpp>

#include "backend.hpp"
#include "primitives/gemm_tile.hpp"
#include "primitives/window_axes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_narrow_groups.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/clamp-inl.hpp"
#include "primitives/lanes-inl.hpp"

#ifndef TENON_CPU_NARROW_GROUPS
#define TENON_CPU_NARROW_GROUPS
namespace tenon::cpu {
namespace {

constexpr std::int64_t kMaxGroupTaps = 49;
constexpr std::int64_t kMaxGroupedChannels = 4096;

struct NarrowGroups {
  const float* x;
  const float* filters;
  float* out;
  const float* bias;
  const float* residual;
  SplitActivation activation;
  WindowAxes axes;
  std::int64_t imageSize;
  std::int64_t channels;
  std::int64_t groupWidth;
};

/// For places counted over the whole batch. Set while the library loads.
void (*convolvePlaces)(const NarrowGroups&, std::int64_t begin, std::int64_t end) = nullptr;

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using V = VectorOf<float>;

constexpr std::int64_t kPlaces = 6;  // At a time.

using Cells = std::array<std::array<const float*, kPlaces>, kMaxGroupTaps>;

/// Points column `column` of the cells at the window of that place.
void locateWindow(Cells& cells, std::int64_t column, const NarrowGroups& c, std::int64_t place) {
  alignas(64) static constinit std::array<float, kMaxGroupedChannels> zeros{};
  const auto& [outer, middle, last] = c.axes;
  const std::int64_t line = place / last.places;
  const std::int64_t plane = line / middle.places;
  const float* const image = c.x + plane / outer.places * c.imageSize;
  std::int64_t tap = 0;
  for (std::int64_t i = 0, z = outer.cell(plane % outer.places, 0); i < outer.taps; ++i, z += outer.dilation) {
    for (std::int64_t j = 0, y = middle.cell(line % middle.places, 0); j < middle.taps; ++j, y += middle.dilation) {
      for (std::int64_t k = 0, x = last.cell(place % last.places, 0); k < last.taps; ++k, x += last.dilation) {
        cells[tap++][column] = outer.holds(z) && middle.holds(y) && last.holds(x)
                                   ? image + (z * outer.step + y * middle.step + x * last.step)
                                   : zeros.data();
      }
    }
  }
}

HWY_FLATTEN void convolve(const NarrowGroups& given, std::int64_t begin, std::int64_t end) {
  const NarrowGroups c = given;  // The stores cannot change a copy.
  const std::int64_t taps = c.axes[0].taps * c.axes[1].taps * c.axes[2].taps;
  const auto& integers = kTagOf<std::int32_t>;
  const auto leaders = hn::Iota(integers, 0) & hn::Set(integers, static_cast<std::int32_t>(-c.groupWidth));
  Cells cells;
  for (; begin < end; begin += kPlaces) {
    const std::int64_t count = std::min(kPlaces, end - begin);
    for (std::int64_t p = 0; p < kPlaces; ++p) locateWindow(cells, p, c, begin + std::min(p, count - 1));
    forEachVector<float>(0, c.channels, [&](std::int64_t first, auto lanes) HWY_ATTR {
      std::array<V, kPlaces> sums;
      sums.fill(filled<V>(0));
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        std::array<V, kPlaces> values;
        HWY_UNROLL(6)
        for (std::int64_t p = 0; p < kPlaces; ++p) values[p] = lanes.load(cells[tap][p] + first);
        auto sources = leaders;
        for (std::int64_t channel = 0; channel < c.groupWidth; ++channel, sources += hn::Set(integers, 1)) {
          const V weights = lanes.load(c.filters + (channel * taps + tap) * c.channels + first);
          const auto order = hn::IndicesFromVec(kTagOf<float>, sources);
          HWY_UNROLL(6)
          for (std::int64_t p = 0; p < kPlaces; ++p)
            sums[p] = hn::MulAdd(hn::TableLookupLanes(values[p], order), weights, sums[p]);
        }
      }
      HWY_UNROLL(6)
      for (std::int64_t p = 0; p < kPlaces; ++p) {
        if (p >= count) break;
        const std::int64_t at = (begin + p) * c.channels + first;
        if (c.bias != nullptr) sums[p] += lanes.load(c.bias + first);
        if (c.residual != nullptr) sums[p] += lanes.load(c.residual + at);
        lanes.store(clamped(sums[p], c.activation.clamp), c.out + at);
      }
    });
    c.activation.applyRest(c.out + begin * c.channels, count * c.channels);
  }
}

[[maybe_unused]] void chooseNarrowGroups() { convolvePlaces = convolve; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(chooseNarrowGroups);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseNarrowGroups)(); });

bool hasNarrowGroups(const Tensor& weight, std::int64_t groups) {
  const std::int64_t width = weight.size(1);
  return groups > 1 && weight.size(0) == groups * width && std::has_single_bit(static_cast<std::uint64_t>(width)) &&
         width <= std::min<std::int64_t>(gemmKernels().lanes, 8) && weight.size(0) <= kMaxGroupedChannels &&
         weight.size() / weight.size(0) / width <= kMaxGroupTaps;
}

void convolveNarrowGroups(const Tensor& out, const Tensor& x, const Tensor& filters, const kernels::Windows& windows,
                          const kernels::Epilogue& epilogue) {
  const NarrowGroups c{backend::data<float>(x),
                       backend::data<float>(filters),
                       backend::data<float>(out),
                       kernels::dataOrNull<float>(epilogue.bias),
                       kernels::dataOrNull<float>(epilogue.residual),
                       SplitActivation(epilogue.activation),
                       windowAxes(out, x, windows),
                       x.strides()[0],
                       x.size(1),
                       filters.size(1)};
  backend::parallelFor(out.size() / c.channels, backend::ceilDiv(8 * kGrain, filters.size()),
                       [&](std::int64_t begin, std::int64_t end) { convolvePlaces(c, begin, end); });
}

}  // namespace tenon::cpu
#endif
