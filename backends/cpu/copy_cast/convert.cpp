#include "copy_cast/convert.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include <tenon/cast.hpp>

#include "backend.hpp"
#include "primitives/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "copy_cast/convert.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/cache_control.h>

#include "primitives/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class To, class From>
HWY_INLINE void byRule(std::byte* HWY_RESTRICT to, const std::byte* HWY_RESTRICT from, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * std::int64_t{sizeof(From)}, sizeof(From));
    const To result = cast<To>(value);
    std::memcpy(to + i * std::int64_t{sizeof(To)}, &result, sizeof(To));
  }
}

template <class To, class From>
HWY_INLINE void byHalfInstructions(std::byte* to, const std::byte* from, std::int64_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  constexpr std::int64_t kLanes = hn::MaxLanes(wide);
  for (; count >= kLanes; count -= kLanes, to += kLanes * sizeof(To), from += kLanes * sizeof(From)) {
    if constexpr (std::is_same_v<To, float>) {
      const auto halves = hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(from));
      hn::StoreU(hn::PromoteTo(wide, halves), wide, reinterpret_cast<float*>(to));
    } else {
      const auto floats = hn::LoadU(wide, reinterpret_cast<const float*>(from));
      hn::StoreU(hn::DemoteTo(narrow, floats), narrow, reinterpret_cast<hwy::float16_t*>(to));
    }
  }
  byRule<To, From>(to, from, count);
}

/// Rounds in the integers, two vectors at a time. The processor's own instruction would flush subnormals.
HWY_INLINE void toBFloat16(std::byte* to, const std::byte* from, std::int64_t count) {
  const hn::ScalableTag<std::uint32_t> words;
  const hn::Repartition<std::uint16_t, decltype(words)> halves;
  constexpr std::int64_t kLanes = hn::MaxLanes(words);
  const auto rounded = [&](const std::byte* first) HWY_ATTR {
    const auto bits = hn::LoadU(words, reinterpret_cast<const std::uint32_t*>(first));
    const auto nearest = bits + hn::Set(words, 0x7FFF) + (hn::ShiftRight<16>(bits) & hn::Set(words, 1));
    const auto isNan = hn::RebindMask(words, hn::IsNaN(hn::BitCast(hn::ScalableTag<float>(), bits)));
    return hn::BitCast(halves, hn::IfThenElse(isNan, hn::Set(words, 0x7FFF0000), nearest));
  };
  for (; count >= 2 * kLanes; count -= 2 * kLanes, to += 4 * kLanes, from += 8 * kLanes) {
    hn::StoreU(hn::ConcatOdd(halves, rounded(from + 4 * kLanes), rounded(from)), halves,
               reinterpret_cast<std::uint16_t*>(to));
  }
  byRule<BFloat16, float>(to, from, count);
}

/// Clamps as floats, and packs whole vectors. The compiler makes a far longer loop of the scalar rule.
template <class To>
HWY_INLINE void toNarrowInteger(std::byte* to, const std::byte* from, std::int64_t count) {
  using Limits = std::numeric_limits<To>;
  const hn::ScalableTag<float> floats;
  const hn::ScalableTag<To> results;
  constexpr std::int64_t kBytes = hn::MaxLanes(results) * sizeof(To);
  const auto whole = [&](const std::byte* first) HWY_ATTR {
    const auto x = hn::LoadU(floats, reinterpret_cast<const float*>(first));
    const auto number = hn::IfThenZeroElse(hn::IsNaN(x), x);
    const auto clamped = hn::Clamp(number, hn::Set(floats, Limits::min()), hn::Set(floats, Limits::max()));
    return hn::ConvertInRangeTo(hn::ScalableTag<std::int32_t>(), clamped);
  };
  const auto pair = [&](auto d, const std::byte* first) HWY_ATTR {
    const auto lower = whole(first);
    return hn::OrderedDemote2To(d, lower, whole(first + kBytes));
  };
  for (constexpr std::int64_t kLanes = hn::MaxLanes(results); count >= kLanes;
       count -= kLanes, to += kBytes, from += kLanes * sizeof(float)) {
    if constexpr (sizeof(To) == 2) {
      hn::StoreU(pair(results, from), results, reinterpret_cast<To*>(to));
    } else {
      const hn::ScalableTag<std::int16_t> shorts;
      const auto lower = pair(shorts, from);
      hn::StoreU(hn::OrderedDemote2To(results, lower, pair(shorts, from + 2 * kBytes)), results,
                 reinterpret_cast<To*>(to));
    }
  }
  byRule<To, float>(to, from, count);
}

