#include <tenon/cast.hpp>
#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/grid_sample.hpp>

#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

/// The channels that share the work of finding a point's taps.
constexpr int kGroup = 8;

/// A thread makes one point's results for a group of channels. Neighbouring threads write neighbouring results.
template <class T>
struct SamplePoint {
  using A = kernels::Accumulator<T>;

  __device__ void operator()(std::int64_t i) const {
    const bool isChannelsLast = outStrides[1] == 1;
    const std::int64_t item = i / (points * groups);
    const std::int64_t rest = i - item * points * groups;
    const std::int64_t point = isChannelsLast ? rest / groups : rest % points;
    const std::int64_t first = (isChannelsLast ? rest % groups : rest / points) * kGroup;
    const T* const image = x + item * itemStride + first * channelStride;
    A totals[kGroup] = {};
    sampler.forEachTap(grid + (item * points + point) * sampler.axes(), [&](std::int64_t offset, A weight) {
#pragma unroll
      for (int c = 0; c < kGroup; ++c) {
        if (first + c < channels) totals[c] += weight * cast<A>(image[offset + c * channelStride]);
      }
    });
    T* const results = out + item * outStrides[0] + first * outStrides[1] + point * outStrides[2];
#pragma unroll
    for (int c = 0; c < kGroup; ++c) {
      if (first + c < channels) results[c * outStrides[1]] = cast<T>(totals[c]);
    }
  }

  T* out;
  const T* x;
  const A* grid;
  kernels::GridSampler<A> sampler;
  std::array<std::int64_t, 3> outStrides;
  std::int64_t itemStride;
  std::int64_t channelStride;
  std::int64_t channels;
  std::int64_t groups;
  std::int64_t points;
};

template <class T>
bool gridSample(Context& context, Tensor& out, const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const std::int64_t groups = ceilDiv(x.size(1), kGroup);
  launchEach(streamOf(context), out.size(0) * groups * out.size(2),
             SamplePoint<T>{backend::data<T>(out),
                            backend::data<T>(x),
                            backend::data<kernels::Accumulator<T>>(grid),
                            {x, options},
                            {out.strides()[0], out.strides()[1], out.strides()[2]},
                            x.strides()[0],
                            x.strides()[1],
                            x.size(1),
                            groups,
                            out.size(2)});
  return true;
}

const backend::Startup startup([] {
  kernels::registerEach<kernels::GridSample, kernels::Domain::Floats>(kName, []<class T>() { return gridSample<T>; });
});

}  // namespace
}  // namespace tenon::cuda
