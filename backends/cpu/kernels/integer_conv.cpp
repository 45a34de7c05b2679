// A thread copies a block of windows side by side, which costs little at a byte a value, and multiplies them by one
// panel after another over the whole depth. So no sum leaves the first-level cache before it is a result.

#include <algorithm>
#include <optional>

#include <hwy/aligned_allocator.h>

#include <tenon/kernels/optional_data.hpp>

#include "backend.hpp"
#include "kernels/requantize.hpp"
#include "primitives/amx.hpp"
#include "primitives/gemm_blocks.hpp"
#include "primitives/integer_tile.hpp"
#include "primitives/thread_buffers.hpp"
#include "primitives/window_codes.hpp"

namespace tenon::cpu {
namespace {

using backend::ceilDiv;

constexpr std::int64_t kMaxIntegerRows = 128;

struct IntegerBuffers {
  alignas(64) std::array<std::int32_t, kMaxIntegerRows * kIntegerPanel> sums;
  std::array<std::int32_t, kMaxIntegerRows> totals;
  hwy::AlignedVector<std::uint8_t> rows;
  std::vector<const std::uint8_t*> cells;
};

class IntegerConvolution {
 public:
  IntegerConvolution(const Tensor& out, const Tensor& x, const kernels::IntegerWeight& weight,
                     const kernels::Windows& windows, const kernels::Requantization& given,
                     const kernels::Epilogue& epilogue)
      : weight_(weight),
        rows_(out.size() / out.size(1)),
        depth_(weight.depth()),
        isSigned_(x.dtype() == DType::Int8),
        usesAmx_(rows_ > 4 && !weight.isDepthwise() && hasAmx()),
        shift_(weight.isDepthwise() || isSigned_ == integerKernels().takesSigned ? 0
               : isSigned_                                                       ? 128
                                                                                 : -128),
        padding_(given.inputZeroPoint ? *backend::data<std::uint8_t>(*given.inputZeroPoint) : 0),
        windows_(out, x, windows, padding_),
        results_{{backend::data(out), out.dtype(), out.size(1)},
                 (isSigned_ ? std::int32_t{static_cast<std::int8_t>(padding_)} : padding_) + shift_,
                 static_cast<std::int32_t>(depth_),
                 backend::data<std::int32_t>(weight.sums),
                 kernels::dataOrNull<std::int32_t>(given.weightZeroPoints),
                 kernels::dataOrNull<std::int32_t>(given.bias),
                 kernels::dataOrNull<float>(given.scales),
                 kernels::dataOrNull<float>(epilogue.bias),
                 given.inputScale ? *kernels::dataOrNull<float>(given.inputScale) : 1,
                 kernels::dataOrNull<float>(epilogue.residual),
                 SplitActivation(epilogue.activation),
                 given.range} {}

  void multiply() const {
    constexpr std::int64_t kMaxBlockBytes = 512 << 10;  // A block stays in the second-level cache, beside two panels.
    const std::int64_t padded = ceilDiv(depth_, kIntegerStep) * kIntegerStep;
    // An odd number of cache lines, so that the rows fall in different sets.
    const std::int64_t stride = ceilDiv(padded * integerKernels().expansion + WindowCodes::kOverrun, 64) * 64 | 64;
    const std::int64_t height = blockHeight(kMaxBlockBytes / stride);
    const std::int64_t down = ceilDiv(rows_, height);
    const std::int64_t across = weight_.panels.size(1);
    const std::int64_t outputs = weight_.shape[0] / weight_.groups;
    const auto* const panels = backend::data<std::int8_t>(weight_.panels);
    const std::int64_t work = std::max<std::int64_t>(std::min(height, rows_), 16) * kIntegerPanel * (depth_ + 128);
    backend::parallelFor(
        weight_.groups * down * across, ceilDiv(usesAmx_ ? 1 << 22 : 1 << 20, work), [&](auto begin, auto end) {
          auto& buffers = threadsOwn<IntegerBuffers>();
          if (std::ssize(buffers.rows) < height * stride) buffers.rows.resize(height * stride);
          std::optional<TileScope> tiles;
          if (usesAmx_) tiles.emplace();
          for (std::int64_t task = begin; task < end; ++task) {
            const std::int64_t group = task / across / down;
            const std::int64_t top = task / across % down * height;
            const std::int64_t panel = task % across;
            const Tile size{std::min(height, rows_ - top), std::min(kIntegerPanel, outputs - panel * kIntegerPanel)};
            if (task == begin || panel == 0) readRows(buffers, stride, padded, group, top, size.rows);
            const auto panelAt = [&](std::int64_t i) {
              return panels + (group * across + i % across) * padded * kIntegerPanel;
            };
            (usesAmx_ ? multiplyIntegersOnAmx
                      : integerKernels().multiply)({buffers.sums.data(), buffers.rows.data(), stride, size.rows,
                                                    panelAt(panel), depth_, panelAt(panel + 1)});
            results_.write(buffers.sums.data(), results_.weightZeroPoints != nullptr ? buffers.totals.data() : nullptr,
                           top, group * outputs + panel * kIntegerPanel, size);
          }
        });
  }

