#pragma once

#include <array>
#include <cstdint>

#include "primitives/epilogue.hpp"

// The innermost loop of every product of floats: a few rows times one panel, summed in registers.
namespace tenon::cpu {

inline constexpr std::int64_t kTileRows = 6;
inline constexpr std::int64_t kMaxPanelWidth = 64;

/// `out = a @ b`, and then each term that is not null is added in turn.
struct GemmTile {
  /// Each row of `a` is a few runs of adjacent values. Run `i` of row `r` starts at `a[i * aPitch + r]`.
  const float* const* a;
  std::int64_t aPitch;
  const std::int64_t* runLengths;
  std::int64_t runCount;
  std::int64_t depth;  ///< Their sum.
  const void* b;       ///< Its rows are read as whole vectors, so there has to be room past the last one.
  std::int64_t bStride;
  float* out;
  std::int64_t outStride;
  std::int64_t columns;
  bool accumulates;  ///< Whether the first term is what `out` holds.
  bool isExact;      ///< Whether multiply-adds must be fused even where that is slow, and a sum is never -0.
  const float* bias;
  const float* residual;  ///< With the stride of `out`.
  Clamp clamp;
  const char* prefetch;  ///< Weights that are needed soon: so many bytes on for each step of the depth.
  std::int64_t prefetchStep;
};

struct GemmKernels {
  using Kernel = void (*)(const GemmTile&, std::int64_t rows);
  static constexpr std::int64_t kMaxVectors = 4;

  std::int64_t lanes;
  std::int64_t panelWidth;
  /// By the vectors that the columns take, less one. Each goes down any number of rows, a tile at a time.
  std::array<Kernel, kMaxVectors> byVectors;
  /// For one tile of a panel's whole width, where `b` is not float32 and widens in registers.
  Kernel ofFloat16;
  Kernel ofBFloat16;

  void multiply(const GemmTile& tile, std::int64_t rows) const {
    byVectors[static_cast<std::uint32_t>(tile.columns - 1) / static_cast<std::uint32_t>(lanes)](tile, rows);
  }
};

/// Filled while the library loads.
[[nodiscard]] inline GemmKernels& gemmKernels() {
  static constinit GemmKernels instance{};
  return instance;
}

}  // namespace tenon::cpu
