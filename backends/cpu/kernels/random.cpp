// The bits are made a vector of blocks at a time. They become normal values by vector functions, and other values by
// the distributions' own scalar code.

#include <algorithm>
#include <array>
#include <numbers>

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

}  // namespace
}  // namespace tenon::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/random.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/contrib/math/math-inl.h>

#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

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

/// `kernels::unitInterval` of 53 digits. The upper 52 are the significand of a number from 1 to 2.
HWY_INLINE VectorOf<double> unitInterval(const std::uint64_t* words) {
  const auto& lanes = kTagOf<std::uint64_t>;
  const auto bits = hn::LoadU(lanes, words);
  const auto one = filled<VectorOf<double>>(1);
  const auto upper = hn::Or(hn::BitCast(kTagOf<double>, hn::ShiftRight<12>(bits)), one) - one;
  const auto isOdd = hn::RebindMask(kTagOf<double>, hn::TestBit(bits, hn::Set(lanes, 1 << 11)));
  return upper + hn::IfThenElseZero(isOdd, filled<VectorOf<double>>(0x1p-53));
}

/// `kernels::Normal::sample`, a step at a time for all the blocks.
template <class T>
void sampleNormal(T* values, std::int64_t count, const Blocks& bits, kernels::Normal normal) {
  using C = kernels::Compute<T>;
  using Doubles = VectorOf<double>;
  const std::int64_t blocks = backend::ceilDiv(count, 2);
  std::array<double, Blocks::kCount> radii;
  std::array<C, Blocks::kCount> angles{};
  for (std::int64_t i = 0; i < blocks; i += kLanesOf<double>) {
    const Doubles logarithm = hn::Log(kTagOf<double>, filled<Doubles>(1) - unitInterval(&bits.first[i]));
    AllLanes().store(filled<Doubles>(normal.deviation) * hn::Sqrt(filled<Doubles>(-2) * logarithm), &radii[i]);
    const Doubles angle =
        filled<Doubles>(2 * std::numbers::pi) * (unitInterval(&bits.second[i]) - filled<Doubles>(0.5));
    if constexpr (std::is_same_v<C, double>) {
      AllLanes().store(angle, &angles[i]);
    } else {
      const hn::Rebind<C, hn::DFromV<Doubles>> narrow;
      hn::StoreU(hn::DemoteTo(narrow, angle), narrow, &angles[i]);
    }
  }
  std::array<C, Blocks::kCount> cosines;
  std::array<C, Blocks::kCount> sines;
  for (std::int64_t i = 0; i < blocks; i += kLanesOf<C>) {
    AllLanes().store(hn::Cos(kTagOf<C>, AllLanes().load(&angles[i])), &cosines[i]);
    AllLanes().store(hn::Sin(kTagOf<C>, AllLanes().load(&angles[i])), &sines[i]);
  }
  std::array<double, 2 * Blocks::kCount> samples;
  for (std::int64_t i = 0; i < blocks; ++i) {
    samples[2 * i] = normal.mean + radii[i] * cosines[i];
    samples[2 * i + 1] = normal.mean + radii[i] * sines[i];
  }
  converters().cast(reinterpret_cast<std::byte*>(values), kDTypeOf<T>, reinterpret_cast<std::byte*>(samples.data()),
                    DType::Float64, count);
}

template <class Distribution, class T>
HWY_FLATTEN void drawValues(T* values, std::int64_t count, const Distribution& distribution, std::uint64_t seed,
                            std::uint64_t position) {
  Blocks bits;
  for (; count > 0; count -= 2 * Blocks::kCount, values += 2 * Blocks::kCount, position += Blocks::kCount) {
    const std::int64_t part = std::min(count, 2 * Blocks::kCount);
    philox(bits, backend::ceilDiv(part, 2), seed, position);
    if constexpr (std::is_same_v<Distribution, kernels::Normal>) {
      sampleNormal(values, part, bits, distribution);
    } else {
      sampleBlocks(values, part, bits, distribution);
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
