#pragma once

#include <cstdint>
#include <functional>

#include "primitives/epilogue.hpp"
#include "primitives/gemm.hpp"

// What the product's two engines share: the vector units, and AMX.
namespace tenon::cpu {

/// Some rows of some panels, all of which one thread works out.
struct GemmBlock {
  std::int64_t item;
  std::int64_t top;
  std::int64_t height;
  std::int64_t left;
  std::int64_t right;
};

struct Blocking {
  std::int64_t tileRows;
  std::int64_t tileColumns;
  std::int64_t maxRows;
  std::int64_t maxColumns;
  std::int64_t grain;  ///< The multiplications that make it worth waking another thread.
};

/// The work is a sequence of tiles: down a block of rows, then across, then on to the next block. Each thread takes
/// stretches of it, so all have the same share whatever the shape. It looks for cancellation between blocks.
void forEachBlock(const Gemm& gemm, const Blocking& blocking, const std::function<void(const GemmBlock&)>& f);

/// Where the operands of a block are.
class GemmOperands {
 public:
  explicit GemmOperands(const Gemm& gemm);

  /// From row `k` and column `left` on. A block's columns lie together only within one panel.
  [[nodiscard]] Plane b(std::int64_t item, std::int64_t k, std::int64_t left) const {
    const std::int64_t column = isPacked_ ? left / width_ * bStrides_[1] + left % width_ : left * b_.stride;
    return b_.at(item % bItems_ * bStrides_[0] + k * b_.rowStride + column);
  }
  [[nodiscard]] bool isPacked() const { return isPacked_; }

  [[nodiscard]] std::int64_t outOffset(const GemmBlock& block) const {
    return block.item / groups_ * outStrides_[0] + block.item % groups_ * outStrides_[1] + block.top * outStrides_[2] +
           block.left * outStrides_[3];
  }
  [[nodiscard]] std::int64_t feature(const GemmBlock& block) const { return block.item % groups_ * n_ + block.left; }

  const ResultWriter writer;

 private:
  Plane b_;
  const Strides& bStrides_;
  const Strides& outStrides_;
  bool isPacked_;
  std::int64_t width_;
  std::int64_t bItems_;
  std::int64_t groups_;
  std::int64_t n_;
};

/// A tile as float32 rows that are `stride` apart. Rows of 16-bit values that are not adjacent have at most
/// kTransposedTileSize.
void widenTile(float* to, std::int64_t stride, const Plane& from, Tile tile);

}  // namespace tenon::cpu
