// Lines are blended down the image, which is cheap, and resized across it, which is not. The second is done to as few
// as can be: to the image's own lines if it grows, and to the blended ones if it shrinks.

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <vector>

#include <tenon/kernels/resize.hpp>

#include "backend.hpp"
#include "kernels/resize_nearest.hpp"
#include "primitives/index_walk.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resize.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

template <class T>
struct TapTable {
  explicit TapTable(const kernels::ResizeTaps& taps)
      : count(taps.places.value().size(0)),
        length(taps.places.value().size(1)),
        places(backend::data<const std::int64_t>(taps.places.value())),
        weights(backend::data<const T>(taps.weights.value())) {}

  [[nodiscard]] std::int64_t place(std::int64_t tap, std::int64_t i) const { return places[tap * length + i]; }
  [[nodiscard]] T weight(std::int64_t tap, std::int64_t i) const { return weights[tap * length + i]; }

  std::int64_t count;
  std::int64_t length;
  const std::int64_t* places;
  const T* weights;
};

/// Makes result `i` of `taps`, where each element is `count` adjacent values that start at `valuesAt(place)`.
template <class T, class ValuesAt>
HWY_INLINE void blend(T* out, std::int64_t count, const TapTable<T>& taps, std::int64_t i, const ValuesAt& valuesAt) {
  const auto addPair = [&](auto d, std::int64_t tap) HWY_ATTR {
    const bool hasSecond = tap + 1 < taps.count;
    const T* const a = valuesAt(taps.place(tap, i));
    const T* const b = hasSecond ? valuesAt(taps.place(tap + 1, i)) : a;
    const auto aWeight = hn::Set(d, taps.weight(tap, i));
    const auto bWeight = hn::Set(d, hasSecond ? taps.weight(tap + 1, i) : 0);
    const auto sumAt = [&](std::int64_t at) HWY_ATTR {
      auto sum = hn::Mul(hn::LoadU(d, a + at), aWeight);
      if (hasSecond) sum = hn::MulAdd(hn::LoadU(d, b + at), bWeight, sum);
      return tap == 0 ? sum : hn::Add(sum, hn::LoadU(d, out + at));
    };
    // The last vector may overlap the one before, so it is worked out before that is stored.
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    const auto last = sumAt(count - lanes);
    for (std::int64_t at = 0; at < count - lanes; at += lanes) hn::StoreU(sumAt(at), d, out + at);
    hn::StoreU(last, d, out + count - lanes);
  };
  for (std::int64_t tap = 0; tap < taps.count; tap += 2)
    count >= kLanes<T> ? addPair(hn::ScalableTag<T>(), tap) : addPair(hn::CappedTag<T, 1>(), tap);
}

/// Resizes lines along their width. Pixels that are narrower than a vector are shuffled into place.
template <class T>
class LineResizer {
 public:
  LineResizer(const kernels::ResizeTaps& taps, std::int64_t width, std::int64_t inner)
      : taps_(taps), inner_(inner), length_(taps_.length * inner) {
    if (inner >= kLanes<T>) return;
    for (std::int64_t first = 0; first < length_; first += kLanes<T>) {
      for (std::int64_t tap = 0; tap < taps_.count; ++tap) plan(startOf(first), tap, width * inner);
    }
  }

  void operator()(T* out, const T* line) const {
    if (inner_ >= kLanes<T>) {
      for (std::int64_t i = 0; i < taps_.length; ++i)
        blend(out + i * inner_, inner_, taps_, i, [&](std::int64_t place) HWY_ATTR { return line + place * inner_; });
      return;
    }
    const hn::ScalableTag<T> d;
    const Term* term = terms_.data();
    for (std::int64_t first = 0, length = length_, taps = taps_.count; first < length; first += kLanes<T>) {
      auto sum = hn::Zero(d);
      for (const Term* const end = term + taps; term != end; ++term) {
        const auto offsets = hn::LoadU(hn::ScalableTag<Offset>(), term->offsets.data());
        const auto values =
            term->window < 0 ? hn::GatherIndex(d, line, offsets)
                             : hn::TableLookupLanes(hn::LoadU(d, line + term->window), hn::IndicesFromVec(d, offsets));
        sum = hn::MulAdd(values, hn::LoadU(d, term->weights.data()), sum);
      }
      length < kLanes<T> ? hn::StoreN(sum, d, out, length)
                         : hn::StoreU(sum, d, out + std::min(first, length - kLanes<T>));
    }
  }

 private:
  using Offset = hwy::MakeSigned<T>;

  /// One tap of one vector of results.
  struct Term {
    std::array<Offset, kLanes<T>> offsets;
    std::array<T, kLanes<T>> weights;
    std::int64_t window;  ///< The start of a vector that holds all the values, and that the offsets count from, or -1.
  };

  [[nodiscard]] std::int64_t startOf(std::int64_t first) const {
    return std::max<std::int64_t>(std::min(first, length_ - kLanes<T>), 0);
  }

