#pragma once

#include <cuda.h>

#include <cstdint>
#include <initializer_list>

namespace tenon::cuda {

struct MapAxis {
  std::int64_t extent;
  std::int64_t stride;  ///< In elements: a positive multiple of 8, unless the extent is 1.
  std::uint32_t box;    ///< How much of it one copy takes.
};

/// Describes aligned rows of 16-bit elements to the tensor memory accelerator (TMA), which copies them into slabs.
/// There are at most four axes, from the innermost out. Whatever lies beyond an extent or the width reads as 0.
[[nodiscard]] CUtensorMap mapSlabs(const void* data, std::int64_t width, std::initializer_list<MapAxis> axes);

}  // namespace tenon::cuda
