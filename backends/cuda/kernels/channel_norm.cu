#include <tenon/kernels/channel_norm.hpp>
#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "primitives/elements.cuh"
#include "primitives/indexer.cuh"
#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

/// A thread takes `Length` neighbouring elements, which are of one channel or of as many.
template <class T, int Length>
struct NormalizePacket {
  using A = kernels::Accumulator<T>;

  __device__ void operator()(std::int64_t index) const {
    const auto at = places(static_cast<std::uint32_t>(index));
    auto values = Packet<T, Length>::loadConstant(x + start[0] + at[0]);
    A center = 0;
    A scale = 0;
    A shift = 0;
#pragma unroll
    for (int i = 0; i < Length; ++i) {
      if (i == 0 || channelsLast) {
        const std::int64_t moment = start[1] + at[1] + i;
        const std::int64_t channel = start[2] + at[2] + i;
        center = __ldg(mean + moment);
        scale = rsqrt(__ldg(variance + moment) + epsilon) * (weight != nullptr ? __ldg(weight + channel) : 1);
        shift = bias != nullptr ? __ldg(bias + channel) : 0;
      }
      values[i] = cast<T>((cast<A>(values[i]) - center) * scale + shift);
    }
    values.store(out + start[0] + at[0]);
  }

  T* out;
  const T* x;
  const A* mean;
  const A* variance;
  const A* weight;
  const A* bias;
  A epsilon;
  bool channelsLast;
  std::array<std::int64_t, 3> start;
  Indexer<3, 4> places;  // The element, its moments and its channel.
};

template <class T>
bool channelNorm(Context& context, Tensor& out, const Tensor& x, const Tensor& mean, const Tensor& variance,
                 const std::optional<Tensor>& weight, const std::optional<Tensor>& bias, double epsilon) {
  using A = kernels::Accumulator<T>;
  backend::Loop<3> loop{x.shape(), {Layout::dense(x.shape()).strides, {x.size(2), 0, 1, 0}, {0, 0, 1, 0}}};
  const bool channelsLast = x.size(3) == 1;
  if (channelsLast) loop.erase(3);
  const auto run = [&]<int Length>() {
    loop.shape[-1] /= Length;
    for (Strides& strides : loop.strides) strides[-1] *= Length;
    forEachPiece(loop.merge(), [&](const auto& part, const auto& start) {
      launchEach(streamOf(context), part.size(),
                 NormalizePacket<T, Length>{backend::data<T>(out), backend::data<T>(x), backend::data<A>(mean),
                                            backend::data<A>(variance), kernels::dataOrNull<A>(weight),
                                            kernels::dataOrNull<A>(bias), static_cast<A>(epsilon), channelsLast, start,
                                            Indexer<3, 4>(part)});
    });
  };
  const bool aligned =
      loop.shape[-1] % kPacketLength<T> == 0 && isAligned(backend::data(x)) && isAligned(backend::data(out));
  aligned ? run.template operator()<kPacketLength<T>>() : run.template operator()<1>();
  return true;
}

const backend::Startup startup([] {
  kernels::registerEach<kernels::ChannelNorm, kernels::Domain::Floats>(kName, []<class T>() { return channelNorm<T>; });
});

}  // namespace
}  // namespace tenon::cuda
