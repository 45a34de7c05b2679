// Each lane takes a column, so nothing is transposed and nothing is folded across the lanes.

#include <algorithm>
#include <array>

#include <tenon/kernels/softmax_columns.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax_columns.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/contrib/math/math-inl.h>

#include "primitives/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kStripWidth = 256;
/// Sums are taken over runs of this many rows, and then over as many runs at most, which bounds their error.
constexpr std::int64_t kRun = 64;

template <class T, bool Logarithm>
HWY_FLATTEN void softmaxStrip(T* y, const T* x, Tile strip, std::int64_t rowStride) {
  using V = VectorOf<T>;
  using Vectors = std::array<V, kStripWidth / kLanesOf<T>>;
  const std::int64_t vectors = backend::ceilDiv(strip.columns, kLanesOf<T>);
  // Calls `f(k, i, lanes)` for the `k`th vector of each row, which is at `i`.
  const auto forRows = [&](std::int64_t begin, std::int64_t end, const auto& f) HWY_ATTR {
    for (std::int64_t row = begin; row < end; ++row) {
      forEachVector<T>(0, strip.columns, [&](std::int64_t column, auto lanes) HWY_ATTR {
        f(static_cast<std::size_t>(column) / kLanesOf<T>, row * rowStride + column, lanes);
      });
    }
  };

  Vectors maxima;
  Vectors totals;
  for (std::int64_t k = 0; k < vectors; ++k) maxima[k] = filled<V>(-INFINITY), totals[k] = filled<V>(0);
  forRows(0, strip.rows, [&](std::size_t k, std::int64_t i, auto lanes) HWY_ATTR {
    maxima[k] = hn::Max(maxima[k], lanes.load(x + i));
  });
  for (std::int64_t run = 0; run < strip.rows; run += kRun) {
    Vectors sums;
    for (std::int64_t k = 0; k < vectors; ++k) sums[k] = filled<V>(0);
    forRows(run, std::min(run + kRun, strip.rows), [&](std::size_t k, std::int64_t i, auto lanes) HWY_ATTR {
      const V shifted = lanes.load(x + i) - maxima[k];
      const V power = expOfNonPositive(shifted);
      sums[k] += power;
      lanes.store(Logarithm ? shifted : power, y + i);
    });
    for (std::int64_t k = 0; k < vectors; ++k) totals[k] += sums[k];
  }
  for (std::int64_t k = 0; k < vectors; ++k) {
    const V total = totals[k];
    totals[k] = Logarithm ? hn::IfThenElse(hn::IsNaN(total), total, hn::Log(kTagOf<T>, total)) : filled<V>(1) / total;
  }
  forRows(0, strip.rows, [&](std::size_t k, std::int64_t i, auto lanes) HWY_ATTR {
    const V value = lanes.load(y + i);
    lanes.store(Logarithm ? value - totals[k] : flushed(value * totals[k]), y + i);
  });
}

template <class T, bool Logarithm>
bool softmaxColumns(Context& /*context*/, Tensor& out, const Tensor& x) {
  const std::int64_t count = x.size(1);
  const std::int64_t inner = x.size(2);
  const bool fillsFewLanes = inner < 8 && count > 4 * inner;
  if (fillsFewLanes || count > kRun * kRun) return false;
  if (backend::isDryRun()) return true;
  const std::int64_t strips = backend::ceilDiv(inner, kStripWidth);
  const std::int64_t grain = backend::ceilDiv(kGrain / 2, count * std::min(inner, kStripWidth));
  const T* const values = backend::data<T>(x);
  T* const results = backend::data<T>(out);
  backend::parallelFor(x.size(0) * strips, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t column = task % strips * kStripWidth;
      const std::int64_t first = task / strips * count * inner + column;
      softmaxStrip<T, Logarithm>(results + first, values + first, {count, std::min(kStripWidth, inner - column)},
                                 inner);
    }
  });
  return true;
}

[[maybe_unused]] void registerKernels() {
  kernels::TypeList<float, double>::forEach([]<class T>(T) {
    Registrar<kernels::SoftmaxColumnsOf<false>>(kName, {kDTypeOf<T>}, softmaxColumns<T, false>);
    Registrar<kernels::SoftmaxColumnsOf<true>>(kName, {kDTypeOf<T>}, softmaxColumns<T, true>);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(registerKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerKernels)(); });
}  // namespace tenon::cpu
#endif
