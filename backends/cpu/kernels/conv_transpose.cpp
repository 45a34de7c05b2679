// A transposed convolution is a product that gives each place's whole window, and then col2im, which adds the windows
// up where they overlap.

#include <algorithm>
#include <array>

#include <tenon/kernels/conv.hpp>

#include "kernels/conv_operands.hpp"
#include "primitives/gemm.hpp"

namespace tenon::cpu {
namespace {

/// How many values of windows are made at a time, if a slice of the input has no more.
constexpr std::int64_t kMaxWindowValues = 1 << 19;

/// A slice is all that shares an index on the first spatial axis.
class Col2Im {
 public:
  Col2Im(const Tensor& out, const Tensor& x, const kernels::Windows& windows, std::int64_t groups)
      : groups_(groups), features_(out.size(1) / groups), taps_(windows.kernel.product()) {
    for (int from = 0; from < windows.rank(); ++from) {
      axes_[from == 0 ? 0 : from + 3 - windows.rank()] = {x.size(from + 2),       out.size(from + 2),
                                                          windows.kernel[from],   windows.stride[from],
                                                          windows.dilation[from], windows.before[from]};
    }
  }

  [[nodiscard]] std::int64_t placesInSlice() const { return axes_[1].places * axes_[2].places; }
  [[nodiscard]] std::int64_t valuesInPlace() const { return groups_ * taps_ * features_; }

  /// Adds the windows of slices `first` to `end`, as [places, groups, taps, features], to one plain image.
  void add(float* image, const float* windows, std::int64_t first, std::int64_t end) const {
    const Axis& axis = axes_[0];
    const std::int64_t low = std::max<std::int64_t>(axis.cell(first, 0), 0);
    const std::int64_t high = std::min(axis.cell(end - 1, axis.taps - 1) + 1, axis.length);
    if (low >= high) return;
    const std::int64_t sliceSize = axes_[1].length * axes_[2].length * groups_ * features_;
    // Each thread has its own slices of the result, so the order of a sum does not depend on the threads.
    backend::parallelFor(high - low, backend::ceilDiv(kGrain, sliceSize), [&](auto begin, auto stop) {
      const std::int64_t earliest = (low + begin - axis.cell(0, axis.taps - 1)) / axis.stride;
      for (std::int64_t place = std::max(first, earliest); place < end && axis.cell(place, 0) < low + stop; ++place) {
        for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
          const std::int64_t cell = axis.cell(place, tap);
          if (cell < low + begin || cell >= low + stop) continue;
          addSlice(image + cell * sliceSize, windows + (place - first) * placesInSlice() * valuesInPlace() +
                                                 tap * axes_[1].taps * axes_[2].taps * features_);
        }
      }
    });
  }

 private:
  struct Axis {
    std::int64_t places = 1;
    std::int64_t length = 1;
    std::int64_t taps = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t before = 0;

    [[nodiscard]] std::int64_t cell(std::int64_t place, std::int64_t tap) const {
      return place * stride + tap * dilation - before;
    }

    /// Calls `f(place, tap, cell)` wherever the cell is within the result.
    template <class F>
    void forEachCell(const F& f) const {
      for (std::int64_t place = 0; place < places; ++place) {
        for (std::int64_t tap = 0; tap < taps; ++tap) {
          if (const std::int64_t at = cell(place, tap); at >= 0 && at < length) f(place, tap, at);
        }
      }
    }
  };

  void addSlice(float* slice, const float* windows) const {
    const Axis& last = axes_[2];
    axes_[1].forEachCell([&](std::int64_t row, std::int64_t rowTap, std::int64_t y) {
      last.forEachCell([&](std::int64_t column, std::int64_t tap, std::int64_t x) {
        float* __restrict to = slice + (y * last.length + x) * groups_ * features_;
        const float* __restrict from =
            windows + (row * last.places + column) * valuesInPlace() + (rowTap * last.taps + tap) * features_;
        for (std::int64_t group = 0; group < groups_; ++group, to += features_, from += taps_ * features_) {
          for (std::int64_t i = 0; i < features_; ++i) to[i] += from[i];
        }
      });
    });
  }

  std::array<Axis, 3> axes_{};
  std::int64_t groups_;
  std::int64_t features_;
  std::int64_t taps_;
};

bool convTranspose(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                   const kernels::Windows& windows, std::int64_t groups, const kernels::Epilogue& epilogue) {
  if (groups > 1 && groups == x.size(1)) return false;  // Composed, it is a depthwise convolution, which is faster.
  const Col2Im col2im(out, x, windows, groups);
  const std::int64_t slices = x.size(2);
  const std::int64_t step =
      std::clamp<std::int64_t>(kMaxWindowValues / col2im.valuesInPlace() / col2im.placesInSlice(), 1, slices);
  const Tensor panels = panelsOf(context, weight, groups, /*transposed=*/true);
  const Tensor columns =
      context.temporary({1, step * col2im.placesInSlice(), groups, col2im.valuesInPlace() / groups}, DType::Float32);
  Tensor sums = isPlainImage(out) ? out : plainImageLike(context, out);
  if (backend::isDryRun()) return true;

  sums.fill(0);
  for (std::int64_t item = 0; item < x.size(0); ++item) {
    const Tensor rows = asMatrices(x.slice(0, {item, item + 1}), groups)[0];
    float* const image = backend::data<float>(sums) + item * (sums.size() / sums.size(0));
    for (std::int64_t first = 0; first < slices; first += step) {
      const std::int64_t end = std::min(first + step, slices);
      const Tensor part = rows.slice(1, {first * col2im.placesInSlice(), end * col2im.placesInSlice()});
      multiply({columns.slice(1, {0, part.size(1)}).transpose(1, 2), MatrixRows(part), panels, {}});
      col2im.add(image, backend::data<float>(columns), first, end);
    }
  }
  writeImage(out, sums, epilogue);
  return true;
}

const Registrar<kernels::ConvTranspose> convTransposeRegistrar(kName, kGemmDTypes, convTranspose);

}  // namespace
}  // namespace tenon::cpu
