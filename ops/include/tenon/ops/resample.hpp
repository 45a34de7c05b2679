#pragma once

#include <optional>

#include <tenon/ops/spatial.hpp>
#include <tenon/tensor.hpp>

// Pooling and resizing, as PyTorch defines them. No spatial axis may be empty.
namespace tenon {

struct PoolOptions {
  std::optional<PerAxis> stride{};  ///< If absent, the kernel.
  Padding padding{};                ///< Less than the window at each end. It never wins a maximum.
  PerAxis dilation = 1;
  bool ceilMode = false;        ///< Keeps a last window that overhangs the padding, unless it starts in the padding.
  bool countIncludePad = true;  ///< Whether an average counts the padding, as zeros.
};

/// NaN wins.
[[nodiscard]] TENON_API Tensor maxPool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options = {});
[[nodiscard]] TENON_API Tensor averagePool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options = {});

/// Pools to the given sizes, with windows that cover each axis evenly. A size of 1 is global pooling.
[[nodiscard]] TENON_API Tensor adaptiveMaxPool(const Tensor& x, const PerAxis& sizes);
[[nodiscard]] TENON_API Tensor adaptiveAveragePool(const Tensor& x, const PerAxis& sizes);

enum class Interpolation {
  Nearest,        ///< Result `i` is element `floor(i * length / size)`.
  Linear,         ///< Between the centres of the cells, with no antialiasing.
  LinearAligned,  ///< The first and last results are the first and last elements: PyTorch's `align_corners`.
};

struct InterpolateOptions {
  Interpolation mode = Interpolation::Nearest;
};

[[nodiscard]] TENON_API Tensor interpolate(const Tensor& x, const PerAxis& sizes,
                                           const InterpolateOptions& options = {});

}  // namespace tenon
