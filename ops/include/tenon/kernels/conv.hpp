#pragma once

#include <string_view>

#include <tenon/backend/cache.hpp>
#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/epilogue.hpp>

namespace tenon::kernels {

/// A view of [batch, channels, ...] with the channels as the last axis.
[[nodiscard]] inline Tensor channelsToEnd(const Tensor& image) {
  return image.unsqueeze(image.rank()).transpose(1, -1).squeeze(1);
}

/// A window that slides over each spatial axis. At place `i`, tap `j` is at `i * stride + j * dilation - before`.
struct Windows {
  Dims kernel;
  Dims stride;
  Dims dilation;
  Dims before;
  Dims after;  ///< Negative where a transposed convolution's result reaches past its last window.

  [[nodiscard]] int rank() const { return kernel.size(); }
  [[nodiscard]] std::int64_t span(int axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
  /// Whether each cell is a window. There may still be padding.
  [[nodiscard]] bool isPointwise() const { return kernel.product() == 1 && stride.product() == 1; }

  void extend(backend::CacheKey& key) const {
    for (const Dims* values : {&kernel, &stride, &dilation, &before, &after}) {
      key.insert(key.end(), values->begin(), values->end());
    }
  }
};

/// Optional. `out` and `x` are [batch, channels, ...] and dense, both row-major or both channels-last. The windows
/// slide over `x` or, if transposed, over `out`. `weight` has any strides. None is empty, and all have one dtype.
/// A kernel that declines is asked again without the activation.
template <bool Transposed>
struct ConvOf {
  static constexpr std::string_view name = Transposed ? "convTranspose" : "conv";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const Tensor& weight, const Windows& windows,
                         std::int64_t groups, const Epilogue& epilogue);
};

using Conv = ConvOf<false>;
using ConvTranspose = ConvOf<true>;

}  // namespace tenon::kernels
