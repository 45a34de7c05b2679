#pragma once

#include <array>
#include <cstdint>

#include <tenon/kernels/conv.hpp>

namespace tenon::cpu {

/// How windows lie along one axis of an image.
struct WindowAxis {
  std::int64_t length = 1;
  std::int64_t step = 0;  ///< In memory.
  std::int64_t places = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;

  [[nodiscard]] std::int64_t cell(std::int64_t place, std::int64_t tap) const {
    return place * stride + tap * dilation - before;
  }
  [[nodiscard]] bool holds(std::int64_t cell) const {
    return static_cast<std::uint64_t>(cell) < static_cast<std::uint64_t>(length);
  }
};

/// An image with fewer spatial axes gets leading ones of extent 1.
using WindowAxes = std::array<WindowAxis, 3>;

/// `out` has a value for each window of `x`.
[[nodiscard]] inline WindowAxes windowAxes(const Tensor& out, const Tensor& x, const kernels::Windows& windows) {
  WindowAxes axes{};
  for (int from = 0, to = 3 - windows.rank(); from < windows.rank(); ++from, ++to) {
    axes[to] = {x.size(from + 2),     x.strides()[from + 2],  out.size(from + 2),  windows.kernel[from],
                windows.stride[from], windows.dilation[from], windows.before[from]};
  }
  return axes;
}

}  // namespace tenon::cpu
