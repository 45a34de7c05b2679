#include "primitives/gemm_blocks.hpp"

#include <atomic>

#include <tenon/backend/run_scope.hpp>

#include "primitives/gemm_tile.hpp"

namespace tenon::cpu {

using backend::ceilDiv;

void forEachBlock(const Gemm& gemm, const Blocking& blocking, const std::function<void(const GemmBlock&)>& f) {
  const Shape& shape = gemm.out.shape();
  const std::int64_t down = ceilDiv(shape[2], blocking.tileRows);
  const std::int64_t across = ceilDiv(shape[3], blocking.tileColumns);
  const std::int64_t blockTiles = ceilDiv(down, ceilDiv(down, blocking.maxRows / blocking.tileRows));
  // Writing a result costs about as much as so many steps of the depth.
  const std::int64_t tileWork = blocking.tileRows * blocking.tileColumns * (gemm.end - gemm.first + 16);
  const std::int64_t grain = ceilDiv(blocking.grain, tileWork);
  std::atomic<bool> isCancelled = false;  // Only the calling thread hears of it.
  backend::parallelFor(shape[0] * shape[1] * down * across, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t unchecked = 0; begin < end && !isCancelled.load(std::memory_order_relaxed);) {
      // The largest block that starts at this tile.
      const std::int64_t inItem = begin % (down * across);
      const std::int64_t blockTop = inItem / (blockTiles * across) * blockTiles;
      const std::int64_t height = std::min(blockTiles, down - blockTop);
      const std::int64_t column = (inItem - blockTop * across) / height;
      const std::int64_t tile = (inItem - blockTop * across) % height;
      const std::int64_t most =
          std::min({(end - begin) / height, across - column, blocking.maxColumns / blocking.tileColumns});
      const std::int64_t columns = tile > 0 ? 1 : std::max<std::int64_t>(most, 1);
      const std::int64_t tiles = std::min(height - tile, end - begin);
      const std::int64_t top = (blockTop + tile) * blocking.tileRows;
      f({begin / (down * across), top, std::min(tiles * blocking.tileRows, shape[2] - top),
         column * blocking.tileColumns, std::min((column + columns) * blocking.tileColumns, shape[3])});
      begin += tiles * columns;
      unchecked += tiles * columns;
      if (unchecked < 256 * grain) continue;
      unchecked = 0;
      try {
        backend::throwIfCancelled();
      } catch (...) {
        isCancelled = true;
        throw;
      }
    }
  });
}

GemmOperands::GemmOperands(const Gemm& gemm)
    : writer(gemm.out, gemm.out.strides()[2], gemm.out.strides()[3], gemm.epilogue),
      b_{backend::data(gemm.b), gemm.b.dtype(), gemm.b.strides()[-2], gemm.b.strides()[-1]},
      bStrides_(gemm.b.strides()),
      outStrides_(gemm.out.strides()),
      isPacked_(gemm.b.rank() == 4),
      width_(gemm.b.shape()[-1]),
      bItems_(gemm.b.shape()[0]),
      groups_(gemm.out.shape()[1]),
      n_(gemm.out.shape()[3]) {}

void widenTile(float* to, std::int64_t stride, const Plane& from, Tile tile) {
  const Plane target{reinterpret_cast<std::byte*>(to), DType::Float32, stride};
  if (from.dtype == DType::Float32) return copyTile(target, from, tile);
  if (from.isDense(tile) && target.isDense(tile)) tile = {1, tile.size()};
  const std::int64_t height = from.stride == 1 ? 1 : std::max<std::int64_t>(kTransposedTileSize / tile.columns, 1);
  TileBuffer<kTransposedTileSize / 4> gathered;
  for (std::int64_t top = 0; top < tile.rows; top += height) {
    const Tile part{std::min(height, tile.rows - top), tile.columns};
    const std::byte* const values = readTile(from.at(top * from.rowStride), part, from.dtype, gathered.data());
    for (std::int64_t row = 0; row < part.rows; ++row) {
      converters().cast(target.at((top + row) * stride).data, DType::Float32, values + row * part.columns * 2,
                        from.dtype, part.columns);
    }
  }
}

MatrixRows::MatrixRows(const Tensor& a)
    : matrix_{backend::data(a), a.dtype(), a.strides()[1], a.strides()[2]}, itemStride_(a.strides()[0]) {}

void MatrixRows::read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first, std::int64_t depth,
                      RowRuns& runs) const {
  const Plane corner = matrix_.at(item * itemStride_ + top * matrix_.rowStride + first * matrix_.stride);
  if (corner.dtype == DType::Float32 && corner.stride == 1)
    return runs.setMatrix(reinterpret_cast<const float*>(corner.data), corner.rowStride, height, depth);
  widenTile(runs.copies.data(), depth, corner, {height, depth});
  runs.setMatrix(runs.copies.data(), depth, height, depth);
}

Shape panelsShapeFor(const Shape& matrices) {
  const GemmKernels& kernels = gemmKernels();
  const std::int64_t width = std::min(kernels.panelWidth, ceilDiv(matrices[2], kernels.lanes) * kernels.lanes);
  return {matrices[0], ceilDiv(matrices[2], width), matrices[1], width};
}

void packPanels(const Tensor& panels, const Tensor& matrices) {
  constexpr std::int64_t kRows = 64;
  const Plane to{backend::data(panels), panels.dtype(), panels.size(3)};
  const Plane from{backend::data(matrices), matrices.dtype(), matrices.strides()[1], matrices.strides()[2]};
  const auto [count, depth, width] = std::array{panels.size(1), panels.size(2), panels.size(3)};
  const std::int64_t bands = ceilDiv(depth, kRows);
  const bool goesAcross = from.stride == 1;  // So that it reads in the order of memory.
  backend::parallelFor(panels.size(0) * count * bands, ceilDiv(kGrain, kRows * width), [&](auto begin, auto end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t item = i / (count * bands);
      const std::int64_t panel = goesAcross ? i % count : i / bands % count;
      const std::int64_t top = (goesAcross ? i / count % bands : i % bands) * kRows;
      const Tile tile{std::min(kRows, depth - top), std::min(width, matrices.shape()[2] - panel * width)};
      const Plane target = to.at(((item * count + panel) * depth + top) * width);
      if (tile.columns < width) std::fill_n(target.data, tile.rows * width * itemSize(to.dtype), std::byte{0});
      copyTile(target, from.at(item * matrices.strides()[0] + top * from.rowStride + panel * width * from.stride),
               tile);
    }
  });
}

}  // namespace tenon::cpu
