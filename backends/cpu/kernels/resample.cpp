// For each line of results, the lines that it draws on are folded into one, which is then resampled along its width.
// Both inner loops run over adjacent elements, whether the channels come first or last.

#include <algorithm>
#include <limits>
#include <vector>

#include <tenon/backend/parallel.hpp>
#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/resample.hpp>

#include "backend.hpp"
#include "kernels/pool.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resample.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <bool Maximum, class T>
struct Resampler {
  static constexpr T kNeutral = Maximum ? -std::numeric_limits<T>::infinity() : 0;

  static T fold(T result, T value, T weight) {
    return Maximum ? kernels::Maximum::apply(value, result) : result + weight * value;
  }

  static void foldLine(T* __restrict results, const T* __restrict values, std::int64_t count, T weight) {
    for (std::int64_t i = 0; i < count; ++i) results[i] = fold(results[i], values[i], weight);
  }

  /// Gives the divisor of the sums.
  T foldLines(T* line, const T* volume, std::int64_t z, std::int64_t y) const {
    const auto deep = maps[0].template at<T>(z);
    const auto high = maps[1].template at<T>(y);
    const std::int64_t length = maps[2].from * inner;
    std::fill_n(line, length, kNeutral);
    for (std::int64_t i = 0; i < deep.count; ++i) {
      for (std::int64_t j = 0; j < high.count; ++j) {
        const std::int64_t row = (deep.first + i * maps[0].dilation) * maps[1].from + high.first + j * maps[1].dilation;
        foldLine(line, volume + row * length, length, deep.weight(i) * high.weight(j));
      }
    }
    return deep.divisor * high.divisor;
  }

  void foldWidth(T* results, const T* line, T divisor) const {
    const std::int64_t step = maps[2].dilation * inner;
    for (const kernels::Taps<T>& taps : across) {
      const T* const first = line + taps.first * inner;
      if (inner == 1) {
        T result = kNeutral;
        for (std::int64_t tap = 0; tap < taps.count; ++tap) result = fold(result, first[tap * step], taps.weight(tap));
        *results = result;
      } else {
        std::fill_n(results, inner, kNeutral);
        for (std::int64_t tap = 0; tap < taps.count; ++tap)
          foldLine(results, first + tap * step, inner, taps.weight(tap));
      }
      for (std::int64_t i = 0; !Maximum && i < inner; ++i) results[i] /= divisor * taps.divisor;
      results += inner;
    }
  }

  static bool run(Context& context, Tensor& out, const Tensor& x, const kernels::AxisMaps& maps) {
    const bool isNarrow = out.dtype() != kDTypeOf<T>;
    const Tensor input = isNarrow ? x.to(kDTypeOf<T>) : x;
    Tensor& results = isNarrow ? context.temporary(out.shape(), kDTypeOf<T>) : out;
    if (backend::isDryRun()) return true;
    if constexpr (std::is_same_v<T, float>) {
      if (poolWindows(Maximum, backend::data<T>(results), backend::data<T>(input), x.size(0), maps, x.size(4))) {
        if (isNarrow) out.copyCast(results);
        return true;
      }
    }
    Resampler resampler{maps, x.size(4), std::vector<kernels::Taps<T>>(maps[2].to)};
    for (std::int64_t i = 0; i < maps[2].to; ++i) resampler.across[i] = maps[2].at<T>(i);

    const std::int64_t lines = out.size(0) * maps[0].to * maps[1].to;
    const std::int64_t volume = x.size() / x.size(0);
    const std::int64_t length = out.size() / lines;
    const std::int64_t grain = backend::ceilDiv(kGrain, std::max(x.size() / lines, length));
    backend::parallelFor(lines, grain, [&](std::int64_t begin, std::int64_t end) {
      std::vector<T> line(maps[2].from * resampler.inner);
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t plane = i / maps[1].to;
        const T* const values = backend::data<T>(input) + plane / maps[0].to * volume;
        const T divisor = resampler.foldLines(line.data(), values, plane % maps[0].to, i % maps[1].to);
        resampler.foldWidth(backend::data<T>(results) + i * length, line.data(), divisor);
      }
    });
    if (isNarrow) out.copyCast(results);
    return true;
  }

  kernels::AxisMaps maps;
  std::int64_t inner;
  std::vector<kernels::Taps<T>> across;
};

template <bool Maximum>
void registerOp() {
  kernels::registerEach<kernels::ResampleOf<Maximum>, Domain::Floats>(
      kName, []<class T>() { return Resampler<Maximum, kernels::Accumulator<T>>::run; });
}

[[maybe_unused]] void registerKernels() {
  registerOp<true>();
  registerOp<false>();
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
