#pragma once

#include <cstdint>

#include "cuda/divisor.hpp"

namespace tenon::cuda {

/// What a fused kernel gets. Shapes and scalars are here and not in its source, so one kernel serves them all.
// NOLINTBEGIN(modernize-avoid-c-arrays): NVRTC has no std::array.
struct FusedArguments {
  static constexpr int kMostTensors = 16;
  static constexpr int kMostInnerAxes = 5;
  static constexpr int kMostScalars = 64;

  std::uint32_t steps;
  int innerAxes;
  std::uint32_t advancing;          ///< A bit for each tensor that moves along the innermost axis.
  Divisor extents[kMostInnerAxes];  ///< The innermost first.
  struct Operand {
    void* data;
    std::int64_t strides[kMostInnerAxes];
    std::int64_t outermostStride;
  } tensors[kMostTensors];
  std::uint64_t scalars[kMostScalars];  ///< Each in its own type's first bytes.
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace tenon::cuda
