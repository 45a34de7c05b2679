#include "primitives/tiles.hpp"

#include <cstring>

#include <hwy/highway.h>

#include <tenon/backend/copy.hpp>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
void moveElements(const Plane& to, const Plane& from, Tile tile) {
  constexpr std::int64_t kSize = sizeof(T);
  const std::int64_t toStep = to.stride * kSize;
  const std::int64_t fromStep = from.stride * kSize;
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    std::byte* const target = to.data + row * to.rowStride * kSize;
    const std::byte* const source = from.data + row * from.rowStride * kSize;
    if (toStep == kSize && fromStep == kSize) {
      std::memcpy(target, source, static_cast<std::size_t>(tile.columns * kSize));
    } else if (toStep == kSize && fromStep == 0) {
      T value;
      std::memcpy(&value, source, kSize);
      for (std::int64_t i = 0; i < tile.columns; ++i) std::memcpy(target + i * kSize, &value, kSize);
    } else {
      for (std::int64_t i = 0; i < tile.columns; ++i) std::memcpy(target + i * toStep, source + i * fromStep, kSize);
    }
  }
}

/// From a plane that is dense along its rows' axis, in squares of 16 bytes a side. Shuffling the two halves of a
/// square together, once for each bit of its side, transposes it.
template <class T>
void transposeElements(const Plane& to, const Plane& from, Tile tile) {
  const hn::Full128<T> d;
  constexpr std::int64_t kSide = 16 / sizeof(T);
  const Tile squares{tile.rows / kSide * kSide, tile.columns / kSide * kSide};
  const auto* const source = reinterpret_cast<const T*>(from.data);
  auto* const target = reinterpret_cast<T*>(to.data);
  const std::int64_t fromStep = from.stride;
  const std::int64_t toStep = to.rowStride;
  for (std::int64_t column = 0; column < squares.columns; column += kSide) {
    for (std::int64_t row = 0; row < squares.rows; row += kSide) {
      std::array<hn::Vec<decltype(d)>, kSide> lines;
      for (std::int64_t i = 0; i < kSide; ++i) lines[i] = hn::LoadU(d, source + (column + i) * fromStep + row);
      for (std::int64_t bit = 1; bit < kSide; bit *= 2) {
        const auto old = lines;
        for (std::int64_t i = 0; i < kSide / 2; ++i) {
          lines[2 * i] = hn::InterleaveLower(d, old[i], old[i + kSide / 2]);
          lines[2 * i + 1] = hn::InterleaveUpper(d, old[i], old[i + kSide / 2]);
        }
      }
      for (std::int64_t i = 0; i < kSide; ++i) hn::StoreU(lines[i], d, target + (row + i) * toStep + column);
    }
  }
  moveElements<T>(to.at(squares.columns), from.at(squares.columns * fromStep),
                  {squares.rows, tile.columns - squares.columns});
  moveElements<T>(to.at(squares.rows * toStep), from.at(squares.rows), {tile.rows - squares.rows, tile.columns});
}

}  // namespace

void copyTile(const Plane& to, const Plane& from, Tile tile) {
  backend::visitBits(to.dtype, [&]<class T>(T) {
    const bool transposes = to.stride == 1 && from.rowStride == 1 && std::abs(from.stride) > 1;
    transposes ? transposeElements<T>(to, from, tile) : moveElements<T>(to, from, tile);
  });
}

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
HWY_AFTER_NAMESPACE();
