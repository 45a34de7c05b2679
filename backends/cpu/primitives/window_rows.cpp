#include "primitives/window_rows.hpp"

#include <algorithm>

#include "primitives/gemm_blocks.hpp"

namespace tenon::cpu {
namespace {

alignas(64) constexpr std::array<float, kBlockDepth> kPadding{};

}  // namespace

WindowRows::WindowRows(const Tensor& out, const Tensor& x, const kernels::Windows& windows, std::int64_t groups)
    : image_{backend::data(x), x.dtype(), 0, x.size(1) > 1 ? x.strides()[1] : 1},
      batchStride_(x.strides()[0]),
      channels_(x.size(1) / groups),
      groups_(groups),
      rank_(windows.rank()),
      axes_(windowAxes(out, x, windows)),
      tapsAdjoin_(image_.stride == 1 && axes_[2].dilation == 1 && axes_[2].step == channels_) {}

void WindowRows::read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first, std::int64_t depth,
                      RowRuns& runs) const {
  const auto& [outer, middle, last] = axes_;
  const std::int64_t runLength = tapsAdjoin_ ? last.taps * channels_ : channels_;
  const bool points = image_.dtype == DType::Float32 && image_.stride == 1 && runLength >= RowRuns::kMinLength;
  runs.count = 0;
  for (std::int64_t column = first, count = 0; column < first + depth; column += count) {
    const std::int64_t skipped = column % runLength;
    const std::int64_t tap = (column - skipped) / channels_;
    count = std::min(runLength - skipped, first + depth - column);
    const Run run{{tap / last.taps / middle.taps, tap / last.taps % middle.taps, tap % last.taps}, skipped, count};
    const std::int64_t plane = top / last.places / middle.places;
    Line line{(item / groups_ + plane / outer.places) * batchStride_ + item % groups_ * channels_ * image_.stride,
              {plane % outer.places, top / last.places % middle.places, top % last.places},
              0};
    for (std::int64_t row = 0; row < height; row += line.count) {
      line.count = std::min(last.places - line.place[2], height - row);
      readRun(line, run, points ? &runs.starts[runs.count * height + row] : nullptr,
              &runs.copies[row * depth + column - first], depth);
      line.place[2] = 0;
      if (++line.place[1] == middle.places) line.place[1] = 0, ++line.place[0];
      if (line.place[0] == outer.places) line.place[0] = 0, line.offset += batchStride_;
    }
    if (points) runs.lengths[runs.count++] = count;
  }
  if (!points) runs.setMatrix(runs.copies.data(), depth, height, depth);
}

void WindowRows::readRun(const Line& line, const Run& run, const float** starts, float* copies,
                         std::int64_t stride) const {
  const auto& [outer, middle, last] = axes_;
  const std::int64_t z = outer.cell(line.place[0], run.tap[0]);
  const std::int64_t y = middle.cell(line.place[1], run.tap[1]);
  const bool isInside = outer.holds(z) && middle.holds(y);
  const std::int64_t lineStart = line.offset + z * outer.step + y * middle.step + run.skipped * image_.stride;
  const auto* const floats = reinterpret_cast<const float*>(image_.data);
  std::int64_t cell = last.cell(line.place[2], run.tap[2]);
  // The windows from `firstWhole` to `endWhole` lie within the image, and only need to be pointed at.
  const auto windowsBelow = [&](std::int64_t bound) {
    return std::clamp<std::int64_t>(backend::ceilDiv(bound - cell, last.stride), 0, line.count);
  };
  const std::int64_t firstWhole = windowsBelow(0);
  const std::int64_t endWhole =
      starts != nullptr && isInside ? windowsBelow(last.length - (tapsAdjoin_ ? last.taps - 1 : 0)) : 0;
  const std::int64_t origin = lineStart + cell * last.step;
  const std::int64_t pitch = last.stride * last.step;
  for (std::int64_t i = firstWhole; i < endWhole; ++i) starts[i] = floats + (origin + i * pitch);

  for (std::int64_t i = 0; i < line.count; ++i, cell += last.stride, copies += stride) {
    if (const std::int64_t whole = endWhole - i; i == firstWhole && whole > 0) {
      if (endWhole == line.count) break;
      i += whole, cell += whole * last.stride, copies += whole * stride;
    }
    // The columns of the run from `begin` to `end` are within the image.
    std::int64_t begin = 0;
    std::int64_t end = isInside && (tapsAdjoin_ || last.holds(cell)) ? run.count : 0;
    if (tapsAdjoin_) {
      end = std::clamp<std::int64_t>((last.length - cell) * channels_ - run.skipped, 0, end);
      begin = std::clamp<std::int64_t>(-cell * channels_ - run.skipped, 0, end);
    }
    const std::int64_t at = lineStart + cell * last.step;
    if (starts != nullptr) {
      starts[i] = end - begin == run.count ? floats + at : begin == end ? kPadding.data() : copies;
      if (starts[i] != copies) continue;
    }
    if (end - begin < run.count) std::fill_n(copies, run.count, 0);
    if (begin == end) continue;
    if (image_.dtype != DType::Float32 || end - begin >= RowRuns::kMinLength) {
      widenTile(copies + begin, 0, image_.at(at + begin * image_.stride), {1, end - begin});
    } else {
      for (std::int64_t k = begin; k < end; ++k) copies[k] = floats[at + k * image_.stride];
    }
  }
}

std::pair<std::int64_t, std::int64_t> WindowRows::liveColumns() const {
  const WindowAxis& axis = axes_[3 - rank_];
  const std::int64_t perTap = channels_ * axes_[0].taps * axes_[1].taps * axes_[2].taps / axis.taps;
  const std::int64_t gap = axis.before - (axis.places - 1) * axis.stride;
  const std::int64_t first = std::clamp<std::int64_t>(backend::ceilDiv(gap, axis.dilation), 0, axis.taps - 1);
  const std::int64_t end = std::clamp(backend::ceilDiv(axis.length + axis.before, axis.dilation), first + 1, axis.taps);
  return {first * perTap, end * perTap};
}

}  // namespace tenon::cpu
