// A transposed convolution is a product that gives each place's whole window, and then col2im, which adds the windows
// up where they overlap. Both go a few slices at a time, so that the windows and their sums stay in the cache.

#include <algorithm>
#include <array>

#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/elementwise/arithmetic.hpp>

#include "kernels/conv_operands.hpp"
#include "primitives/gemm.hpp"
#include "primitives/map.hpp"
#include "primitives/window_axes.hpp"

namespace tenon::cpu {
namespace {

/// How many values of windows are made at a time, unless so few places would not pay for reading the weights.
constexpr std::int64_t kWindowValues = 1 << 16;

/// A slice is all that shares an index on the first spatial axis.
class Col2Im {
 public:
  /// `sums` is a plain image like `out`, and may be `out`.
  Col2Im(const Tensor& out, const Tensor& sums, const Tensor& x, const kernels::Windows& windows, std::int64_t groups,
         const kernels::Epilogue& epilogue)
      : axes_(windowAxes(x, out, windows)),
        writer_(out, sums, epilogue),
        sums_(backend::data<float>(sums)),
        groups_(groups),
        features_(out.size(1) / groups),
        taps_(windows.kernel.product()),
        isLine_(windows.rank() == 1) {
    std::swap(axes_[0], axes_[3 - windows.rank()]);
  }

  /// Adds the windows of one image's slices `first` to `end`, as [places, groups, taps, features], and finishes the
  /// results that later slices do not reach.
  void add(std::int64_t item, const float* windows, std::int64_t first, std::int64_t end) const {
    const WindowAxis& axis = axes_[0];
    const std::int64_t low = finishedBefore(first);
    const std::int64_t pixels = axes_[1].length * axes_[2].length;
    const std::int64_t sliceSize = pixels * groups_ * features_;
    const std::int64_t windowsInSlice = axes_[1].places * axes_[2].places * groups_ * taps_ * features_;
    float* const image = sums_ + item * axis.length * sliceSize;
    // Each thread has its own slices of the result, so the order of a sum does not depend on the threads.
    backend::parallelFor(startedBefore(end) - low, backend::ceilDiv(kGrain, sliceSize), [&](auto top, auto bottom) {
      top += low, bottom += low;
      std::fill(image + std::clamp(startedBefore(first), top, bottom) * sliceSize, image + bottom * sliceSize, 0);
      const std::int64_t earliest = (top - axis.cell(0, axis.taps - 1)) / axis.stride;
      for (std::int64_t place = std::max(first, earliest); place < end && axis.cell(place, 0) < bottom; ++place) {
        forEachRun(axis, place, top, bottom, isLine_, [&](std::int64_t tap, std::int64_t cell, std::int64_t count) {
          const float* const from =
              windows + (place - first) * windowsInSlice + tap * axes_[1].taps * axes_[2].taps * features_;
          isLine_ ? addRun(image + cell * sliceSize, from, count) : addSlice(image + cell * sliceSize, from);
        });
      }
      const std::int64_t start = item * axis.length;
      writer_.write((start + top) * pixels, (start + std::clamp(finishedBefore(end), top, bottom)) * pixels);
    });
  }

 private:
  /// The slices of the result that are complete once the input's slices before `place` are added.
  [[nodiscard]] std::int64_t finishedBefore(std::int64_t place) const {
    const WindowAxis& axis = axes_[0];
    if (place == 0 || place == axis.places) return place == 0 ? 0 : axis.length;
    return std::clamp<std::int64_t>(axis.cell(place, 0), 0, axis.length);
  }

  /// And those that have been begun.
  [[nodiscard]] std::int64_t startedBefore(std::int64_t place) const {
    const WindowAxis& axis = axes_[0];
    return place == 0 ? 0 : std::clamp(axis.cell(place - 1, axis.taps - 1) + 1, finishedBefore(place), axis.length);
  }

