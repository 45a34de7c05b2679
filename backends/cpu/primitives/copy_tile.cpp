// A strided copy depends on the width of its elements alone. The common patterns of strides are vector shuffles.

#include <array>
#include <bit>
#include <cstring>

#include <tenon/backend/copy.hpp>

#include "primitives/copy_run.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/copy_tile.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// A plane whose elements are as wide as `T`, and have any alignment.
template <class T>
struct Matrix {
  std::byte* data;
  std::int64_t rowStride;
  std::int64_t stride;

  [[nodiscard]] std::byte* at(std::int64_t row, std::int64_t column) const {
    return data + (row * rowStride + column * stride) * std::int64_t{sizeof(T)};
  }
  [[nodiscard]] T* lanes(std::int64_t row, std::int64_t column) const { return reinterpret_cast<T*>(at(row, column)); }
  [[nodiscard]] Matrix transposed() const { return {data, stride, rowStride}; }
};

/// Calls `f(first)` on blocks that cover `[0, count)`, which holds one at least. The last may overlap the one before.
template <class F>
HWY_INLINE void forEachBlock(std::int64_t count, std::int64_t size, const F& f) {
  for (std::int64_t first = 0; first < count; first += size) f(std::min(first, count - size));
}

template <class T>
struct TileCopy {
  /// Shuffles are cheap within 16 bytes, and short rows still fill them.
  static constexpr hn::Full128<T> kTag{};
  static constexpr std::int64_t kLanes = 16 / sizeof(T);
  using Vector = hn::Vec<hn::Full128<T>>;

