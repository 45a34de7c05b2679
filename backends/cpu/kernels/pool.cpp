// For each line of results, the lines that it draws on are folded into one. That is padded with neutral values, so
// every window along its width is whole, and a vector of results is folded at a time.

#include "kernels/pool.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include <tenon/backend/parallel.hpp>

#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using kernels::AxisMap;
using Floats = VectorOf<float>;
constexpr auto kFloats = kTagOf<float>;
constexpr std::int64_t kLanes = kLanesOf<float>;

/// With its padding, and what the last window overhangs.
std::int64_t paddedLength(const AxisMap& map) {
  return std::max(map.before + map.from, (map.to - 1) * map.stride + (map.kernel - 1) * map.dilation + 1);
}

template <bool Maximum>
class Pool {
 public:
  Pool(const kernels::AxisMaps& maps, std::int64_t inner)
      : maps_(maps), inner_(inner), pitch_(paddedLength(maps[2]) * inner) {
    for (std::int64_t y = 0; y < maps[1].to; ++y) high_.push_back(maps[1].at<float>(y));
    for (std::int64_t i = 0; !Maximum && i < maps[2].to; ++i) divisors_.push_back(maps[2].at<float>(i).divisor);
    divisors_.resize(maps[2].to + kLanes, 1);
  }

  /// Lines `[begin, end)` of the results. They go in batches, since a load that straddles recent stores is slow.
  HWY_FLATTEN void run(float* out, const float* x, std::int64_t begin, std::int64_t end) const {
    const std::int64_t batch = std::clamp<std::int64_t>(2 * kTileSize / pitch_, 1, kMaxBatch);
    const std::int64_t overrun = inner_ == 1 ? kLanes * maps_[2].stride : 0;  // By lanes past the last result.
    std::vector<float> padded(batch * pitch_ + overrun, kNeutral);
    std::array<float, kMaxBatch> divisors;
    std::int64_t plane = begin / maps_[1].to;
    std::int64_t y = begin % maps_[1].to;
    Planes planes = planesOf(x, plane);
    for (std::int64_t line = begin; line < end; line += batch) {
      const std::int64_t count = std::min(batch, end - line);
      for (std::int64_t i = 0; i < count; ++i, ++y) {
        if (y == maps_[1].to) planes = planesOf(x, ++plane), y = 0;
        foldLines(&padded[i * pitch_ + maps_[2].before * inner_], planes, high_[y]);
        divisors[i] = planes.divisor * high_[y].divisor;
      }
      for (std::int64_t i = 0; i < count; ++i)
        foldWidth(out + (line + i) * maps_[2].to * inner_, &padded[i * pitch_], divisors[i]);
    }
  }

 private:
  static constexpr float kNeutral = Maximum ? -INFINITY : 0;
  static constexpr std::int64_t kMaxBatch = 32;

  /// Those that a plane of results draws on.
  struct Planes {
    const float* first;
    std::int64_t count;
    float divisor;
  };

  HWY_INLINE static Floats fold(Floats a, Floats b) { return Maximum ? extreme<true>(a, b) : a + b; }

  /// Stores `result(i, lanes)` over `[0, count)`. The last vector overlaps the one before, if there is one.
  template <class F>
  HWY_INLINE static void write(float* to, std::int64_t count, const F& result) {
    if (count < kLanes) {
      const SomeLanes lanes{static_cast<std::size_t>(count)};
      return lanes.store(result(0, lanes), to);
    }
    for (std::int64_t next = 0; next < count; next += kLanes) {
      const std::int64_t i = std::min(next, count - kLanes);
      hn::StoreU(result(i, AllLanes{}), kFloats, to + i);
    }
  }

  /// Calls `f(count)`, with a constant for the usual sizes of window, whose loops then unroll.
  template <class F>
  HWY_INLINE static void withTaps(std::int64_t count, const F& f) {
    if (count == 2) return f(std::integral_constant<std::int64_t, 2>());
    if (count == 3) return f(std::integral_constant<std::int64_t, 3>());
    f(count);
  }

  /// `count` runs of `length` values, `step` apart, into one. It is `finish` of their fold.
  template <class Finish>
  HWY_INLINE static void foldRuns(float* to, const float* from, std::int64_t length, std::int64_t count,
                                  std::int64_t step, const Finish& finish) {
    withTaps(count, [&](auto taps) HWY_ATTR {
      write(to, length, [&](std::int64_t i, auto lanes) HWY_ATTR {
        Floats result = lanes.load(from + i);
        for (std::int64_t tap = 1; tap < taps; ++tap) result = fold(result, lanes.load(from + tap * step + i));
        return finish(result, i, lanes);
      });
    });
  }

  [[nodiscard]] Planes planesOf(const float* x, std::int64_t plane) const {
    const auto deep = maps_[0].template at<float>(plane % maps_[0].to);
    const std::int64_t first = plane / maps_[0].to * maps_[0].from + (deep.count > 0 ? deep.first : 0);
    return {x + first * maps_[1].from * maps_[2].from * inner_, deep.count, deep.divisor};
  }

