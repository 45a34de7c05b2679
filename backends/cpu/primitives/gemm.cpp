#include "primitives/gemm.hpp"

#include <atomic>
#include <memory>

#include <tenon/backend/run_scope.hpp>
#include <tenon/backend/tensor_impl.hpp>

#include "primitives/gemm_tile.hpp"
#include "primitives/map.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

using backend::ceilDiv;

// A block of rows, a stretch of some panels and their results share the second-level cache.
constexpr std::int64_t kBlockDepth = 256;
constexpr std::int64_t kMaxBlockTiles = 24;
constexpr std::int64_t kMaxBlockColumns = 512;

/// Multiplications that make it worth waking another thread.
constexpr std::int64_t kGemmGrain = 1 << 17;

/// For operands that have to be rearranged. They are too large for a thread with a small stack.
struct GemmBuffers {
  alignas(64) std::array<float, kMaxBlockTiles * kTileRows * kBlockDepth> rows;
  alignas(64) std::array<float, kBlockDepth * kMaxPanelWidth> panel;
};

GemmBuffers& threadsBuffers() {
  thread_local const std::unique_ptr<GemmBuffers> kBuffers = std::make_unique_for_overwrite<GemmBuffers>();
  return *kBuffers;
}

/// Some rows of some panels, all of which one thread works out.
struct GemmBlock {
  std::int64_t item;
  std::int64_t top;
  std::int64_t height;
  std::int64_t firstPanel;
  std::int64_t endPanel;
};

/// The work is a sequence of tiles: down a block of rows, then across the panels, then on to the next block. Each
/// thread takes one stretch of it, so all have the same share whatever the shape.
class BlockedGemm {
 public:
  explicit BlockedGemm(const Gemm& gemm)
      : gemm_(gemm),
        b_(backend::data<float>(gemm.b)),
        bias_(gemm.epilogue.bias ? backend::data<float>(*gemm.epilogue.bias) : nullptr),
        residual_(gemm.epilogue.residual ? backend::data<float>(*gemm.epilogue.residual) : nullptr),
        width_(gemmKernels().panelWidth),
        panels_(ceilDiv(gemm.n, width_)),
        tiles_(ceilDiv(gemm.m, kTileRows)),
        blockTiles_(ceilDiv(tiles_, ceilDiv(tiles_, kMaxBlockTiles))),
        activate_(laterActivation(gemm.epilogue.activation)) {}

