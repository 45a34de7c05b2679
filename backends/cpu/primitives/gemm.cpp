#include "primitives/gemm.hpp"

#include <tenon/kernels/optional_data.hpp>

#include "primitives/gemm_amx.hpp"
#include "primitives/gemm_blocks.hpp"
#include "primitives/gemm_tile.hpp"
#include "primitives/thread_buffers.hpp"

namespace tenon::cpu {
namespace {

using backend::ceilDiv;

// A block of rows, a stretch of some panels and their results share the second-level cache.
constexpr std::int64_t kMaxBlockColumns = 512;

struct alignas(64) PanelBuffer : std::array<float, kBlockDepth * kMaxPanelWidth> {};
struct alignas(64) SumBuffer : std::array<float, kMaxBlockRows * kMaxBlockColumns> {};

class VectorGemm {
 public:
  explicit VectorGemm(const Gemm& gemm)
      : gemm_(gemm),
        operands_(gemm),
        activation_(gemm.epilogue.activation),
        width_(gemmKernels().panelWidth),
        isInPlace_(gemm.out.dtype() == DType::Float32 && (gemm.out.strides()[3] == 1 || gemm.out.size(3) == 1)) {}

  void run() const {
    forEachBlock(gemm_, {kTileRows, width_, kMaxBlockRows, kMaxBlockColumns, 1 << 17},
                 [this](const GemmBlock& block) { multiplyBlock(block); });
  }

 private:
  void multiplyBlock(const GemmBlock& block) const {
    auto& rows = threadsOwn<RowRuns>();
    const std::int64_t offset = operands_.outOffset(block);
    const Tile size{block.height, block.right - block.left};
    float* const sums = isInPlace_ ? backend::data<float>(gemm_.out) + offset : threadsOwn<SumBuffer>().data();
    const float* const bias = isInPlace_ ? kernels::dataOrNull<float>(gemm_.epilogue.bias) : nullptr;
    const float* const residual = isInPlace_ ? kernels::dataOrNull<float>(gemm_.epilogue.residual) : nullptr;
    GemmTile tile{};
    tile.isExact = isExact_;
    tile.a = rows.starts.data();
    tile.aPitch = block.height;
    tile.runLengths = rows.lengths.data();
    tile.outStride = isInPlace_ ? gemm_.out.strides()[2] : size.columns;
    for (std::int64_t k = gemm_.first; k < gemm_.end; k += tile.depth) {
      tile.depth = std::min(kBlockDepth - k % kBlockDepth, gemm_.end - k);
      const bool isLast = k + tile.depth == gemm_.end;
      gemm_.a.read(block.item, block.top, block.height, k, tile.depth, rows);
      tile.runCount = rows.count;
      tile.accumulates = k > gemm_.first;
      tile.clamp = isLast && isInPlace_ ? activation_.clamp : Clamp::None;
      for (std::int64_t column = 0; column < size.columns; column += width_) {
        tile.columns = std::min(width_, size.columns - column);
        tile.out = sums + column;
        tile.bias = isLast && bias != nullptr ? bias + operands_.feature(block) + column : nullptr;
        tile.residual = isLast && residual != nullptr ? residual + offset + column : nullptr;
        multiplyPanel(tile, block, k, block.left + column);
      }
    }
    if (isInPlace_) return activation_.applyRest(sums, tile.outStride, size);
    operands_.writer.write(sums, tile.outStride, size, offset, operands_.feature(block));
  }

  /// It copies a panel that is read more than once, unless that is float32 and its rows are close together.
  void multiplyPanel(GemmTile& tile, const GemmBlock& block, std::int64_t k, std::int64_t left) const {
    const GemmKernels& kernels = gemmKernels();
    const Plane b = operands_.b(block.item, k, left);
    tile.b = b.data;
    tile.bStride = b.rowStride;
    tile.prefetch = reinterpret_cast<const char*>(b.data);
    tile.prefetchStep = 0;
    if (operands_.isPacked()) prefetchNext(tile, block, k, left);
    const bool isReadOnce = block.height <= kTileRows;
    if (b.dtype != DType::Float32 && b.stride == 1 && isReadOnce && tile.columns == width_)
      return (b.dtype == DType::Float16 ? kernels.ofFloat16 : kernels.ofBFloat16)(tile, block.height);
    const bool isUsable =
        b.stride == 1 && tile.columns % kernels.lanes == 0 && (b.rowStride <= 2 * width_ || isReadOnce);
    if (b.dtype != DType::Float32 || !(operands_.isPacked() || isUsable)) {
      float* const buffer = threadsOwn<PanelBuffer>().data();
      tile.b = buffer;
      tile.bStride = operands_.isPacked() ? b.rowStride : ceilDiv(tile.columns, kernels.lanes) * kernels.lanes;
      const std::int64_t columns = operands_.isPacked() ? b.rowStride : tile.columns;
      if (tile.bStride > columns) std::fill_n(buffer, tile.depth * tile.bStride, 0);  // Or they could be subnormal.
      widenTile(buffer, tile.bStride, b, {tile.depth, columns});
    }
    kernels.multiply(tile, block.height);
  }

  /// Weights mostly come from memory, so the tiles of one stretch share the fetching of the next between them.
  void prefetchNext(GemmTile& tile, const GemmBlock& block, std::int64_t k, std::int64_t left) const {
    const bool isLastOfBlock = left + width_ >= block.right;
    const std::int64_t nextK = isLastOfBlock ? k + tile.depth : k;
    const Plane next = nextK == gemm_.end
                           ? operands_.b(block.item, gemm_.first, block.right < gemm_.out.shape()[3] ? block.right : 0)
                           : operands_.b(block.item, nextK, isLastOfBlock ? block.left : left + width_);
    tile.prefetch = reinterpret_cast<const char*>(next.data);
    tile.prefetchStep =
        std::min<std::int64_t>(ceilDiv(next.rowStride * itemSize(next.dtype), ceilDiv(block.height, kTileRows)), 64);
  }

  const Gemm& gemm_;
  GemmOperands operands_;
  SplitActivation activation_;
  std::int64_t width_;
  bool isExact_ = isExact();
  bool isInPlace_;  // Whether the sums are kept in the result itself.
};

}  // namespace

void multiply(const Gemm& gemm) {
  if (!multiplyOnAmx(gemm)) VectorGemm(gemm).run();
}

}  // namespace tenon::cpu