  HWY_INLINE void foldLines(float* line, const Planes& planes, const kernels::Taps<float>& high) const {
    const std::int64_t length = maps_[2].from * inner_;
    const std::int64_t step = maps_[1].dilation * length;
    if (planes.count == 0 || high.count == 0) return std::fill(line, line + length, kNeutral);
    const float* from = planes.first + high.first * length;
    foldRuns(line, from, length, high.count, step,
             [](Floats result, std::int64_t /*i*/, auto /*lanes*/) HWY_ATTR { return result; });
    for (std::int64_t z = 1; z < planes.count; ++z) {
      from += maps_[0].dilation * maps_[1].from * length;
      forEachVector<float>(0, length, [&](std::int64_t i, auto lanes) HWY_ATTR {
        Floats result = lanes.load(line + i);
        for (std::int64_t tap = 0; tap < high.count; ++tap) result = fold(result, lanes.load(from + tap * step + i));
        lanes.store(result, line + i);
      });
    }
  }

  HWY_INLINE void foldWidth(float* results, const float* line, float divisor) const {
    const AxisMap map = maps_[2];
    if (inner_ > 1) {
      for (std::int64_t i = 0; i < map.to; ++i) {
        const Floats size = hn::Set(kFloats, divisor * divisors_[i]);
        foldRuns(results + i * inner_, line + i * map.stride * inner_, inner_, map.kernel, map.dilation * inner_,
                 [&](Floats result, std::int64_t /*i*/, auto /*lanes*/)
                     HWY_ATTR { return Maximum ? result : result / size; });
      }
    } else if (map.stride == 1) {
      foldWindows(results, line, divisor, [](const float* from) HWY_ATTR { return hn::LoadU(kFloats, from); });
    } else if (map.stride == 2) {
      foldWindows(results, line, divisor, [](const float* from) HWY_ATTR {
        return hn::ConcatEven(kFloats, hn::LoadU(kFloats, from + kLanes), hn::LoadU(kFloats, from));
      });
    } else {
      const hn::RebindToSigned<decltype(kFloats)> integers;
      const auto offsets = hn::Iota(integers, 0) * hn::Set(integers, static_cast<std::int32_t>(map.stride));
      foldWindows(results, line, divisor,
                  [&](const float* from) HWY_ATTR { return hn::GatherIndex(kFloats, from, offsets); });
    }
  }

  /// With channels first, the lanes are neighbouring windows. `load` gives values that are a stride apart.
  template <class Load>
  HWY_INLINE void foldWindows(float* results, const float* line, float divisor, const Load& load) const {
    const AxisMap map = maps_[2];
    const float* const divisors = divisors_.data();
    withTaps(map.kernel, [&](auto taps) HWY_ATTR {
      write(results, map.to, [&](std::int64_t i, auto /*lanes*/) HWY_ATTR {
        const float* const from = line + i * map.stride;
        Floats result = load(from);
        for (std::int64_t tap = 1; tap < taps; ++tap) result = fold(result, load(from + tap * map.dilation));
        return Maximum ? result : result / (hn::Set(kFloats, divisor) * hn::LoadU(kFloats, divisors + i));
      });
    });
  }

  kernels::AxisMaps maps_;
  std::int64_t inner_;
  std::int64_t pitch_;
  std::vector<kernels::Taps<float>> high_;
  std::vector<float> divisors_;  // Along the width.
};

template <bool Maximum>
void poolAs(float* out, const float* x, std::int64_t outer, const kernels::AxisMaps& maps, std::int64_t inner) {
  const Pool<Maximum> pool(maps, inner);
  const std::int64_t grain = backend::ceilDiv(kGrain, maps[2].from * inner * std::min(maps[1].stride, maps[1].from));
  backend::parallelFor(outer * maps[0].to * maps[1].to, grain,
                       [&](std::int64_t begin, std::int64_t end) { pool.run(out, x, begin, end); });
}

[[maybe_unused]] bool poolIfWindows(bool isMaximum, float* out, const float* x, std::int64_t outer,
                                    const kernels::AxisMaps& maps, std::int64_t inner) {
  constexpr std::int64_t kMaxStride = 1024;
  const auto isWindow = [](const AxisMap& map) {
    return map.rule == AxisMap::Rule::Window || map.rule == AxisMap::Rule::PaddedWindow;
  };
  if (!std::ranges::all_of(maps, isWindow) || maps[2].stride > kMaxStride) return false;
  if (paddedLength(maps[2]) > 2 * maps[2].from + 64) return false;
  (isMaximum ? poolAs<true> : poolAs<false>)(out, x, outer, maps, inner);
  return true;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(poolIfWindows);

bool poolWindows(bool isMaximum, float* out, const float* x, std::int64_t outer, const kernels::AxisMaps& maps,
                 std::int64_t inner) {
  return HWY_DYNAMIC_DISPATCH(poolIfWindows)(isMaximum, out, x, outer, maps, inner);
}

}  // namespace tenon::cpu
#endif
