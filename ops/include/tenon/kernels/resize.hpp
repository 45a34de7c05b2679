#pragma once

#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include <tenon/backend/dispatch.hpp>

// Resizing by tables, which leaves the choice of filter and of coordinates to the caller.
namespace tenon::kernels {

/// Along one axis, result `i` is the sum over `k` of `weights[k][i]` times element `places[k][i]`. Both are row-major.
/// A result's places are int64, not negative, and less far apart than there are taps.
struct ResizeTaps {
  std::optional<Tensor> places{};   ///< Absent if the axis stays as it is.
  std::optional<Tensor> weights{};  ///< float32 or float64. Absent for one tap that is copied.

  [[nodiscard]] auto tensors() const { return std::tie(places, weights); }
};

/// Optional. `out` and `x` are [outer, height, width, inner], row-major and not empty. One axis at least is resized,
/// and either all that are have weights or none has. It is registered for the dtype of `out`, which is that of the
/// weights, or else of `x`.
struct Resize {
  static constexpr std::string_view name = "resize";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const ResizeTaps& down,
                         const ResizeTaps& across);
};

struct ResizedAxis {
  int axis;  ///< Counted from the front.
  ResizeTaps taps;
};

/// The result has the dtype of the weights, if there are any. A channels-last `x` may give a channels-last result.
[[nodiscard]] TENON_API Tensor resize(const Tensor& x, const std::vector<ResizedAxis>& axes);

}  // namespace tenon::kernels
