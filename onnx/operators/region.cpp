// Pooling over regions of interest. Each bin of a region draws on a grid of samples, which are gathered as whole rows
// of channels. Along one axis the samples lie as [regions, bins, samples].

#include <algorithm>
#include <array>
#include <cmath>

#include <tenon/backend/run_scope.hpp>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// A value for each sample down, or across, shaped to broadcast to [regions, down, samples, across, samples].
Tensor down(const Tensor& x) { return x.unsqueeze(3).unsqueeze(4); }
Tensor across(const Tensor& x) { return x.unsqueeze(1).unsqueeze(1); }

/// The pixels of a batch of images.
class Pixels {
 public:
  Pixels(const Tensor& x, const Tensor& images)
      : height_(x.size(2)),
        width_(x.size(3)),
        rows_(flattened(x.permute({0, 2, 3, 1}).contiguous(), 3)),
        images_(take(iota(x.size(0), x.device()), withoutWrapping(images), 0)) {}  // That checks them.

  /// As [regions, down, samples, across, samples, channels], for some of the regions.
  [[nodiscard]] Tensor at(const Slice& regions, const Tensor& y, const Tensor& x) const {
    const Tensor lines = alongAxis(images_.slice(0, regions), 0, 3) * height_ + y.slice(0, regions);
    return widened(take(rows_, down(lines) * width_ + across(x.slice(0, regions)), 0));
  }

  /// Calls `pool` for a few regions at a time, which keeps their samples in a few megabytes, and gives all the results
  /// as [regions, channels, down, across]. `y` and `x` are the samples along each axis.
  [[nodiscard]] Tensor pooled(const Tensor& y, const Tensor& x, const std::function<Tensor(const Slice&)>& pool) const {
    const std::int64_t budget = rows_.device().isHost() ? 1 << 20 : 1 << 25;  // Elements.
    const Tensor result({images_.size(), y.size(1), x.size(1), rows_.size(1)}, rows_.dtype(), rows_.device());
    std::int64_t step = budget;
    for (const std::int64_t extent : {y.size(1), y.size(2), x.size(1), x.size(2), rows_.size(1)})
      step = std::max<std::int64_t>(step / std::max<std::int64_t>(extent, 1), 1);
    for (std::int64_t first = 0; first < images_.size(); first += step) {
      backend::throwIfCancelled();
      result.slice(0, {first, first + step}).copyCast(pool({first, first + step}));
    }
    return result.permute({0, 3, 1, 2});
  }

 private:
  std::int64_t height_;
  std::int64_t width_;
  Tensor rows_;
  Tensor images_;
};

/// The greatest of some counts of samples, which the host waits for.
std::int64_t maxSamples(const Tensor& counts, std::int64_t bins, std::int64_t length) {
  const double most = counts.size() > 0 ? max(counts).item<double>() : 1;
  if (!(most * static_cast<double>(bins) <= static_cast<double>(8 * (length + bins) + 1024)))
    fail<ValueError>("a region has {} samples in each of {} bins, along an axis of {}", most, bins, length);
  return std::max<std::int64_t>(static_cast<std::int64_t>(std::max(most, 0.0)), 1);
}

