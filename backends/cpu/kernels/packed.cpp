#include <algorithm>
#include <array>
#include <cstring>

#include <tenon/kernels/packed.hpp>

#include "backend.hpp"
#include "primitives/gemm.hpp"
#include "primitives/gemm_tile.hpp"

namespace tenon::cpu {
namespace {

/// A convolution's windows as the rows of a matrix, which exists a block at a time. There are always three spatial
/// axes here, of which the first may be of extent 1.
class WindowRows final : public GemmRows {
 public:
  WindowRows(const Tensor& out, const Tensor& x, const kernels::Windows& windows)
      : data_(backend::data<float>(x)),
        itemStride_(x.strides()[0]),
        channels_(x.size(1)),
        channelStride_(channels_ > 1 ? x.strides()[1] : 1) {
    for (int from = 0, to = 3 - windows.rank(); from < windows.rank(); ++from, ++to) {
      axes_[to] = {x.size(from + 2),     x.strides()[from + 2],  out.size(from + 2),  windows.kernel[from],
                   windows.stride[from], windows.dilation[from], windows.before[from]};
    }
  }

  [[nodiscard]] Block read(std::int64_t /*item*/, std::int64_t top, std::int64_t height, std::int64_t first,
                           std::int64_t depth, float* buffer) const override {
    const Axis& last = axes_[2];
    // Taps that lie side by side in memory are copied as one run.
    const bool tapsAdjoin = channelStride_ == 1 && last.dilation == 1 && last.step == channels_;
    const std::int64_t runLength = tapsAdjoin ? last.taps * channels_ : channels_;
    for (std::int64_t column = first, count = 0; column < first + depth; column += count) {
      const std::int64_t skipped = column % runLength;
      count = std::min(runLength - skipped, first + depth - column);
      const Run run{tapAt((column - skipped) / channels_), skipped, count, tapsAdjoin};
      for (std::int64_t row = 0; row < height;)
        row += copyAlongLine(run, top + row, height - row, buffer + row * depth + column - first, depth);
    }
    return {buffer, depth};
  }

  /// The columns outside which every window has only padding, going by the first of the real spatial axes.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> liveColumns(int rank) const {
    const Axis& axis = axes_[3 - rank];
    const std::int64_t perTap = channels_ * axes_[0].taps * axes_[1].taps * axes_[2].taps / axis.taps;
    const std::int64_t gap = axis.before - (axis.places - 1) * axis.stride;
    const std::int64_t first = std::clamp<std::int64_t>(backend::ceilDiv(gap, axis.dilation), 0, axis.taps - 1);
    const std::int64_t end =
        std::clamp(backend::ceilDiv(axis.length + axis.before, axis.dilation), first + 1, axis.taps);
    return {first * perTap, end * perTap};
  }

 private:
  struct Axis {
    std::int64_t length = 1;
    std::int64_t step = 0;  ///< In memory.
    std::int64_t places = 1;
    std::int64_t taps = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t before = 0;

    [[nodiscard]] std::int64_t cell(std::int64_t place, std::int64_t tap) const {
      return place * stride + tap * dilation - before;
    }
    [[nodiscard]] bool holds(std::int64_t cell) const { return cell >= 0 && cell < length; }
  };
  using Tap = std::array<std::int64_t, 3>;

  /// `count` columns of a window, which start `skipped` after the first channel of a tap.
  struct Run {
    Tap tap;
    std::int64_t skipped;
    std::int64_t count;
    bool spansTaps;
  };

  [[nodiscard]] Tap tapAt(std::int64_t index) const {
    return {index / axes_[2].taps / axes_[1].taps, index / axes_[2].taps % axes_[1].taps, index % axes_[2].taps};
  }

  /// Copies the run of each window from `row` to the end of its line, or of `most` of them, and gives how many.
  std::int64_t copyAlongLine(const Run& run, std::int64_t row, std::int64_t most, float* to,
                             std::int64_t toStride) const {
    const auto& [outer, middle, last] = axes_;
    const std::int64_t line = row / last.places;
    const std::int64_t start = row % last.places;
    const std::int64_t rows = std::min(last.places - start, most);
    const std::int64_t plane = line / middle.places;
    const std::int64_t z = outer.cell(plane % outer.places, run.tap[0]);
    const std::int64_t y = middle.cell(line % middle.places, run.tap[1]);
    const bool isInside = outer.holds(z) && middle.holds(y);
    const std::int64_t lineStart = plane / outer.places * itemStride_ + z * outer.step + y * middle.step;
    for (std::int64_t place = start; place < start + rows; ++place, to += toStride) {
      const std::int64_t cell = last.cell(place, run.tap[2]);
      // The columns of the run from `begin` to `end` are within the image.
      std::int64_t begin = 0;
      std::int64_t end = isInside && (run.spansTaps || last.holds(cell)) ? run.count : 0;
      if (run.spansTaps) {
        end = std::clamp<std::int64_t>((last.length - cell) * channels_ - run.skipped, 0, end);
        begin = std::clamp<std::int64_t>(-cell * channels_ - run.skipped, 0, end);
      }
      if (end - begin < run.count) std::fill_n(to, run.count, 0);
      const std::int64_t at = lineStart + cell * last.step + run.skipped * channelStride_;
      if (channelStride_ == 1 && begin < end) {
        std::memcpy(to + begin, data_ + at + begin, static_cast<std::size_t>(end - begin) * sizeof(float));
      } else {
        for (std::int64_t i = begin; i < end; ++i) to[i] = data_[at + i * channelStride_];
      }
    }
    return rows;
  }

  const float* data_;
  std::int64_t itemStride_;
  std::int64_t channels_;
  std::int64_t channelStride_;
  std::array<Axis, 3> axes_{};
};

bool packedLinear(Context& /*context*/, Tensor& out, const Tensor& a, const Tensor& panels,
                  const kernels::Epilogue& epilogue) {
  if (backend::isDryRun()) return true;
  multiply({backend::data<float>(out), 1, out.size(1), out.size(2), MatrixRows(a), panels, true, epilogue});
  return true;
}

bool packedConv(Context& /*context*/, Tensor& out, const Tensor& x, const Tensor& panels,
                const kernels::Windows& windows, std::int64_t /*groups*/, const kernels::Epilogue& epilogue) {
  if (backend::isDryRun()) return true;
  const std::int64_t places = out.size() / out.size(1);
  const bool isPointwise = windows.kernel.product() == 1 && windows.stride.product() == 1 &&
                           x.size() == places * x.size(1) && x.strides()[1] == 1;
  if (isPointwise) {
    const Tensor rows = x.withLayout({{1, places, x.size(1)}, {0, x.size(1), 1}, x.layout().offset});
    multiply({backend::data<float>(out), 1, places, out.size(1), MatrixRows(rows), panels, true, epilogue});
  } else {
    const WindowRows rows(out, x, windows);
    const auto [first, end] = rows.liveColumns(windows.rank());
    multiply({backend::data<float>(out), 1, places, out.size(1), rows, panels, true, epilogue, first, end});
  }
  return true;
}

const Registrar<kernels::PanelWidth> widthRegistrar(kName, {DType::Float32}, [] { return gemmKernels().panelWidth; });
const Registrar<kernels::PackedLinear> packedLinearRegistrar(kName, {DType::Float32}, packedLinear);
const Registrar<kernels::PackedConv> packedConvRegistrar(kName, {DType::Float32}, packedConv);

}  // namespace
}  // namespace tenon::cpu
