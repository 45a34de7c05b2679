#include "primitives/tiles.hpp"

namespace tenon::cpu {

const std::byte* readTile(const Plane& from, Tile tile, DType dtype, std::byte* buffer) {
  if (from.isDense(tile)) {
    if (from.dtype == dtype) return from.data;
    converters().cast(buffer, dtype, from.data, from.dtype, tile.size());
  } else if (from.dtype == dtype) {
    copyTile({buffer, dtype, tile.columns}, from, tile);
  } else {
    TileBuffer<kTransposedTileSize> gathered;
    copyTile({gathered.data(), from.dtype, tile.columns}, from, tile);
    converters().cast(buffer, dtype, gathered.data(), from.dtype, tile.size());
  }
  return buffer;
}

void writeTile(const Plane& to, Tile tile, DType dtype, const std::byte* values, bool bypassesCache) {
  if (to.isDense(tile) && !bypassesCache) return converters().cast(to.data, to.dtype, values, dtype, tile.size());
  TileBuffer<kTransposedTileSize> converted;
  if (to.dtype != dtype) {
    converters().cast(converted.data(), to.dtype, values, dtype, tile.size());
    values = converted.data();
  }
  if (to.isDense(tile)) tile = {1, tile.size()};
  const Plane dense{const_cast<std::byte*>(values), to.dtype, tile.columns};
  if (!bypassesCache || to.stride != 1) return copyTile(to, dense, tile);
  for (std::int64_t row = 0, item = itemSize(to.dtype); row < tile.rows; ++row) {
    converters().stream(to.data + row * to.rowStride * item, values + row * tile.columns * item, tile.columns * item);
  }
}

}  // namespace tenon::cpu
