#pragma once

#include <cstdint>
#include <type_traits>

/// The element types that C++ lacks. They only hold bits; `tenon::cast` gives them their values.
namespace tenon {

/// A binary float narrower than `float`. One without infinity spends its top exponent on numbers.
template <int ExponentBits, int MantissaBits, bool HasInfinity>
struct SmallFloat {
  using Bits = std::conditional_t<(ExponentBits + MantissaBits < 8), std::uint8_t, std::uint16_t>;

  static constexpr int kExponentBits = ExponentBits;
  static constexpr int kMantissaBits = MantissaBits;
  static constexpr int kBias = (1 << (ExponentBits - 1)) - 1;
  static constexpr std::uint32_t kSign = 1U << (ExponentBits + MantissaBits);
  static constexpr std::uint32_t kNan = kSign - 1;
  static constexpr std::uint32_t kMaxFinite = (HasInfinity ? kSign - (1U << MantissaBits) : kNan) - 1;

  Bits bits;
};

using Float16 = SmallFloat<5, 10, true>;
using BFloat16 = SmallFloat<8, 7, true>;
using Float8E4M3FN = SmallFloat<4, 3, false>;
using Float8E5M2 = SmallFloat<5, 2, true>;

/// A bool as tensors store it. Outside memory may hold any byte, and all but zero are true.
struct Bool {
  std::uint8_t byte;
};

template <class T>
inline constexpr bool kIsSmallFloat = false;
template <int E, int M, bool I>
inline constexpr bool kIsSmallFloat<SmallFloat<E, M, I>> = true;

}  // namespace tenon
