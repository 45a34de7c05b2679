// The taps of a tile of points are found once, and then serve every channel.

#include <algorithm>
#include <array>
#include <vector>

#include <tenon/cast.hpp>
#include <tenon/kernels/grid_sample.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class GridTile {
 public:
  using A = kernels::Accumulator<T>;
  static constexpr std::int64_t kMaxPoints = 256;

  GridTile(const Tensor& out, const Tensor& x, const kernels::GridSampler<A>& sampler)
      : sampler_(sampler),
        channels_(x.size(1)),
        imageStride_(x.strides()[1]),
        channelStride_(out.strides()[1]),
        pointStride_(out.strides()[2]) {}

  void sample(T* results, const T* image, const A* points, std::int64_t count) {
    taps_.clear();
    ends_.clear();
    for (std::int64_t i = 0; i < count; ++i) {
      sampler_.forEachTap(points + i * sampler_.axes(),
                          [&](std::int64_t at, A weight) { taps_.push_back({at, weight}); });
      ends_.push_back(taps_.size());
    }
    if (imageStride_ == 1 && channelStride_ == 1) return sampleChannelsLast(results, image);
    std::int64_t channel = 0;
    for (; channel + 8 <= channels_; channel += 8) sampleChannels<8>(results, image, channel);
    for (; channel < channels_; ++channel) sampleChannels<1>(results, image, channel);
  }

 private:
  struct Tap {
    std::int64_t offset;
    A weight;
  };

  /// Several at once share the reading of the taps, and their sums do not wait for each other.
  template <int Count>
  void sampleChannels(T* results, const T* image, std::int64_t first) const {
    results += first * channelStride_;
    image += first * imageStride_;
    for (std::size_t i = 0, tap = 0; i < ends_.size(); ++i, results += pointStride_) {
      std::array<A, Count> totals{};
      for (; tap < ends_[i]; ++tap) {
        const auto [offset, weight] = taps_[tap];
        for (int c = 0; c < Count; ++c) totals[c] += weight * cast<A>(image[offset + c * imageStride_]);
      }
      for (int c = 0; c < Count; ++c) results[c * channelStride_] = cast<T>(totals[c]);
    }
  }

  void sampleChannelsLast(T* results, const T* image) {
    for (std::size_t i = 0, tap = 0; i < ends_.size(); ++i, results += pointStride_) {
      totals_.assign(channels_, 0);
      for (; tap < ends_[i]; ++tap) {
        const auto [offset, weight] = taps_[tap];
        for (std::int64_t c = 0; c < channels_; ++c) totals_[c] += weight * cast<A>(image[offset + c]);
      }
      std::ranges::transform(totals_, results, [](A total) { return cast<T>(total); });
    }
  }

  const kernels::GridSampler<A>& sampler_;
  std::int64_t channels_;
  std::int64_t imageStride_;
  std::int64_t channelStride_;
  std::int64_t pointStride_;
  std::vector<Tap> taps_;
  std::vector<std::size_t> ends_;  // Of each point's taps.
  std::vector<A> totals_;
};

template <class T>
bool gridSample(Context& /*context*/, Tensor& out, const Tensor& x, const Tensor& grid,
                const GridSampleOptions& options) {
  if (backend::isDryRun()) return true;
  using A = GridTile<T>::A;
  const kernels::GridSampler<A> sampler(x, options);
  const std::int64_t points = out.size(2);
  const std::int64_t grain = backend::ceilDiv(kGrain, sampler.maxTaps() * x.size(1));
  backend::parallelFor(out.size(0) * points, grain, [&](std::int64_t begin, std::int64_t end) {
    GridTile<T> tile(out, x, sampler);
    for (std::int64_t count = 0; begin < end; begin += count) {
      const std::int64_t item = begin / points;
      const std::int64_t first = begin % points;
      count = std::min({GridTile<T>::kMaxPoints, points - first, end - begin});
      tile.sample(backend::data<T>(out) + item * out.strides()[0] + first * out.strides()[2],
                  backend::data<T>(x) + item * x.strides()[0], backend::data<A>(grid) + begin * sampler.axes(), count);
    }
  });
  return true;
}

const backend::Startup gridSampleStartup([] {
  kernels::registerEach<kernels::GridSample, Domain::Floats>(kName, []<class T>() { return gridSample<T>; });
});

}  // namespace
}  // namespace tenon::cpu
