#pragma once

#include <bit>
#include <cstdint>

#include <tenon/export.hpp>

namespace tenon::cuda {

/// Divides numbers below 2^31 by a multiplication and a shift (Granlund and Montgomery, 1994).
struct Divisor {
  Divisor() = default;
  explicit Divisor(std::int64_t divisor)
      : value(static_cast<std::uint32_t>(divisor)),
        shift(std::bit_width(value - 1)),
        multiplier(static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - value) << 32) / value + 1)) {}

  [[nodiscard]] TENON_HOST_DEVICE std::uint32_t divide(std::uint32_t n) const {
    return (static_cast<std::uint32_t>(std::uint64_t{n} * multiplier >> 32) + n) >> shift;
  }

  /// Leaves the quotient in `n`, and gives the remainder.
  TENON_HOST_DEVICE int peel(std::uint32_t& n) const {
    const std::uint32_t whole = n;
    n = divide(whole);
    return static_cast<int>(whole - n * value);
  }

  std::uint32_t value;
  std::uint32_t shift;
  std::uint32_t multiplier;
};

/// The most steps in a loop whose indices a kernel works out by Divisors.
inline constexpr std::int64_t kMaxSteps = std::int64_t{1} << 30;

}  // namespace tenon::cuda
