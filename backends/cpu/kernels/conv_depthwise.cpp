#include "kernels/conv_depthwise.hpp"

#include <algorithm>
#include <array>

#include <tenon/backend/parallel.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "backend.hpp"
#include "primitives/epilogue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_depthwise.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/clamp-inl.hpp"

#ifndef TENON_CPU_DEPTHWISE
#define TENON_CPU_DEPTHWISE
namespace tenon::cpu {
namespace {

/// A spatial axis. A 1-D convolution has an outer one of extent 1.
struct DepthwiseAxis {
  std::int64_t length = 1;
  std::int64_t places = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;

  struct Taps {
    std::int64_t first;
    std::int64_t end;
  };

  /// Those of a place that are not in the padding.
  [[nodiscard]] Taps tapsAt(std::int64_t place) const {
    const std::int64_t start = place * stride - before;
    if (start >= 0 && start + (taps - 1) * dilation < length) return {0, taps};
    const auto tapsBelow = [&](std::int64_t cell) {
      return std::clamp<std::int64_t>(backend::ceilDiv(cell - start, dilation), 0, taps);
    };
    return {tapsBelow(0), tapsBelow(length)};
  }
};

struct Depthwise {
  const float* x;
  const float* weight;  ///< [taps down, taps across, channels]
  const float* bias;
  const float* residual;
  float* out;
  std::int64_t channels;
  DepthwiseAxis down;
  DepthwiseAxis across;
  Clamp clamp;
};

/// It makes one line of the result, counted over the whole batch. Set while the library loads.
void (*convolveLine)(const Depthwise&, std::int64_t) = nullptr;

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> d;
constexpr std::int64_t kLanes = hn::MaxLanes(d);

/// A line of the result, with the taps down that are not in the padding.
struct DepthwiseLine {
  std::int64_t origin;  ///< Where its first place's first tap would be in the image.
  std::int64_t result;
  DepthwiseAxis::Taps rows;
};

/// Neighbouring places that have the same taps, so that each weight is loaded once for all of them.
template <std::int64_t Places>
HWY_INLINE void convolvePlaces(const Depthwise& c, std::int64_t origin, std::int64_t result, DepthwiseAxis::Taps rows,
                               DepthwiseAxis::Taps columns) {
  const std::int64_t channels = c.channels;
  const std::int64_t placeStep = c.across.stride * channels;
  const std::int64_t tapStep = c.across.dilation * channels;
  const auto convolve = [&](std::int64_t channel, const auto& load, const auto& store) HWY_ATTR {
    std::array<hn::Vec<decltype(d)>, Places> sums;
    sums.fill(c.bias != nullptr ? load(c.bias + channel) : hn::Zero(d));
    for (std::int64_t row = rows.first; row < rows.end; ++row) {
      const float* x =
          c.x + (origin + row * c.down.dilation * c.across.length * channels + columns.first * tapStep + channel);
      const float* weight = c.weight + (row * c.across.taps + columns.first) * channels + channel;
      for (std::int64_t column = columns.first; column < columns.end; ++column, x += tapStep, weight += channels) {
        const auto factor = load(weight);
        HWY_UNROLL(8)
        for (std::int64_t p = 0; p < Places; ++p) sums[p] = hn::MulAdd(load(x + p * placeStep), factor, sums[p]);
      }
    }
    HWY_UNROLL(8)
    for (std::int64_t p = 0; p < Places; ++p) {
      const std::int64_t at = result + p * channels + channel;
      const auto sum = c.residual != nullptr ? sums[p] + load(c.residual + at) : sums[p];
      store(clamped(sum, c.clamp), c.out + at);
    }
  };
  std::int64_t channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes) {
    convolve(
        channel, [&](const float* from) HWY_ATTR { return hn::LoadU(d, from); },
        [&](auto sum, float* to) HWY_ATTR { hn::StoreU(sum, d, to); });
  }
  if (const auto rest = static_cast<std::size_t>(channels - channel); rest > 0) {
    convolve(
        channel, [&](const float* from) HWY_ATTR { return hn::LoadN(d, from, rest); },
        [&](auto sum, float* to) HWY_ATTR { hn::StoreN(sum, d, to, rest); });
  }
}

/// The windows of neighbouring places overlap, so each cell is loaded once for all that have it. At an edge, only the
/// cells from `first` to `end` are in the image, and there are only `count` places.
template <std::int64_t Taps, std::int64_t Stride, std::int64_t Places, bool IsEdge>
HWY_INLINE void slideOver(const Depthwise& c, const DepthwiseLine& line, std::int64_t place, std::int64_t first,
                          std::int64_t end, std::int64_t count) {
  const std::int64_t channels = c.channels;
  const std::int64_t rowStep = c.down.dilation * c.across.length * channels;
  for (std::int64_t next = 0; next < channels; next += kLanes) {
    const std::int64_t channel = std::min(next, channels - kLanes);  // The last vector may overlap the one before.
    std::array<hn::Vec<decltype(d)>, Places> sums;
    sums.fill(c.bias != nullptr ? hn::LoadU(d, c.bias + channel) : hn::Zero(d));
    const float* weight = c.weight + line.rows.first * Taps * channels + channel;
    for (std::int64_t row = line.rows.first; row < line.rows.end; ++row) {
      std::array<hn::Vec<decltype(d)>, Taps> factors;
      HWY_UNROLL(8)
      for (std::int64_t tap = 0; tap < Taps; ++tap, weight += channels) factors[tap] = hn::LoadU(d, weight);
      std::int64_t at = line.origin + row * rowStep + place * Stride * channels + channel;
      HWY_UNROLL(32)
      for (std::int64_t cell = 0; cell < (Places - 1) * Stride + Taps; ++cell, at += channels) {
        if (IsEdge && (cell < first || cell >= end)) continue;
        const auto value = hn::LoadU(d, c.x + at);
        HWY_UNROLL(8)
        for (std::int64_t p = 0; p < Places; ++p) {
          if (const std::int64_t tap = cell - p * Stride; tap >= 0 && tap < Taps)
            sums[p] = hn::MulAdd(value, factors[tap], sums[p]);
        }
      }
    }
    const auto store = [&](Clamp clamp) HWY_ATTR {
      std::int64_t at = line.result + place * channels + channel;
      HWY_UNROLL(8)
      for (std::int64_t p = 0; p < Places; ++p, at += channels) {
        if (IsEdge && p >= count) break;
        hn::StoreU(clamped(c.residual != nullptr ? sums[p] + hn::LoadU(d, c.residual + at) : sums[p], clamp), d,
                   c.out + at);
      }
    };
    c.clamp == Clamp::None ? store(Clamp::None) : c.clamp == Clamp::Relu ? store(Clamp::Relu) : store(Clamp::Relu6);
  }
}

template <std::int64_t Taps, std::int64_t Stride>
HWY_NOINLINE HWY_FLATTEN void slideAlong(const Depthwise& given, const DepthwiseLine& line) {
  const Depthwise c = given;  // The stores cannot change a copy.
  constexpr std::int64_t kPlaces = 8;
  for (std::int64_t place = 0; place < c.across.places; place += kPlaces) {
    const std::int64_t first = c.across.before - place * Stride;
    const std::int64_t end = first + c.across.length;
    const std::int64_t count = c.across.places - place;
    if (first <= 0 && end >= (kPlaces - 1) * Stride + Taps && count >= kPlaces) {
      slideOver<Taps, Stride, kPlaces, false>(c, line, place, first, end, count);
    } else {
      slideOver<Taps, Stride, kPlaces, true>(c, line, place, first, end, count);
    }
  }
}

HWY_NOINLINE HWY_FLATTEN void convolveAnyLine(const Depthwise& given, const DepthwiseLine& line) {
  const Depthwise c = given;
  const DepthwiseAxis& across = c.across;
  const DepthwiseAxis::Taps rows = line.rows;
  // The places before this one have all their taps, unless the first is in the padding.
  const std::int64_t wholeEnd =
      std::min(across.places,
               backend::ceilDiv(across.length + across.before - (across.taps - 1) * across.dilation, across.stride));
  for (std::int64_t place = 0, count = 0; place < across.places; place += count) {
    const DepthwiseAxis::Taps columns = across.tapsAt(place);
    const std::int64_t alike = columns.first == 0 ? wholeEnd - place : 0;
    const std::int64_t origin = line.origin + place * across.stride * c.channels;
    const std::int64_t result = line.result + place * c.channels;
    count = alike >= 8 ? 8 : alike >= 4 ? 4 : 1;
    if (count == 8) convolvePlaces<8>(c, origin, result, rows, columns);
    if (count == 4) convolvePlaces<4>(c, origin, result, rows, columns);
    if (count == 1) convolvePlaces<1>(c, origin, result, rows, columns);
  }
}

void convolveOneLine(const Depthwise& c, std::int64_t index) {
  static constexpr std::array kSliding{slideAlong<3, 1>, slideAlong<3, 2>, slideAlong<5, 1>,
                                       slideAlong<5, 2>, slideAlong<7, 1>, slideAlong<7, 2>};
  const auto& [down, across] = std::tie(c.down, c.across);
  const std::int64_t top = index / down.places * down.length + index % down.places * down.stride - down.before;
  const bool slides = (across.taps == 3 || across.taps == 5 || across.taps == 7) && across.stride <= 2 &&
                      across.dilation == 1 && c.channels >= kLanes;
  (slides ? kSliding[across.taps - 3 + across.stride - 1] : convolveAnyLine)(
      c, {(top * across.length - across.before) * c.channels, index * across.places * c.channels,
          down.tapsAt(index % down.places)});
}

[[maybe_unused]] void chooseDepthwise() { convolveLine = convolveOneLine; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(chooseDepthwise);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseDepthwise)(); });

