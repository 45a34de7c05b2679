#include "kernels/conv_depthwise.hpp"

#include <algorithm>
#include <array>

#include <tenon/backend/parallel.hpp>

#include "primitives/map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_depthwise.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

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
  bool rectifies;
};

/// It makes one line of the result, counted over the whole batch. Set while the library loads.
constinit void (*convolveLine)(const Depthwise&, std::int64_t) = nullptr;

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Neighbouring places that have the same taps, so that each weight is loaded once for all of them.
template <std::int64_t Places>
HWY_INLINE void convolvePlaces(const Depthwise& c, std::int64_t origin, std::int64_t result, DepthwiseAxis::Taps rows,
                               DepthwiseAxis::Taps columns) {
  constexpr hn::ScalableTag<float> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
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
      store(c.rectifies ? hn::IfThenZeroElse(sum < hn::Zero(d), sum) : sum, c.out + at);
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

HWY_FLATTEN void convolveOneLine(const Depthwise& given, std::int64_t line) {
  const Depthwise c = given;  // The stores cannot change a copy.
  const auto& [down, across] = std::tie(c.down, c.across);
  const DepthwiseAxis::Taps rows = down.tapsAt(line % down.places);
  const std::int64_t top = line / down.places * down.length + line % down.places * down.stride - down.before;
  // The places before this one have all their taps, unless the first is in the padding.
  const std::int64_t wholeEnd =
      std::min(across.places,
               backend::ceilDiv(across.length + across.before - (across.taps - 1) * across.dilation, across.stride));
  for (std::int64_t place = 0, count = 0; place < across.places; place += count) {
    const DepthwiseAxis::Taps columns = across.tapsAt(place);
    const std::int64_t alike = columns.first == 0 ? wholeEnd - place : 0;
    const std::int64_t origin = (top * across.length + place * across.stride - across.before) * c.channels;
    const std::int64_t result = (line * across.places + place) * c.channels;
    count = alike >= 8 ? 8 : alike >= 4 ? 4 : 1;
    if (count == 8) convolvePlaces<8>(c, origin, result, rows, columns);
    if (count == 4) convolvePlaces<4>(c, origin, result, rows, columns);
    if (count == 1) convolvePlaces<1>(c, origin, result, rows, columns);
  }
}

[[maybe_unused]] void chooseDepthwise() { convolveLine = convolveOneLine; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(chooseDepthwise);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseDepthwise)(); });

bool convolveDepthwise(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                       const kernels::Windows& windows, const kernels::Epilogue& epilogue) {
  constexpr std::int64_t kMultiplicationsAThread = 1 << 16;
  const std::int64_t channels = x.size(1);
  const auto isChannelsLast = [](const Tensor& image) {
    return image.unsqueeze(image.rank()).transpose(1, -1).isContiguous();
  };
  const bool isDepthwise = channels > 1 && weight.size(0) == channels && weight.size(1) == 1;
  if (out.dtype() != DType::Float32 || !isDepthwise || windows.rank() > 2 || !isChannelsLast(x) || !isChannelsLast(out))
    return false;
  const Tensor filters = context.read(weight.unsqueeze(weight.rank()).transpose(0, -1).contiguous());
  if (backend::isDryRun()) return true;

  const auto axis = [&](int i) {
    if (i < 0) return DepthwiseAxis();
    return DepthwiseAxis{x.size(i + 2),     out.size(i + 2),     windows.kernel[i],
                         windows.stride[i], windows.dilation[i], windows.before[i]};
  };
  const auto address = [](const std::optional<Tensor>& term) { return term ? backend::data<float>(*term) : nullptr; };
  const Depthwise job{
      backend::data<float>(x),    backend::data<float>(filters), address(epilogue.bias),
      address(epilogue.residual), backend::data<float>(out),     channels,
      axis(windows.rank() - 2),   axis(windows.rank() - 1),      epilogue.activation == Activation::Relu};
  const RowFunction* const activate = laterActivation(epilogue.activation);
  const std::int64_t lineSize = job.across.places * channels;
  const std::int64_t grain = backend::ceilDiv(kMultiplicationsAThread, lineSize * windows.kernel.product());
  backend::parallelFor(out.size() / lineSize, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t line = begin; line < end; ++line) {
      convolveLine(job, line);
      auto* const sums = reinterpret_cast<std::byte*>(job.out + line * lineSize);
      if (activate != nullptr) activate->apply(sums, &sums, lineSize);
    }
  });
  return true;
}

}  // namespace tenon::cpu
#endif
