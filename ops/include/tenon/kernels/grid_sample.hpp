#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>

#include <tenon/backend/dispatch.hpp>
#include <tenon/ops/resample.hpp>

namespace tenon::kernels {

/// Optional. `out` is [batch, channels, points] and `x` [batch, channels, lengths...], with any strides and one dtype.
/// `grid` is a row-major [batch, points, axes], in float32 or, if they are, float64. None is empty.
struct GridSample {
  static constexpr std::string_view name = "gridSample";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const Tensor& grid,
                         const GridSampleOptions& options);
};

/// Keys's cubic with a = -0.75, for a distance up to 1 and for one from 1 to 2. `T` may be a tensor.
template <class T>
TENON_HOST_DEVICE T cubicNear(const T& d) {
  return (d * 1.25F - 2.25F) * d * d + 1;
}
template <class T>
TENON_HOST_DEVICE T cubicFar(const T& d) {
  return (((d - 5) * d + 8) * d - 4) * -0.75F;
}

/// Which elements of an image a point draws on, and with what weights. It works in `A`.
template <class A>
class GridSampler {
 public:
  GridSampler(const Tensor& x, const GridSampleOptions& options) : options_(options), axes_(x.rank() - 2) {
    for (int axis = 0; axis < axes_; ++axis) {  // A point's first coordinate is along the last axis.
      lengths_[axis] = x.shape()[-1 - axis];
      strides_[axis] = x.strides()[-1 - axis];
    }
  }

  [[nodiscard]] TENON_HOST_DEVICE int axes() const { return axes_; }

  /// The most that `forEachTap` gives.
  [[nodiscard]] int maxTaps() const { return 1 << static_cast<int>(options_.mode) * axes_; }

  /// Calls `f(offset, weight)` for each element that is not padding.
  template <class F>
  TENON_HOST_DEVICE void forEachTap(const A* point, const F& f) const {
    std::array<AxisTaps, 3> taps;
    for (int axis = 0; axis < axes_; ++axis) taps[axis] = tapsAlong(axis, point[axis]);
    const auto& [x, y, z] = taps;
    for (int i = 0; i < z.count; ++i) {
      for (int j = 0; j < y.count; ++j) {
        for (int k = 0; k < x.count; ++k)
          f(z.offsets[i] + y.offsets[j] + x.offsets[k], z.weights[i] * y.weights[j] * x.weights[k]);
      }
    }
  }

 private:
  struct AxisTaps {
    int count = 1;
    std::array<std::int64_t, 4> offsets{};
    std::array<A, 4> weights{1};
  };

  [[nodiscard]] TENON_HOST_DEVICE AxisTaps tapsAlong(int axis, A coordinate) const {
    const auto length = static_cast<A>(lengths_[axis]);
    // One fused operation, which rounds alike on every backend.
    A at = std::fma(coordinate, (options_.alignCorners ? length - 1 : length) / 2, (length - 1) / 2);
    AxisTaps taps{0};
    const auto add = [&](A place, A weight) {
      if (!(place >= 0 && place <= length - 1)) return;
      taps.offsets[taps.count] = std::min(static_cast<std::int64_t>(place), lengths_[axis] - 1) * strides_[axis];
      taps.weights[taps.count++] = weight;
    };
    if (!std::isfinite(at)) return taps;
    if (options_.mode != GridMode::Cubic) at = padded(at, length);
    const A first = std::floor(at);
    const A share = at - first;
    switch (options_.mode) {
      case GridMode::Nearest: add(std::nearbyint(at), 1); break;
      case GridMode::Linear: add(first, 1 - share), add(first + 1, share); break;
      case GridMode::Cubic:
        add(padded(first - 1, length), cubicFar(share + 1));
        add(padded(first, length), cubicNear(share));
        add(padded(first + 1, length), cubicNear(1 - share));
        add(padded(first + 2, length), cubicFar(2 - share));
    }
    return taps;
  }

  /// The place whose value the padding has at `at`.
  [[nodiscard]] TENON_HOST_DEVICE A padded(A at, A length) const {
    if (options_.padding == GridPadding::Zeros) return at;
    if (options_.padding == GridPadding::Reflection && length > 1) {
      const A margin = options_.alignCorners ? 0 : 0.5;
      const A span = length - 1 + 2 * margin;
      const A phase = std::fmod(std::abs(at + margin), 2 * span);
      at = std::min(phase, 2 * span - phase) - margin;
    }
    return std::min(std::max(at, A{0}), length - 1);
  }

  GridSampleOptions options_;
  int axes_;
  std::array<std::int64_t, 3> lengths_{};
  std::array<std::int64_t, 3> strides_{};
};

}  // namespace tenon::kernels