/// Before AVX-512 no vector instruction makes 64-bit integers of floats, but most values fit in 32 bits.
HWY_INLINE void toInt64(std::byte* to, const std::byte* from, std::int64_t count) {
  const hn::ScalableTag<float> floats;
  const hn::ScalableTag<std::int64_t> longs;
  constexpr std::int64_t kLanes = hn::MaxLanes(floats);
  for (; count >= kLanes; count -= kLanes, to += kLanes * sizeof(std::int64_t), from += kLanes * sizeof(float)) {
    const auto x = hn::LoadU(floats, reinterpret_cast<const float*>(from));
    if (!hn::AllTrue(floats, hn::Abs(x) < hn::Set(floats, 0x1p31F))) break;
    const auto ints = hn::ConvertInRangeTo(hn::ScalableTag<std::int32_t>(), x);
    hn::StoreU(hn::PromoteLowerTo(longs, ints), longs, reinterpret_cast<std::int64_t*>(to));
    hn::StoreU(hn::PromoteUpperTo(longs, ints), longs, reinterpret_cast<std::int64_t*>(to) + kLanes / 2);
  }
  byRule<std::int64_t, float>(to, from, count);
}

template <class To, class From>
HWY_NOINLINE HWY_FLATTEN void convert(std::byte* to, const std::byte* from, std::int64_t count) {
  constexpr bool kHalf = kHasHalfInstructions && (std::is_same_v<To, Float16> || std::is_same_v<From, Float16>);
  constexpr bool kFloat = std::is_same_v<To, float> || std::is_same_v<From, float>;
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(to, from, static_cast<std::size_t>(count) * sizeof(To));
  } else if constexpr (std::is_same_v<From, Bool> && sizeof(To) > 1) {
    // In one loop, the compiler makes a branch of the test.
    alignas(64) std::array<std::byte, kChunkBytes> bits;
    for (; count > 0; count -= kChunkBytes, to += kChunkBytes * sizeof(To), from += kChunkBytes) {
      convert<std::uint8_t, Bool>(bits.data(), from, std::min(count, kChunkBytes));
      convert<To, std::uint8_t>(to, bits.data(), std::min(count, kChunkBytes));
    }
  } else if constexpr (std::is_same_v<To, std::int64_t> && kFloat) {
    toInt64(to, from, count);
  } else if constexpr (kHalf && kFloat) {
    byHalfInstructions<To, From>(to, from, count);
  } else if constexpr (std::is_same_v<To, BFloat16> && kFloat) {
    toBFloat16(to, from, count);
  } else if constexpr (std::is_integral_v<To> && sizeof(To) <= 2 && kFloat) {
    toNarrowInteger<To>(to, from, count);
  } else if constexpr (!kFloat && (kIsSmallFloat<From> || (kIsSmallFloat<To> && sizeof(From) <= 2))) {
    // The source is exact as a float, and two simple loops beat one that does both.
    constexpr std::int64_t kStep = 256;
    alignas(64) std::array<std::byte, kStep * sizeof(float)> floats;
    for (; count > 0; count -= kStep, to += kStep * sizeof(To), from += kStep * sizeof(From)) {
      convert<float, From>(floats.data(), from, std::min(count, kStep));
      convert<To, float>(to, floats.data(), std::min(count, kStep));
    }
  } else {
    byRule<To, From>(to, from, count);
  }
}

template <class To, class From>
void convertPrefetching(std::byte* to, const std::byte* from, std::int64_t count) {
  constexpr std::int64_t kStep = kChunkBytes / sizeof(From);
  if constexpr (std::is_same_v<To, From>) return convert<To, From>(to, from, count);
  for (; count > 0; count -= kStep, to += kStep * sizeof(To), from += kChunkBytes) {
    prefetchAhead(from, std::min(count, kStep) * sizeof(From));
    convert<To, From>(to, from, std::min(count, kStep));
  }
}

void stream(std::byte* to, const std::byte* from, std::int64_t count) {
  constexpr std::size_t kLine = 64;
  const hn::ScalableTag<std::uint8_t> d;
  const auto bytes = static_cast<std::size_t>(count);
  const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % kLine);
  const std::size_t tail = bytes - (bytes - head) % kLine;
  if (head > 0) std::memcpy(to, from, head);
  for (std::size_t i = head; i < tail; i += hn::Lanes(d)) {
    hn::Stream(hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(from + i)), d,
               reinterpret_cast<std::uint8_t*>(to + i));
  }
  if (tail < bytes) std::memcpy(to + tail, from + tail, bytes - tail);
}

void finishStreaming() { hwy::FlushStream(); }

[[maybe_unused]] void fillTable() {
  Converters& table = converters();
  for (const DType to : kAllDTypes) {
    for (const DType from : kAllDTypes) {
      table.casts[static_cast<std::size_t>(to)][static_cast<std::size_t>(from)] = visit(to, [&]<class To>(To) {
        return visit(from, []<class From>(From) { return &convertPrefetching<To, From>; });
      });
    }
  }
  table.stream = stream;
  table.finishStreaming = finishStreaming;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(fillTable);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(fillTable)(); });
}  // namespace tenon::cpu
#endif
