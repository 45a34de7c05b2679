#pragma once

#include <cstdint>

#include <tenon/kernels/resample.hpp>

namespace tenon::cpu {

/// Max or average pooling of row-major [outer, depth, height, width, inner]. It gives false, and writes nothing, unless
/// the maps are windows whose padding is modest.
[[nodiscard]] bool poolWindows(bool isMaximum, float* out, const float* x, std::int64_t outer,
                               const kernels::AxisMaps& maps, std::int64_t inner);

}  // namespace tenon::cpu