class RoiAlign {
 public:
  explicit RoiAlign(NodeInfo& node)
      : bins_{node.count("output_height", 1, 1), node.count("output_width", 1, 1)},
        ratio_(node.count("sampling_ratio", 0, 0)),
        scale_(node.number("spatial_scale", 1)),
        takesMaximum_(node.choice<bool>("mode", {"avg", "max"})),
        isHalfPixel_(!node.choice<bool>("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) &&
                     (node.opset >= 16 || node.find<std::string>("coordinate_transformation_mode"))) {
    if (ratio_ == 0) node.setDataDependent();  // Each region then has as many samples as it covers pixels.
  }

  Outputs operator()(Call& in) const {
    requireRank("the input", in[0], 4, 4);
    requireShape("the regions", in[1], {-1, 4});
    requireShape("the batch indices", in[2], {in[1].size(0)});
    const Pixels pixels(in[0], in[2]);
    const Samples y = samplesAlong(0, in);
    const Samples x = samplesAlong(1, in);
    return pixels.pooled(y.isReal, x.isReal, [&](const Slice& regions) {
      const auto both = [&](const Tensor& a, const Tensor& b) {
        return (down(a.slice(0, regions)) * across(b.slice(0, regions))).unsqueeze(5);
      };
      Tensor values;
      for (std::size_t corner = 0; corner < 4; ++corner) {
        const std::size_t i = corner / 2;
        const std::size_t j = corner % 2;
        const Tensor term = pixels.at(regions, y.cells.at(i), x.cells.at(j)) * both(y.weights.at(i), x.weights.at(j));
        values = corner == 0 ? term : takesMaximum_ ? maximum(values, term) : values + term;
      }
      const Tensor counts = alongAxis((y.counts * x.counts).slice(0, regions), 0, 4);
      if (!takesMaximum_) return sum(sum(values, {2}), {3}) / maximum(counts, 1);
      return where(counts > 0, max(where(both(y.isReal, x.isReal) > 0, values, -INFINITY), {{2, 4}}), 0);
    });
  }

 private:
  /// Each lies between two cells. Those outside the image, or past their region's count, weigh nothing.
  struct Samples {
    std::array<Tensor, 2> cells;
    std::array<Tensor, 2> weights;
    Tensor isReal;
    Tensor counts;
  };

  [[nodiscard]] Samples samplesAlong(int axis, Call& in) const {
    const std::int64_t length = in[0].size(axis + 2);
    const std::int64_t bins = bins_[axis];
    const Tensor corners = widened(in[1]) * scale_ - (isHalfPixel_ ? 0.5 : 0);
    const Tensor start = alongAxis(corners.select(1, 1 - axis), 0, 3);
    const Tensor extent = alongAxis(corners.select(1, 3 - axis), 0, 3) - start;
    const Tensor size = (isHalfPixel_ ? extent : maximum(extent, 1)) / bins;
    const Tensor counts = ratio_ > 0 ? full(size.shape(), ratio_, like(size)) : maximum(ceil(size), 0);
    const Tensor steps = iota(ratio_ > 0 ? ratio_ : maxSamples(counts, bins, length), in.device(), size.dtype());
    const Tensor at = start + iota(bins, in.device(), size.dtype()).unsqueeze(1) * size + (steps + 0.5) * size / counts;
    const Tensor isReal = (steps < counts).expand(at.shape());
    const Tensor isUsed = isReal & (at >= -1) & (at <= length);
    const Tensor inside = clip(where(isUsed, at, 0), 0, length - 1);
    const Tensor first = floor(inside);
    const Tensor cell = first.to(DType::Int64);
    return {{cell, minimum(cell + 1, length - 1)},
            {(1 - (inside - first)) * isUsed, inside - first},
            isReal.to(size.dtype()),
            counts.view({counts.size()})};
  }

  Dims bins_;
  std::int64_t ratio_;
  double scale_;
  bool takesMaximum_;
  bool isHalfPixel_;
};

/// A bin's samples are its cells, and then its last one again. One that has none gives 0.
Kernel loadMaxRoiPool(NodeInfo& node) {
  node.setDataDependent();
  const Dims bins = dimsOf(node.required<Ints>("pooled_shape"));
  if (bins.size() != 2 || std::ranges::min(bins) < 1 || std::ranges::max(bins) > INT32_MAX)
    fail<UnsupportedError>("pooled_shape is {}", bins);
  return [bins, scale = node.number("spatial_scale", 1)](Call& in) {
    requireRank("the input", in[0], 4, 4);
    requireShape("the regions", in[1], {-1, 5});
    const Tensor scaled = widened(in[1]) * scale;
    const Tensor corners = sign(scaled) * floor(abs(scaled) + 0.5);  // Halves round away from 0.
    std::array<Tensor, 2> cells;
    std::array<Tensor, 2> isFilled;
    for (int axis = 0; axis < 2; ++axis) {
      const std::int64_t length = in[0].size(axis + 2);
      const Tensor start = alongAxis(corners.select(1, 2 - axis), 0, 3);
      const Tensor size = maximum(alongAxis(corners.select(1, 4 - axis), 0, 3) - start + 1, 1) / bins[axis];
      const Tensor bin = iota(bins[axis], in.device(), size.dtype()).unsqueeze(1);
      const Tensor first = clip(floor(bin * size) + start, 0, length).to(DType::Int64);
      const Tensor end = clip(ceil((bin + 1) * size) + start, 0, length).to(DType::Int64);
      cells.at(axis) = maximum(minimum(first + iota(maxSamples(end - first, 1, length), in.device()), end - 1), 0);
      isFilled.at(axis) = end > first;
    }
    const Pixels pixels(in[0], in[1].select(1, 0).to(DType::Int64));
    const Tensor maxima = pixels.pooled(cells[0], cells[1], [&](const Slice& regions) {
      return max(pixels.at(regions, cells[0], cells[1]), {{2, 4}});
    });
    return where((isFilled[0] & isFilled[1].transpose()).unsqueeze(1), maxima, 0);
  };
}

}  // namespace

Operators regionOperators() {
  return {
      {"MaxRoiPool", {.since = 1, .minInputs = 2, .maxInputs = 2, .load = loadMaxRoiPool, .grows = true}},
      {"RoiAlign",
       {.since = 10,
        .minInputs = 3,
        .maxInputs = 3,
        .load = [](NodeInfo& node) { return RoiAlign(node); },
        .grows = true}},
  };
}

}  // namespace tenon::onnx
