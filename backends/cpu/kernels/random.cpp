// The bits are made a vector of blocks at a time, and become values by the distributions' own scalar code.

#include <algorithm>
#include <array>
#include <span>

#include <tenon/kernels/random.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#ifndef TENON_CPU_RANDOM_ONCE
#define TENON_CPU_RANDOM_ONCE
namespace tenon::cpu {
namespace {

/// The two words of consecutive blocks.
struct Blocks {
  static constexpr std::int64_t kCount = 256;

  std::array<std::uint64_t, kCount> first;
  std::array<std::uint64_t, kCount> second;
};

template <class Distribution, class T>
[[gnu::always_inline]] inline void sampleBlocks(T* values, std::int64_t count, const Blocks& bits,
                                                Distribution distribution) {
  const auto pairAt = [&](std::int64_t i) { return distribution.template sample<T>({bits.first[i], bits.second[i]}); };
  for (std::int64_t i = 0; i < count / 2; ++i) {
    const auto [first, second] = pairAt(i);
    values[2 * i] = first;
    values[2 * i + 1] = second;
  }
  if (count % 2 != 0) values[count - 1] = pairAt(count / 2).first;
}

/// In the baseline's instructions. With newer ones the compiler would fuse products into sums, and change the values.
template <class Distribution, class T>
[[gnu::noinline]] void sampleUnfused(T* values, std::int64_t count, const Blocks& bits, Distribution distribution) {
  sampleBlocks(values, count, bits, distribution);
}

/// Sine and cosine branch on the octant of the angle, which the top bits give. Taken by octant, those are predicted.
template <class T>
[[gnu::noinline]] void sampleUnfused(T* values, std::int64_t count, const Blocks& bits, kernels::Normal normal) {
  std::array<std::array<std::uint16_t, Blocks::kCount>, 8> octants;
  std::array<int, 8> sizes{};
  for (std::int64_t i = 0; i < backend::ceilDiv(count, 2); ++i) {
    const std::uint64_t octant = bits.second[i] >> 61;
    octants[octant][sizes[octant]++] = static_cast<std::uint16_t>(i);
  }
  for (int octant = 0; octant < 8; ++octant) {
    for (const std::int64_t i : std::span(octants[octant]).first(sizes[octant])) {
      const auto [first, second] = normal.sample<T>({bits.first[i], bits.second[i]});
      values[2 * i] = first;
      if (2 * i + 1 < count) values[2 * i + 1] = second;
    }
  }
}

}  // namespace
}  // namespace tenon::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/random.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// `kernels::philox` for `count` blocks at least. Each word is the low half of a lane, whose high half is ignored.
HWY_NOINLINE void philox(Blocks& bits, std::int64_t count, std::uint64_t seed, std::uint64_t position) {
  const hn::ScalableTag<std::uint64_t> lanes;
  const hn::ScalableTag<std::uint32_t> words;
  using Vector = hn::Vec<decltype(lanes)>;
  constexpr std::int64_t kLanes = hn::MaxLanes(lanes);
  const auto times = [&](Vector x, std::uint32_t factor)
                         HWY_ATTR { return hn::MulEven(hn::BitCast(words, x), hn::Set(words, factor)); };
  const auto joined = [&](Vector high, Vector low) HWY_ATTR {
    return hn::Or(hn::ShiftLeft<32>(high), hn::And(low, hn::Set(lanes, UINT32_MAX)));
  };
  for (std::int64_t i = 0; i < count; i += kLanes) {
    Vector a = hn::Add(hn::Set(lanes, position + i), hn::Iota(lanes, 0));
    Vector b = hn::ShiftRight<32>(a);
    Vector c = hn::Zero(lanes);
    Vector d = hn::Zero(lanes);
#pragma GCC unroll 10
    for (std::uint64_t round = 0; round < 10; ++round) {
      const Vector left = times(a, 0xD2511F53);
      const Vector right = times(c, 0xCD9E8D57);
      a = hn::Xor3(hn::ShiftRight<32>(right), b, hn::Set(lanes, seed + round * 0x9E3779B9));
      b = right;
      c = hn::Xor3(hn::ShiftRight<32>(left), d, hn::Set(lanes, (seed >> 32) + round * 0xBB67AE85));
      d = left;
    }
    hn::StoreU(joined(b, a), lanes, &bits.first[i]);
    hn::StoreU(joined(d, c), lanes, &bits.second[i]);
  }
}

template <class Distribution, class T>
HWY_FLATTEN void drawValues(T* values, std::int64_t count, const Distribution& distribution, std::uint64_t seed,
                            std::uint64_t position) {
  Blocks bits;
  for (; count > 0; count -= 2 * Blocks::kCount, values += 2 * Blocks::kCount, position += Blocks::kCount) {
    const std::int64_t part = std::min(count, 2 * Blocks::kCount);
    philox(bits, backend::ceilDiv(part, 2), seed, position);
    // Uniform asks for its one fused operation, which is a call in the baseline.
    if constexpr (std::is_same_v<Distribution, kernels::Uniform>) {
      sampleBlocks(values, part, bits, distribution);
    } else {
      sampleUnfused(values, part, bits, distribution);
    }
  }
}

template <class Distribution, class T>
bool draw(Context& /*context*/, Tensor& out, const Distribution& distribution, std::uint64_t seed,
          std::uint64_t position) {
  if (backend::isDryRun()) return true;
  T* const values = backend::data<T>(out);
  const std::int64_t size = out.size();
  backend::parallelFor(backend::ceilDiv(size, 2), kGrain / 4, [&](std::int64_t begin, std::int64_t end) {
    drawValues(values + 2 * begin, std::min(2 * end, size) - 2 * begin, distribution, seed, position + begin);
  });
  return true;
}

[[maybe_unused]] void registerKernels() {
  kernels::registerEach<kernels::Distributions>(kName, []<class Op, class T>() { return draw<Op, T>; });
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
