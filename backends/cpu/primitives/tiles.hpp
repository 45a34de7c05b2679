#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <tenon/backend/loop.hpp>
#include <tenon/backend/parallel.hpp>

#include "copy_cast/convert.hpp"

// Strides and dtypes are dealt with here, a tile at a time within the first-level cache, so that kernels need only
// loop over adjacent values of a few types.
namespace tenon::cpu {

/// A tile has this many elements at most; one that transposes has more, to span whole cache lines both ways.
inline constexpr std::int64_t kTileSize = 1024;
inline constexpr std::int64_t kTransposedTileSize = 4096;

/// Elements that make it worth waking another thread.
inline constexpr std::int64_t kGrain = 16384;

template <std::int64_t Size = kTileSize>
struct alignas(64) TileBuffer : std::array<std::byte, Size * sizeof(double)> {};

/// Whether a result is so large that it would only push everything else out of the cache.
[[nodiscard]] constexpr bool outgrowsCache(std::int64_t bytes) { return bytes >= (std::int64_t{32} << 20); }

struct Tile {
  std::int64_t rows;
  std::int64_t columns;

  [[nodiscard]] std::int64_t size() const { return rows * columns; }
};

/// Where one operand's part of a tile lies.
struct Plane {
  std::byte* data;
  DType dtype;
  std::int64_t rowStride = 0;
  std::int64_t stride = 1;

  [[nodiscard]] bool isDense(Tile tile) const { return stride == 1 && (tile.rows == 1 || rowStride == tile.columns); }
  [[nodiscard]] Plane at(std::int64_t offset) const {
    return {data + offset * itemSize(dtype), dtype, rowStride, stride};
  }
};

/// Between planes of one dtype. The tile may have any size.
void copyTile(const Plane& to, const Plane& from, Tile tile);

/// The tile as adjacent values of `dtype`: where it lies if it has that form, and otherwise in `buffer`.
[[nodiscard]] const std::byte* readTile(const Plane& from, Tile tile, DType dtype, std::byte* buffer);

/// After one that bypasses the cache, the thread must call `finishStreaming`.
void writeTile(const Plane& to, Tile tile, DType dtype, const std::byte* values, bool bypassesCache);

/// Cuts a loop into tiles of its last two axes.
template <std::size_t N>
class Tiling {
 public:
  /// `transposedLimit` is the size of a tile if some operand is dense along an outer axis instead of the last.
  Tiling(backend::Loop<N> loop, std::int64_t transposedLimit) {
    const bool transposes = bringDenseAxisIn(loop);
    if (loop.rank() == 1) {
      loop.shape.insert(0, 1);
      for (Strides& strides : loop.strides) strides.insert(0, 0);
    }
    whole_ = {loop.shape[-2], loop.shape[-1]};
    const std::int64_t limit = transposes ? transposedLimit : kTileSize;
    tile_.columns = std::min(whole_.columns, transposes ? limit / std::min(whole_.rows, limit / 64) : limit);
    const bool longRows = !transposes && tile_.columns >= 256;  // These are used where they lie.
    tile_.rows = longRows ? 1 : std::min(whole_.rows, limit / tile_.columns);

    // Two more operands count the rows and the columns.
    grid_.shape = loop.shape;
    std::ranges::copy(loop.strides, grid_.strides.begin());
    grid_.strides[N] = grid_.strides[N + 1] = Strides::filled(loop.rank(), 0);
    grid_.strides[N][-2] = grid_.strides[N + 1][-1] = 1;
    for (std::size_t k = 0; k < N; ++k) strides_[k] = {loop.strides[k][-2], loop.strides[k][-1]};
    for (const auto& [axis, step] : {std::pair{-2, tile_.rows}, std::pair{-1, tile_.columns}}) {
      grid_.shape[axis] = backend::ceilDiv(grid_.shape[axis], step);
      for (Strides& strides : grid_.strides) strides[axis] *= step;
    }
    grid_.merge();
  }

  [[nodiscard]] Plane plane(std::size_t operand, const std::byte* data, DType dtype) const {
    return {const_cast<std::byte*>(data), dtype, strides_[operand].first, strides_[operand].second};
  }

  [[nodiscard]] Tile largest() const { return tile_; }

  /// Calls `f(begin, end)` on each thread's share of the tiles.
  template <class F>
  void share(const F& f) const {
    backend::parallelFor(grid_.size(), backend::ceilDiv(kGrain, tile_.size()), f);
  }

  /// Calls `f(offsets, tile)` for tiles `[begin, end)`.
  template <class F>
  void forEach(std::int64_t begin, std::int64_t end, const F& f) const {
    std::array<std::int64_t, N + 2> steps;
    for (std::size_t k = 0; k < N + 2; ++k) steps[k] = grid_.strides[k][-1];
    grid_.forEachRun(begin, end, [&](auto at, std::int64_t count) {
      for (; count > 0; --count) {
        f(std::as_const(at),
          Tile{std::min(tile_.rows, whole_.rows - at[N]), std::min(tile_.columns, whole_.columns - at[N + 1])});
        for (std::size_t k = 0; k < N + 2; ++k) at[k] += steps[k];
      }
    });
  }

 private:
  static bool bringDenseAxisIn(backend::Loop<N>& loop) {
    for (const Strides& operand : loop.strides) {
      const auto* const dense = std::find(operand.begin(), operand.end() - 1, 1);
      if (dense == operand.end() - 1 || std::abs(operand[-1]) <= 1) continue;
      const std::int64_t axis = dense - operand.begin();
      std::swap(loop.shape[axis], loop.shape[-2]);
      for (Strides& strides : loop.strides) std::swap(strides[axis], strides[-2]);
      return true;
    }
    return false;
  }

  backend::Loop<N + 2> grid_;
  std::array<std::pair<std::int64_t, std::int64_t>, N> strides_;
  Tile whole_{};
  Tile tile_{};
};

}  // namespace tenon::cpu