  void plan(std::int64_t start, std::int64_t tap, std::int64_t lineLength) {
    Term& term = terms_.emplace_back();
    for (std::int64_t lane = 0, pixel = start / inner_, channel = start % inner_; lane < kLanes<T>; ++lane) {
      const std::int64_t i = std::min(pixel, taps_.length - 1);
      term.offsets[lane] = static_cast<Offset>(taps_.place(tap, i) * inner_ + channel);
      term.weights[lane] = taps_.weight(tap, i);
      if (++channel == inner_) channel = 0, ++pixel;
    }
    const auto [low, high] = std::ranges::minmax(term.offsets);
    term.window = std::min<std::int64_t>(low, lineLength - kLanes<T>);
    if (term.window < 0 || high >= term.window + kLanes<T>) {
      term.window = -1;
    } else {
      for (Offset& offset : term.offsets) offset -= static_cast<Offset>(term.window);
    }
  }

  TapTable<T> taps_;
  std::int64_t inner_;
  std::int64_t length_;
  std::vector<Term> terms_;
};

template <class T>
class Interpolation {
 public:
  Interpolation(const Tensor& out, const Tensor& x, const kernels::ResizeTaps& down, const kernels::ResizeTaps& across)
      : out_(backend::data<T>(out)),
        x_(backend::data<const T>(x)),
        to_{out.size(1), out.size(2) * out.size(3)},
        from_{x.size(1), x.size(2) * x.size(3)} {
    if (down.places) down_.emplace(down);
    if (across.places) across_.emplace(across, x.size(2), x.size(3));
  }

  /// Makes lines `[begin, end)` of the result.
  void operator()(std::int64_t begin, std::int64_t end) const {
    if (down_ && across_ && to_.rows > from_.rows) return grow(*down_, *across_, begin, end);
    std::vector<T> blended(down_ && across_ ? from_.columns : 0);
    for (std::int64_t line = begin; line < end; ++line) {
      T* const result = out_ + line * to_.columns;
      if (down_) {
        const T* const image = x_ + line / to_.rows * from_.size();
        blend(across_ ? blended.data() : result, from_.columns, *down_, line % to_.rows,
              [&](std::int64_t row) HWY_ATTR { return image + row * from_.columns; });
      }
      if (across_) (*across_)(result, down_ ? blended.data() : x_ + line * from_.columns);
    }
  }

 private:
  /// The lines that a result draws on are close together, so a small ring keeps them for the next.
  void grow(const TapTable<T>& down, const LineResizer<T>& across, std::int64_t begin, std::int64_t end) const {
    const auto slots = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(down.count)));
    std::vector<T> ring(slots * to_.columns);
    std::vector<std::int64_t> held(slots, -1);
    std::int64_t firstRow = begin / to_.rows * from_.rows;
    const auto resized = [&](std::int64_t place) HWY_ATTR {
      const std::int64_t row = firstRow + place;
      T* const line = ring.data() + (row & (slots - 1)) * to_.columns;
      if (std::exchange(held[row & (slots - 1)], row) != row) across(line, x_ + row * from_.columns);
      return line;
    };
    for (std::int64_t line = begin, y = begin % to_.rows; line < end; ++line) {
      blend(out_ + line * to_.columns, to_.columns, down, y, resized);
      if (++y == to_.rows) y = 0, firstRow += from_.rows;
    }
  }

  T* out_;
  const T* x_;
  Tile to_;  // One image, with the channels of a line side by side.
  Tile from_;
  std::optional<TapTable<T>> down_;
  std::optional<LineResizer<T>> across_;
};

template <class T>
void interpolate(const Tensor& out, const Tensor& x, const kernels::ResizeTaps& down,
                 const kernels::ResizeTaps& across) {
  const std::int64_t lines = out.size(0) * out.size(1);
  backend::parallelFor(lines, backend::ceilDiv(kGrain * lines, std::max(out.size(), x.size())),
                       Interpolation<T>(out, x, down, across));
}

bool resize(Context& /*context*/, Tensor& out, const Tensor& x, const kernels::ResizeTaps& down,
            const kernels::ResizeTaps& across) {
  if (x.size(2) * x.size(3) > INT32_MAX) return false;  // Offsets within a line are as narrow as floats.
  const Tensor values = x.dtype() == out.dtype() ? x : x.to(out.dtype());
  if (backend::isDryRun()) return true;
  if (down.places) requireIndicesInRange(kernels::Resize::name, *down.places, x.size(1));
  if (across.places) requireIndicesInRange(kernels::Resize::name, *across.places, x.size(2));
  if (!down.weights && !across.weights) {
    resizeNearest(out, values, down, across);
  } else {
    (out.dtype() == DType::Float64 ? interpolate<double> : interpolate<float>)(out, values, down, across);
  }
  return true;
}

[[maybe_unused]] void registerKernels() { Registrar<kernels::Resize>(kName, kAllDTypes, resize); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(registerKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerKernels)(); });
}  // namespace tenon::cpu
#endif
