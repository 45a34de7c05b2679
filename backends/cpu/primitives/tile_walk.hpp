#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "primitives/tiles.hpp"

// For kernels that go from one tile to the next.
namespace tenon::cpu {

/// What comes first of elements `[begin, end)` in a stack of matrices: whole rows of one matrix, or part of a row.
[[nodiscard]] inline Tile wholeRowsOrPart(std::int64_t begin, std::int64_t end, Tile matrix) {
  const std::int64_t columns = std::min(matrix.columns - begin % matrix.columns, end - begin);
  if (columns < matrix.columns) return {1, columns};
  return {std::min(matrix.rows - begin / columns % matrix.rows, (end - begin) / columns), columns};
}

/// `readTile` for one operand with a buffer of its own. One that is broadcast is often the same in the next tile, and
/// is then not read again.
class TileReader {
 public:
  [[nodiscard]] const std::byte* read(const Plane& from, Tile tile, DType dtype, std::byte* buffer) {
    if (from.data != source_ || tile.rows != tile_.rows || tile.columns != tile_.columns) {
      source_ = from.data;
      tile_ = tile;
      values_ = readTile(from, tile, dtype, buffer);
    }
    return values_;
  }

 private:
  const std::byte* source_ = nullptr;
  Tile tile_{};
  const std::byte* values_ = nullptr;
};

}  // namespace tenon::cpu