  /// Calls `f(tap, cell, count)` for the taps of a place that fall from `low` to `high`. Along the last axis, adjacent
  /// ones go together.
  template <class F>
  void forEachRun(const WindowAxis& axis, std::int64_t place, std::int64_t low, std::int64_t high, bool isLast,
                  const F& f) const {
    const bool merges = isLast && axis.dilation == 1 && groups_ == 1;
    for (std::int64_t tap = 0, count = 1; tap < axis.taps; tap += count) {
      const std::int64_t cell = axis.cell(place, tap);
      if (cell < low || cell >= high) continue;
      if (merges) count = std::min(axis.taps - tap, high - cell);
      f(tap, cell, count);
    }
  }

  void addSlice(float* slice, const float* windows) const {
    const WindowAxis& middle = axes_[1];
    const WindowAxis& last = axes_[2];
    for (std::int64_t row = 0; row < middle.places; ++row) {
      forEachRun(middle, row, 0, middle.length, false, [&](std::int64_t rowTap, std::int64_t y, std::int64_t /*one*/) {
        for (std::int64_t column = 0; column < last.places; ++column) {
          const std::int64_t place = row * last.places + column;
          forEachRun(last, column, 0, last.length, true, [&](auto tap, auto x, auto count) {
            addRun(slice + (y * last.length + x) * groups_ * features_,
                   windows + (place * groups_ * taps_ + rowTap * last.taps + tap) * features_, count);
          });
        }
      });
    }
  }

  void addRun(float* to, const float* from, std::int64_t taps) const {
    static const RowFunction& kAdd = rowFunctions().at({kernels::Add::name, DType::Float32});
    for (std::int64_t group = 0; group < groups_; ++group, to += features_, from += taps_ * features_) {
      const std::array operands{reinterpret_cast<const std::byte*>(to), reinterpret_cast<const std::byte*>(from)};
      kAdd.apply(reinterpret_cast<std::byte*>(to), operands.data(), taps * features_);
    }
  }

  WindowAxes axes_;  // Their places are the input's, and their cells the result's.
  ImageWriter writer_;
  float* sums_;
  std::int64_t groups_;
  std::int64_t features_;
  std::int64_t taps_;
  bool isLine_;
};

bool convTranspose(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                   const kernels::Windows& windows, std::int64_t groups, const kernels::Epilogue& epilogue) {
  if (groups > 1 && groups == x.size(1)) return false;  // Composed, it is a depthwise convolution, which is faster.
  const std::int64_t slices = x.size(2);
  const std::int64_t placesInSlice = x.size() / x.size(0) / x.size(1) / slices;
  const std::int64_t windowSize = windows.kernel.product() * out.size(1);
  const std::int64_t step =
      std::clamp<std::int64_t>(std::max(kWindowValues / windowSize, kMaxBlockRows) / placesInSlice, 1, slices);
  const Tensor panels = panelsOf(context, weight, groups, /*transposed=*/true);
  const Tensor columns = context.temporary({1, step * placesInSlice, groups, windowSize / groups}, DType::Float32);
  const Tensor sums = isPlainImage(out) ? out : plainImageLike(context, out);
  if (backend::isDryRun()) return true;

  const Col2Im col2im(out, sums, x, windows, groups, epilogue);
  for (std::int64_t item = 0; item < x.size(0); ++item) {
    const Tensor rows = asMatrices(x.slice(0, {item, item + 1}), groups)[0];
    for (std::int64_t first = 0; first < slices; first += step) {
      const std::int64_t end = std::min(first + step, slices);
      const Tensor part = rows.slice(1, {first * placesInSlice, end * placesInSlice});
      multiply({columns.slice(1, {0, part.size(1)}).transpose(1, 2), MatrixRows(part), panels, {}});
      col2im.add(item, backend::data<float>(columns), first, end);
    }
  }
  return true;
}

const Registrar<kernels::ConvTranspose> convTransposeRegistrar(kName, kGemmDTypes, convTranspose);

}  // namespace
}  // namespace tenon::cpu