  /// `filters` is scratch space of [panels, taps, 32].
  void convolveChannels(std::int32_t* filters) const {
    const std::int64_t channels = weight_.shape[0];
    const std::int64_t across = weight_.panels.size(1);
    for (std::int64_t i = 0; i < across * depth_; ++i) {
      const std::int64_t first = i / depth_ * kIntegerPanel;
      const std::int64_t tap = i % depth_;
      const auto* const from = backend::data<std::int8_t>(weight_.panels) +
                               (first * weight_.panels.shape()[2] + tap / 4 * kIntegerPanel) * 4 + tap % 4;
      const std::int32_t* const shifts = results_.weightZeroPoints;
      for (std::int64_t c = 0, count = std::min(kIntegerPanel, channels - first); c < count; ++c)
        filters[i * kIntegerPanel + c] = (from[4 * c] - (shifts != nullptr ? shifts[first + c] : 0)) & 0xFFFF;
    }
    const std::int64_t height = blockHeight(4096 / depth_);
    const std::int64_t grain = ceilDiv(1 << 17, std::min(height, rows_) * kIntegerPanel * depth_);
    backend::parallelFor(ceilDiv(rows_, height) * across, grain, [&](std::int64_t begin, std::int64_t end) {
      auto& buffers = threadsOwn<IntegerBuffers>();
      if (std::ssize(buffers.cells) < height * depth_) buffers.cells.resize(height * depth_);
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t top = task / across * height;
        const std::int64_t first = task % across * kIntegerPanel;
        const Tile size{std::min(height, rows_ - top), std::min(kIntegerPanel, channels - first)};
        if (task == begin || first == 0) windows_.point(buffers.cells.data(), top, size.rows);
        integerKernels().depthwise({buffers.sums.data(), buffers.cells.data(), size.rows, depth_, first, size.columns,
                                    filters + first * depth_},
                                   isSigned_);
        results_.write(buffers.sums.data(), nullptr, top, first, size);
      }
    });
  }

 private:
  /// Blocks are of nearly one height, which is `most` at most if that can be.
  [[nodiscard]] std::int64_t blockHeight(std::int64_t most) const {
    const std::int64_t tiles = ceilDiv(rows_, kIntegerRows);
    return ceilDiv(tiles, ceilDiv(tiles, std::clamp(most, kIntegerRows, kMaxIntegerRows) / kIntegerRows)) *
           kIntegerRows;
  }

  void readRows(IntegerBuffers& buffers, std::int64_t stride, std::int64_t padded, std::int64_t group, std::int64_t top,
                std::int64_t height) const {
    const IntegerKernels& kernels = integerKernels();
    windows_.copy(buffers.rows.data(), stride, top, height, group * weight_.shape[1], weight_.shape[1]);
    for (std::int64_t row = 0; row < height; ++row) {
      std::uint8_t* const codes = &buffers.rows[row * stride];
      if (results_.weightZeroPoints != nullptr)
        buffers.totals[row] = static_cast<std::int32_t>(kernels.total(codes, depth_, isSigned_) + shift_ * depth_);
      if (shift_ != 0 || kernels.expansion > 1) kernels.prepare(codes, padded, shift_ != 0);
    }
  }

  const kernels::IntegerWeight& weight_;
  std::int64_t rows_;
  std::int64_t depth_;
  bool isSigned_;
  bool usesAmx_;        // A CPU that has it has VNNI, whose rows have the same form.
  std::int32_t shift_;  // What flipping their top bits adds to the codes, if the kernel takes the other kind.
  std::uint8_t padding_;
  WindowCodes windows_;
  Requantizer results_;
};

bool integerConv(Context& context, Tensor& out, const Tensor& x, const kernels::IntegerWeight& weight,
                 const kernels::Windows& windows, const kernels::Requantization& requantization,
                 const kernels::Epilogue& epilogue) {
  if (!kernels::IntegerConv::takes(out.dtype(), epilogue)) return false;
  std::int32_t* const filters = weight.isDepthwise()
                                    ? backend::data<std::int32_t>(context.temporary(
                                          {weight.panels.size(1), weight.depth(), kIntegerPanel}, DType::Int32))
                                    : nullptr;
  if (backend::isDryRun()) return true;
  const IntegerConvolution convolution(out, x, weight, windows, requantization, epilogue);
  weight.isDepthwise() ? convolution.convolveChannels(filters) : convolution.multiply();
  return true;
}

const Registrar<kernels::IntegerConv> integerConvRegistrar(kName, kernels::IntegerConv::kResults, integerConv);

}  // namespace
}  // namespace tenon::cpu
