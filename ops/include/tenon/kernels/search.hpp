#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <tenon/backend/dispatch.hpp>

// Both slots are optional. All their tensors are row-major and not empty.
namespace tenon::kernels {

/// Fills `positions`, which has just enough room, with those at which the bool vector `mask` is true.
struct Nonzero {
  static constexpr std::string_view name = "nonzero";
  using Signature = bool(backend::Context&, Tensor& positions, const Tensor& mask);
};

/// `isKept`, of [lists, count], marks the candidates, and is left with the first `maxCount` of each list that are not
/// suppressed. `boxes` is [lists, count, 4] in float32 or float64, best first, with the low corner of each first.
struct Nms {
  static constexpr std::string_view name = "nms";
  using Signature = bool(backend::Context&, Tensor& isKept, const Tensor& boxes, double threshold,
                         std::int64_t maxCount);
};

template <class T>
struct Box {
  T top;
  T left;
  T bottom;
  T right;

  /// Products of float32 lengths are exact in float64, so it makes no difference whether a compiler fuses them.
  [[nodiscard]] TENON_HOST_DEVICE bool suppresses(const Box& other, T threshold) const {
    const T height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const T width = std::min(right, other.right) - std::max(left, other.left);
    if (!(height > 0 && width > 0)) return false;
    const double shared = double{height} * width;
    return static_cast<T>(shared / (area() + other.area() - shared)) > threshold;
  }

  [[nodiscard]] TENON_HOST_DEVICE double area() const { return double{bottom - top} * (right - left); }
};

}  // namespace tenon::kernels
