#include <cmath>
#include <vector>

#include <tenon/backend/parallel.hpp>
#include <tenon/kernels/channel_norm.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "backend.hpp"
#include "primitives/tile_walk.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/channel_norm.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// `(x - center) * scale + shift` for one item's channels.
template <class T>
struct Affine {
  const T* centers;
  const T* scales;
  const T* shifts;
};

/// Runs of `length` values, one for each of `count` channels.
template <class T>
HWY_FLATTEN void applyToRuns(T* y, const T* x, std::int64_t count, std::int64_t length, const Affine<T> affine) {
  if (length == 1) {
    return forEachVector<T>(0, count, [&](std::int64_t i, auto lanes) HWY_ATTR {
      const auto deviation = lanes.load(x + i) - lanes.load(affine.centers + i);
      lanes.store(hn::MulAdd(deviation, lanes.load(affine.scales + i), lanes.load(affine.shifts + i)), y + i);
    });
  }
  for (std::int64_t channel = 0; channel < count; ++channel) {
    const auto center = hn::Set(kTagOf<T>, affine.centers[channel]);
    const auto scale = hn::Set(kTagOf<T>, affine.scales[channel]);
    const auto shift = hn::Set(kTagOf<T>, affine.shifts[channel]);
    forEachVector<T>(channel * length, (channel + 1) * length, [&](std::int64_t i, auto lanes) HWY_ATTR {
      lanes.store(hn::MulAdd(lanes.load(x + i) - center, scale, shift), y + i);
    });
  }
}

template <class T>
std::vector<T> scalesOf(const Tensor& variance, const std::optional<Tensor>& weight, double epsilon) {
  const std::int64_t channels = variance.size(1);
  const T* const variances = backend::data<T>(variance);
  const T* const weights = kernels::dataOrNull<T>(weight);
  std::vector<T> scales(variance.size());
  for (std::int64_t first = 0; first < std::ssize(scales); first += channels) {
    for (std::int64_t i = 0; i < channels; ++i)
      scales[first + i] =
          static_cast<T>((weights != nullptr ? weights[i] : 1) / std::sqrt(variances[first + i] + epsilon));
  }
  return scales;
}

template <class T>
bool channelNorm(Context& /*context*/, Tensor& out, const Tensor& x, const Tensor& mean, const Tensor& variance,
                 const std::optional<Tensor>& weight, const std::optional<Tensor>& bias, double epsilon) {
  const bool isNarrow = out.dtype() != kDTypeOf<T>;
  const Tensor input = isNarrow ? x.to(kDTypeOf<T>) : x;
  if (backend::isDryRun()) return true;
  const std::int64_t channels = x.size(2);
  const std::int64_t inner = x.size(3);
  const std::vector<T> scales = scalesOf<T>(variance, weight, epsilon);
  const std::vector<T> zeros(bias ? 0 : channels);
  const T* const shifts = bias ? backend::data<T>(*bias) : zeros.data();

  const Tensor& results = isNarrow ? input : out;
  const std::int64_t perItem = x.size() / x.size(0);
  backend::parallelFor(x.size(), kGrain, [&](std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const Tile runs = wholeRowsOrPart(begin, end, {channels, inner});
      const std::int64_t channel = begin / inner % channels;
      const std::int64_t moment = begin / perItem * channels + channel;
      applyToRuns<T>(backend::data<T>(results) + begin, backend::data<T>(input) + begin, runs.rows, runs.columns,
                     {backend::data<T>(mean) + moment, scales.data() + moment, shifts + channel});
      begin += runs.size();
    }
  });
  if (isNarrow) out.copyCast(results);
  return true;
}

[[maybe_unused]] void registerKernels() {
  kernels::registerEach<kernels::ChannelNorm, Domain::Floats>(
      kName, []<class T>() { return channelNorm<kernels::Accumulator<T>>; });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(registerKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerKernels)(); });
}  // namespace tenon::cpu
#endif