  void run() {
    const std::int64_t grain = ceilDiv(kGemmGrain, kTileRows * width_ * (gemm_.end - gemm_.first));
    const std::int64_t count = gemm_.batch * tiles_ * panels_;
    backend::parallelFor(count, grain, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t unchecked = 0; begin < end && !isCancelled_.load(std::memory_order_relaxed);) {
        const GemmBlock block = blockAt(begin, end - begin);
        multiplyBlock(block);
        const std::int64_t done = ceilDiv(block.height, kTileRows) * (block.endPanel - block.firstPanel);
        begin += done;
        unchecked += done;
        if (unchecked > 256 * grain) unchecked = 0, stopAllIfCancelled();
      }
    });
  }

 private:
  /// The largest block that starts at a tile and has no more than `count`.
  [[nodiscard]] GemmBlock blockAt(std::int64_t position, std::int64_t count) const {
    const std::int64_t inItem = position % (tiles_ * panels_);
    const std::int64_t blockTop = inItem / (blockTiles_ * panels_) * blockTiles_;
    const std::int64_t height = std::min(blockTiles_, tiles_ - blockTop);
    const std::int64_t panel = (inItem - blockTop * panels_) / height;
    const std::int64_t tile = (inItem - blockTop * panels_) % height;
    const std::int64_t whole = tile > 0 ? 0 : std::min({count / height, panels_ - panel, kMaxBlockColumns / width_});
    const std::int64_t top = (blockTop + tile) * kTileRows;
    return {position / (tiles_ * panels_), top, std::min(std::min(height - tile, count) * kTileRows, gemm_.m - top),
            panel, panel + std::max<std::int64_t>(whole, 1)};
  }

  void multiplyBlock(const GemmBlock& block) const {
    auto& [rowBuffer, panelBuffer] = threadsBuffers();
    const std::int64_t corner = (block.item * gemm_.m + block.top) * gemm_.n;
    GemmTile tile{};
    tile.outStride = gemm_.n;
    for (std::int64_t k = gemm_.first; k < gemm_.end; k += tile.depth) {
      tile.depth = std::min(kBlockDepth - k % kBlockDepth, gemm_.end - k);
      const bool isLast = k + tile.depth == gemm_.end;
      const GemmRows::Block rows = gemm_.a.read(block.item, block.top, block.height, k, tile.depth, rowBuffer.data());
      tile.aStride = rows.stride;
      tile.accumulates = k > gemm_.first;
      tile.rectifies = isLast && gemm_.epilogue.activation == Activation::Relu;
      for (std::int64_t panel = block.firstPanel; panel < block.endPanel; ++panel) {
        const std::int64_t left = panel * width_;
        tile.columns = std::min(width_, gemm_.n - left);
        tile.a = rows.data;
        tile.out = gemm_.out + corner + left;
        tile.bias = isLast && bias_ != nullptr ? bias_ + left : nullptr;
        tile.residual = isLast && residual_ != nullptr ? residual_ + corner + left : nullptr;
        gemm_.isPacked ? pointAtPanel(tile, block, panel, k) : readPanel(tile, block, left, k, panelBuffer.data());
        multiplyDown(tile, block.height);
      }
    }
    const std::int64_t left = block.firstPanel * width_;
    for (std::int64_t row = 0; activate_ != nullptr && row < block.height; ++row) {
      auto* const sums = reinterpret_cast<std::byte*>(gemm_.out + corner + row * gemm_.n + left);
      activate_->apply(sums, &sums, std::min(block.endPanel * width_, gemm_.n) - left);
    }
  }

  /// Weights mostly come from memory, so the tiles of one stretch share the fetching of the next between them.
  void pointAtPanel(GemmTile& tile, const GemmBlock& block, std::int64_t panel, std::int64_t k) const {
    const auto at = [&](std::int64_t index, std::int64_t row) {
      return b_ + (index * gemm_.b.shape()[1] + row) * width_;
    };
    tile.b = at(panel, k);
    tile.bStride = width_;
    const bool isLastOfBlock = panel + 1 == block.endPanel;
    const std::int64_t nextK = isLastOfBlock ? k + tile.depth : k;
    const float* const next = nextK == gemm_.end ? at(block.endPanel % panels_, gemm_.first)
                                                 : at(isLastOfBlock ? block.firstPanel : panel + 1, nextK);
    tile.prefetch = reinterpret_cast<const char*>(next);
    tile.prefetchStep = std::min<std::int64_t>(ceilDiv(width_ * 4, ceilDiv(block.height, kTileRows)), 64);
  }

  /// Copies a part of a plain matrix, unless its rows are close together or are read only once.
  void readPanel(GemmTile& tile, const GemmBlock& block, std::int64_t left, std::int64_t k, float* buffer) const {
    const Strides& strides = gemm_.b.strides();
    float* const first = b_ + block.item * strides[0] + k * strides[1] + left * strides[2];
    const bool isUsable = strides[2] == 1 && tile.columns % gemmKernels().lanes == 0;
    tile.prefetch = reinterpret_cast<const char*>(first);
    tile.prefetchStep = 0;
    if (isUsable && (strides[1] <= 2 * width_ || block.height <= kTileRows)) {
      tile.b = first;
      tile.bStride = strides[1];
      return;
    }
    tile.b = buffer;
    tile.bStride = ceilDiv(tile.columns, gemmKernels().lanes) * gemmKernels().lanes;
    if (tile.bStride > tile.columns) std::fill_n(buffer, tile.depth * tile.bStride, 0);  // Or they could be subnormal.
    copyTile({reinterpret_cast<std::byte*>(buffer), DType::Float32, tile.bStride},
             {reinterpret_cast<std::byte*>(first), DType::Float32, strides[1], strides[2]}, {tile.depth, tile.columns});
  }

  static void multiplyDown(GemmTile& tile, std::int64_t height) {
    const GemmKernels& kernels = gemmKernels();
    const std::int64_t vectors = ceilDiv(tile.columns, kernels.lanes);
    for (std::int64_t rows = 0; height > 0; height -= rows) {
      // A tile of one or two rows would wait for its loads, so the last two share their rows evenly.
      rows = height > kTileRows && height < 2 * kTileRows ? ceilDiv(height, 2) : std::min(height, kTileRows);
      kernels.bySize[rows - 1][vectors - 1](tile);
      tile.a += rows * tile.aStride;
      tile.out += rows * tile.outStride;
      if (tile.residual != nullptr) tile.residual += rows * tile.outStride;
      tile.prefetch += tile.prefetchStep * tile.depth;
    }
  }

  /// Only the calling thread hears of it.
  void stopAllIfCancelled() try { backend::throwIfCancelled(); } catch (...) {
    isCancelled_ = true;
    throw;
  }

  const Gemm& gemm_;
  float* b_;
  const float* bias_;
  const float* residual_;
  std::int64_t width_;
  std::int64_t panels_;
  std::int64_t tiles_;  // Down one item.
  std::int64_t blockTiles_;
  const RowFunction* activate_;
  std::atomic<bool> isCancelled_ = false;
};

}  // namespace

MatrixRows::MatrixRows(const Tensor& a) : data_(backend::data<float>(a)), strides_(a.strides()) {}

GemmRows::Block MatrixRows::read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first,
                                 std::int64_t depth, float* buffer) const {
  float* const corner = data_ + item * strides_[0] + top * strides_[1] + first * strides_[2];
  if (strides_[2] == 1) return {corner, strides_[1]};
  copyTile({reinterpret_cast<std::byte*>(buffer), DType::Float32, depth},
           {reinterpret_cast<std::byte*>(corner), DType::Float32, strides_[1], strides_[2]}, {height, depth});
  return {buffer, depth};
}

void multiply(const Gemm& gemm) { BlockedGemm(gemm).run(); }

}  // namespace tenon::cpu
