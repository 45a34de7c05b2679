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

enum class GridMode { Nearest, Linear, Cubic };

/// What lies outside the image.
enum class GridPadding { Zeros, Border, Reflection };

struct GridSampleOptions {
  GridMode mode = GridMode::Linear;
  GridPadding padding = GridPadding::Zeros;
  bool alignCorners = false;  ///< Whether -1 and 1 are the centres of the outermost cells, rather than their edges.
};

/// The values of `x` at the points of `grid`, which is [batch, sizes..., axes]. A point's coordinates go from -1 to 1,
/// and its first is along the last axis. One that is not finite gives 0. The result is [batch, channels, sizes...].
[[nodiscard]] TENON_API Tensor gridSample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace tenon