void convolveDepthwise(const Tensor& out, const Tensor& x, const Tensor& filters, const kernels::Windows& windows,
                       const kernels::Epilogue& epilogue) {
  constexpr std::int64_t kMultiplicationsAThread = 1 << 16;
  const std::int64_t channels = x.size(1);
  const SplitActivation activation(epilogue.activation);
  const auto axis = [&](int i) {
    if (i < 0) return DepthwiseAxis();
    return DepthwiseAxis{x.size(i + 2),     out.size(i + 2),     windows.kernel[i],
                         windows.stride[i], windows.dilation[i], windows.before[i]};
  };
  const Depthwise job{backend::data<float>(x),
                      backend::data<float>(filters),
                      kernels::dataOrNull<float>(epilogue.bias),
                      kernels::dataOrNull<float>(epilogue.residual),
                      backend::data<float>(out),
                      channels,
                      axis(windows.rank() - 2),
                      axis(windows.rank() - 1),
                      activation.clamp};
  const std::int64_t lineSize = job.across.places * channels;
  const std::int64_t grain = backend::ceilDiv(kMultiplicationsAThread, lineSize * windows.kernel.product());
  backend::parallelFor(out.size() / lineSize, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t line = begin; line < end; ++line) {
      convolveLine(job, line);
      activation.applyRest(job.out + line * lineSize, lineSize);
    }
  });
}

}  // namespace tenon::cpu
#endif