  static void run(Matrix<T> to, Matrix<T> from, Tile tile) {
    if (tile.columns == 1 || (to.stride != 1 && to.rowStride == 1)) turn(to, from, tile);
    if (to.stride == 1 && from.stride == 1) return copyRows(to, from, tile);
    if (to.stride == 1 && (tryAcrossRows(to, from, tile) || tryAlongRows(to, from, tile))) return;
    if (tile.columns < std::min<std::int64_t>(tile.rows, 8)) turn(to, from, tile);
    for (std::int64_t row = 0; row < tile.rows; ++row) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < tile.columns; ++i) std::memcpy(to.at(row, i), from.at(row, i), sizeof(T));
    }
  }

 private:
  static void turn(Matrix<T>& to, Matrix<T>& from, Tile& tile) {
    to = to.transposed();
    from = from.transposed();
    std::swap(tile.rows, tile.columns);
  }

  static void copyRows(Matrix<T> to, Matrix<T> from, Tile tile) {
    for (std::int64_t row = 0; row < tile.rows; ++row)
      copyRun(to.at(row, 0), from.at(row, 0), tile.columns * sizeof(T));
  }

  /// For a source that is dense from row to row.
  static bool tryAcrossRows(Matrix<T> to, Matrix<T> from, Tile tile) {
    if (from.rowStride != 1) return false;
    if (to.rowStride == tile.columns && tile.rows >= kLanes) {
      if (tile.columns == 2) return interleave<2>(to, from, tile.rows), true;
      if (tile.columns == 3) return interleave<3>(to, from, tile.rows), true;
      if (tile.columns == 4) return interleave<4>(to, from, tile.rows), true;
    }
    if (from.stride == tile.rows && tile.columns >= kLanes) {
      if (tile.rows == 2) return deinterleave<2>(to, from, tile.columns), true;
      if (tile.rows == 3) return deinterleave<3>(to, from, tile.columns), true;
      if (tile.rows == 4) return deinterleave<4>(to, from, tile.columns), true;
    }
    if (from.stride == 0 || std::min(tile.rows, tile.columns) < kLanes) return false;
    if (tile.columns >= 2 * kLanes) return transpose(hn::CappedTag<T, 2 * kLanes>(), to, from, tile), true;
    return transpose(kTag, to, from, tile), true;
  }

  static bool tryAlongRows(Matrix<T> to, Matrix<T> from, Tile tile) {
    if (tile.columns < kLanes + (from.stride > 1 ? 1 : 0)) return false;
    switch (from.stride) {
      case -1:
        tile.columns >= kLanesOf<T> ? reverse(kTagOf<T>, to, from, tile) : reverse(kTag, to, from, tile);
        return true;
      case 0: return broadcast(to, from, tile), true;
      case 2: return subsample<2>(to, from, tile), true;
      case 3: return subsample<3>(to, from, tile), true;
      case 4: return subsample<4>(to, from, tile), true;
      default: return false;
    }
  }

  template <int Count>
  static HWY_INLINE std::array<Vector, Count> loadInterleaved(const T* first) {
    std::array<Vector, Count> v;
    if constexpr (Count == 2) hn::LoadInterleaved2(kTag, first, v[0], v[1]);
    if constexpr (Count == 3) hn::LoadInterleaved3(kTag, first, v[0], v[1], v[2]);
    if constexpr (Count == 4) hn::LoadInterleaved4(kTag, first, v[0], v[1], v[2], v[3]);
    return v;
  }

  template <int Columns>
  static void interleave(Matrix<T> to, Matrix<T> from, std::int64_t rows) {
    forEachBlock(rows, kLanes, [&](std::int64_t row) HWY_ATTR {
      const auto v = [&](int column) HWY_ATTR { return hn::LoadU(kTag, from.lanes(0, column) + row); };
      T* const first = to.lanes(0, 0) + row * Columns;
      if constexpr (Columns == 2) hn::StoreInterleaved2(v(0), v(1), kTag, first);
      if constexpr (Columns == 3) hn::StoreInterleaved3(v(0), v(1), v(2), kTag, first);
      if constexpr (Columns == 4) hn::StoreInterleaved4(v(0), v(1), v(2), v(3), kTag, first);
    });
  }

  template <int Rows>
  static void deinterleave(Matrix<T> to, Matrix<T> from, std::int64_t columns) {
    forEachBlock(columns, kLanes, [&](std::int64_t i) HWY_ATTR {
      const auto rows = loadInterleaved<Rows>(from.lanes(0, 0) + i * Rows);
      for (int row = 0; row < Rows; ++row) hn::StoreU(rows[row], kTag, to.lanes(row, 0) + i);
    });
  }

  /// A row's last element goes alone, since the gap after it may lie outside the source.
  template <int Step>
  static void subsample(Matrix<T> to, Matrix<T> from, Tile tile) {
    for (std::int64_t row = 0, last = tile.columns - 1; row < tile.rows; ++row) {
      forEachBlock(last, kLanes, [&](std::int64_t i) HWY_ATTR {
        hn::StoreU(loadInterleaved<Step>(from.lanes(row, 0) + i * Step)[0], kTag, to.lanes(row, 0) + i);
      });
      std::memcpy(to.at(row, last), from.at(row, last), sizeof(T));
    }
  }

  template <class D>
  static void reverse(D d, Matrix<T> to, Matrix<T> from, Tile tile) {
    constexpr std::int64_t kWidth = hn::MaxLanes(D());
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      forEachBlock(tile.columns, kWidth, [&](std::int64_t i) HWY_ATTR {
        hn::StoreU(hn::Reverse(d, hn::LoadU(d, from.lanes(row, kWidth - 1) - i)), d, to.lanes(row, 0) + i);
      });
    }
  }

  static void broadcast(Matrix<T> to, Matrix<T> from, Tile tile) {
    const auto fillRows = [&](auto d, int unrolled) HWY_ATTR {
      const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        T value;
        std::memcpy(&value, from.at(row, 0), sizeof(T));
        forEachBlock(tile.columns, unrolled * lanes, [&](std::int64_t i) HWY_ATTR {
          for (int k = 0; k < unrolled; ++k) hn::StoreU(hn::Set(d, value), d, to.lanes(row, 0) + i + k * lanes);
        });
      }
    };
    tile.columns >= 4 * kLanes ? fillRows(hn::CappedTag<T, 2 * kLanes>(), 2) : fillRows(kTag, 1);
  }

  /// In squares of 16 bytes a side, one or two abreast. Shuffling the two halves of a square together, once for each
  /// bit of its side, transposes it.
  template <class D>
  static HWY_FLATTEN void transpose(D d, Matrix<T> to, Matrix<T> from, Tile tile) {
    constexpr std::int64_t kWidth = hn::MaxLanes(D());
    constexpr int kBits = std::countr_zero(std::uint64_t{kLanes});
    forEachBlock(tile.rows, kLanes, [&](std::int64_t row) HWY_ATTR {
      forEachBlock(tile.columns, kWidth, [&](std::int64_t column) HWY_ATTR {
        const auto load = [&](std::int64_t i) HWY_ATTR { return hn::LoadU(kTag, from.lanes(0, column + i) + row); };
        std::array<hn::Vec<D>, kLanes> lines;
#pragma GCC unroll 16
        for (std::int64_t i = 0; i < kLanes; ++i) {
          if constexpr (kWidth == kLanes) lines[i] = load(i);
          if constexpr (kWidth > kLanes) lines[i] = hn::Combine(d, load(i + kLanes), load(i));
        }
#pragma GCC unroll 4
        for (int bit = 0; bit < kBits; ++bit) {
          std::array<hn::Vec<D>, kLanes> mixed;
#pragma GCC unroll 8
          for (std::int64_t i = 0; i < kLanes / 2; ++i) {
            mixed[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + kLanes / 2]);
            mixed[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + kLanes / 2]);
          }
#pragma GCC unroll 16
          for (std::int64_t i = 0; i < kLanes; ++i) lines[i] = mixed[i];
        }
#pragma GCC unroll 16
        for (std::int64_t i = 0; i < kLanes; ++i) hn::StoreU(lines[i], d, to.lanes(row + i, 0) + column);
      });
    });
  }
};

[[maybe_unused]] void copyTileByWidth(const Plane& to, const Plane& from, Tile tile) {
  backend::visitBits(to.dtype, [&]<class T>(T) HWY_ATTR {
    TileCopy<T>::run({to.data, to.rowStride, to.stride}, {from.data, from.rowStride, from.stride}, tile);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(copyTileByWidth);
void copyTile(const Plane& to, const Plane& from, Tile tile) { HWY_DYNAMIC_DISPATCH(copyTileByWidth)(to, from, tile); }
}  // namespace tenon::cpu
#endif
