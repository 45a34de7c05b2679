#pragma once

#include <array>
#include <cstdint>

// The innermost loop of every float32 product: a few rows times one panel, summed in registers.
namespace tenon::cpu {

inline constexpr std::int64_t kTileRows = 6;
inline constexpr std::int64_t kMaxPanelWidth = 64;

/// `out = a @ b`, and then each term that is not null is added in turn.
struct GemmTile {
  const float* a;
  std::int64_t aStride;
  const float* b;  ///< Its rows are read as whole vectors, so there has to be room past the last one.
  std::int64_t bStride;
  float* out;
  std::int64_t outStride;
  std::int64_t depth;
  std::int64_t columns;
  bool accumulates;  ///< Whether the first term is what `out` holds.
  const float* bias;
  const float* residual;  ///< With the stride of `out`.
  bool rectifies;
  const char* prefetch;  ///< Weights that are needed soon: so many bytes on for each step of the depth.
  std::int64_t prefetchStep;
};

struct GemmKernels {
  using Kernel = void (*)(const GemmTile&);
  static constexpr std::int64_t kMaxVectors = 4;

  std::int64_t lanes;
  std::int64_t panelWidth;
  std::array<std::array<Kernel, kMaxVectors>, kTileRows> bySize;  ///< By rows and by vectors, each less one.
};

/// Filled while the library loads.
[[nodiscard]] inline GemmKernels& gemmKernels() {
  static constinit GemmKernels instance{};
  return instance;
}

}  // namespace tenon::cpu
