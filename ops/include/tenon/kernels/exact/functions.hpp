#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <tenon/kernels/elementwise/activation.hpp>

// The functions of exact mode. They use only what IEEE 754 defines, so they give the same bits wherever they are
// compiled without contraction: `-ffp-contract=off`, or `--fmad=false`. Those that models call most have a form for
// float, which selects rather than branches and so vectorises. The rest work in double.
namespace tenon::kernels::exact {

/// The highest power's coefficient comes first.
template <class T, class... Rest>
TENON_HOST_DEVICE T polynomial(T x, double first, Rest... rest) {
  auto sum = static_cast<T>(first);
  ((sum = std::fma(sum, x, static_cast<T>(rest))), ...);
  return sum;
}

/// It keeps NaN.
template <class T>
TENON_HOST_DEVICE T between(T x, double low, double high) {
  const T raised = x < static_cast<T>(low) ? static_cast<T>(low) : x;
  return raised > static_cast<T>(high) ? static_cast<T>(high) : raised;
}

TENON_HOST_DEVICE inline double doubleOf(std::uint64_t bits) { return __builtin_bit_cast(double, bits); }

/// A number as the sum of two, for twice the digits.
struct TwoDoubles {
  double head;
  double tail;
};

inline constexpr double kLog2E = 1.4426950408889634;
// ln(2), of which the first part has exact products with an exponent.
inline constexpr double kLn2Head = 0x1.62e42fefa2p-1;
inline constexpr double kLn2Tail = 7.3710025651677989e-13;

TENON_HOST_DEVICE inline float exp(float x) {
  constexpr float kShift = 0x1.8p23F;  // Adding it leaves the nearest whole number in the low bits.
  const bool vanishes = x < -104;      // A CPU is slow to underflow.
  const float bounded = vanishes ? 0 : x > 89 ? 89 : x;
  const float shifted = std::fma(bounded, static_cast<float>(kLog2E), kShift);
  const float r = std::fma(shifted - kShift, -1.42860682e-6F, std::fma(shifted - kShift, -0.693145752F, bounded));
  const float value = polynomial(r, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0);
  // The power of two is applied in halves, since by itself it may be out of range.
  const std::uint32_t fields = detail::bitsOf(shifted) - detail::bitsOf(kShift) + 2 * 127;
  const float result = value * detail::floatOf(fields / 2 << 23) * detail::floatOf((fields - fields / 2) << 23);
  return vanishes ? 0 : result;
}

/// `exp(x)`, less `offset`, which is 0 or 1.
TENON_HOST_DEVICE inline double expLess(TwoDoubles x, double offset) {
  constexpr double kShift = 0x1.8p52;
  const double bounded = between(x.head, -750, 720);
  const double shifted = std::fma(bounded, kLog2E, kShift);
  const double n = shifted - kShift;
  const double r = std::fma(n, -kLn2Head, bounded) + std::fma(n, -kLn2Tail, bounded == x.head ? x.tail : 0);
  const double excess =
      r * polynomial(r, 1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
                     1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0);
  const std::uint64_t fields = detail::bitsOf(shifted) - detail::bitsOf(kShift) + 2 * 1023;
  const double first = doubleOf(fields / 2 << 52);
  const double second = doubleOf((fields - fields / 2) << 52);
  if (offset != 0 && std::fabs(n) < 60) return std::fma(excess, first * second, first * second - 1);
  return (1 + excess) * first * second - offset;
}

TENON_HOST_DEVICE inline double exp(double x) { return expLess({x, 0}, 0); }
TENON_HOST_DEVICE inline double expm1(double x) { return x == 0 ? x : expLess({x, 0}, 1); }

/// For a finite `x` above 0. Near 1, `log(m)` is `2 atanh((m - 1) / (m + 1))`.
TENON_HOST_DEVICE inline TwoDoubles wideLog(double x) {
  constexpr std::uint64_t kRootOfHalf = 0x3FE6A09E667F3BCD;
  const bool isSubnormal = x < kMinNormal<double>;
  const std::uint64_t bits = detail::bitsOf(isSubnormal ? x * 0x1p64 : x);
  const std::int64_t exponent = static_cast<std::int64_t>(bits - kRootOfHalf) >> 52;
  const double f = doubleOf(bits - (static_cast<std::uint64_t>(exponent) << 52)) - 1;
  const auto n = static_cast<double>(exponent - (isSubnormal ? 64 : 0));
  const double s = f / (2 + f);
  const double lost = std::fma(-s, f, f - 2 * s) / (2 + f);
  const double series = polynomial(s * s, 2.0 / 23, 2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9,
                                   2.0 / 7, 2.0 / 5, 2.0 / 3);
  const double rest = s * s * s * series + 2 * lost + n * kLn2Tail;
  const double head = n * kLn2Head + 2 * s + rest;
  return {head, n * kLn2Head - head + 2 * s + rest};
}

TENON_HOST_DEVICE inline double infinity() { return doubleOf(0x7FF0000000000000); }
TENON_HOST_DEVICE inline double notANumber() { return doubleOf(0x7FF8000000000000); }

TENON_HOST_DEVICE inline double log(double x) {
  if (!(x > 0 && x < infinity())) return x == 0 ? -infinity() : x > 0 ? x : notANumber();
  const TwoDoubles logarithm = wideLog(x);
  return logarithm.head + logarithm.tail;
}

TENON_HOST_DEVICE inline double log1p(double x) {
  const double kept = (1 + x) - 1;
  return kept == 0 ? x : kept == x ? log(1 + x) : log(1 + x) * (x / kept);
}

TENON_HOST_DEVICE inline double pow(double x, double y) {
  const bool isWhole = std::floor(y) == y;
  if (isWhole && std::fabs(y) <= 4) {
    double product = 1;
    for (int i = 0; i < std::fabs(y); ++i) product *= y < 0 ? 1 / x : x;
    return product;
  }
  const double base = std::fabs(x);
  if (x == 1 || (x == -1 && std::fabs(y) == infinity())) return 1;
  if (isNan(x) || isNan(y) || (x < 0 && base < infinity() && !isWhole)) return notANumber();
  double size = (base > 1) == (y > 0) ? infinity() : 0;
  if (base > 0 && base < infinity() && std::fabs(y) < infinity()) {
    const auto [head, tail] = wideLog(base);
    size = expLess({y * head, std::fma(y, head, -(y * head)) + y * tail}, 0);
  }
  return isWhole && std::floor(y / 2) != y / 2 ? std::copysign(size, x) : size;
}

/// The 32 bits of 2 / pi from bit `first` after the point, which counts from 0 and may be as low as -64.
TENON_HOST_DEVICE inline std::uint32_t bitsOfTwoOverPi(int first) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): NVRTC has no std::array.
  static constexpr std::uint32_t kWords[]{
      0,          0,          0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041,
      0xFE5163AB, 0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E,
      0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B, 0xBDF9283B,
      0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7, 0x4F463F66, 0x9E5FEA2D,
      0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08, 0x56033046, 0xFC7B6BAB};
  const int word = (first + 64) / 32;
  return static_cast<std::uint32_t>((std::uint64_t{kWords[word]} << 32 | kWords[word + 1]) << (first + 64) % 32 >> 32);
}

/// `sin(|x| + quarters * pi / 2)`. The argument is reduced in fixed point, as Payne and Hanek do.
TENON_HOST_DEVICE inline double shiftedSin(double x, std::uint32_t quarters) {
  double r = std::fabs(x);
  if (!(r < infinity())) return notANumber();
  if (r > 0.785) {
    const std::uint64_t significand = (detail::bitsOf(r) & ~std::uint64_t{0} >> 12) | std::uint64_t{1} << 52;
    const int exponent = static_cast<int>(detail::bitsOf(r) >> 52) - 1075;
    std::uint64_t carry = 0;
    std::uint32_t limb = 0;
    double above = 0;  // The fraction of a turn past the last eighth, and what it lacks of the next.
    double below = 0;
    for (int i = 5; i >= 0; --i) {
      const std::uint64_t bits = bitsOfTwoOverPi(exponent - 2 + 32 * i);
      const std::uint64_t low = bits * (significand & 0xFFFFFFFF) + (carry & 0xFFFFFFFF);
      carry = (carry >> 32) + (low >> 32) + bits * (significand >> 32);
      limb = static_cast<std::uint32_t>(low);
      const std::uint32_t mask = i == 0 ? 0x1FFFFFFF : 0xFFFFFFFF;
      above = (above + (limb & mask)) * 0x1p-32;
      below = (below + (~limb & mask)) * 0x1p-32;
    }
    quarters += (limb + (1U << 29)) >> 30;
    r = ((limb >> 29 & 1) != 0 ? -below : above) * 6.283185307179586477;
  }
  const double value = quarters % 2 != 0
                           ? polynomial(r * r, 1.0 / 20922789888000, -1.0 / 87178291200, 1.0 / 479001600,
                                        -1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -0.5, 1.0)
                           : r * polynomial(r * r, 1.0 / 355687428096000, -1.0 / 1307674368000, 1.0 / 6227020800,
                                            -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1.0);
  return quarters % 4 >= 2 ? -value : value;
}

TENON_HOST_DEVICE inline double cos(double x) { return shiftedSin(x, 1); }
TENON_HOST_DEVICE inline double sin(double x) { return std::copysign(1.0, x) * shiftedSin(x, 0); }

// In float, tanh and erf are `x` times a ratio of polynomials in `x^2`, by minimax fits within 3e-8. Where a fit ends
// the function has rounded to 1.

TENON_HOST_DEVICE inline float tanh(float x) {
  const float square = between(x * x, 0, 9 * 9);
  const float above = polynomial(square, 1.34198332e-08, 2.06612713e-05, 0.00349899661, 0.133839801, 1.0);
  const float below = polynomial(square, 7.80473442e-07, 0.000329103932, 0.0258902088, 0.46717301, 1.0);
  return between(x * above / below, -1, 1);
}

TENON_HOST_DEVICE inline double tanh(double x) {
  const double grown = expm1(between(2 * std::fabs(x), 0, 40));
  return std::copysign(grown / (grown + 2), x);
}

TENON_HOST_DEVICE inline float erf(float x) {
  const float square = between(x * x, 0, 3.9 * 3.9);
  const float above =
      polynomial(square, 2.07041148e-06, 0.000284564245, 0.00371657545, 0.0526018105, 0.189160362, 1.12837923);
  const float below = polynomial(square, 3.82844337e-05, 0.00115206023, 0.0148710469, 0.113610096, 0.500971973, 1.0);
  return between(x * above / below, -1, 1);
}

/// `1 - erfc(|x|)`, by a fit to `log(erfc(x)) / x`.
TENON_HOST_DEVICE inline double erf(double x) {
  const double size = between(std::fabs(x), 0, 6);
  const double fit = polynomial(
      size, 1.1345067309973234e-13, -5.0065274434788225e-12, 1.0244482335339156e-10, -1.2908553358555443e-09,
      1.1203629909164667e-08, -7.080420033820603e-08, 3.3419530919314653e-07, -1.1761754990364815e-06,
      2.941146849036355e-06, -4.2020879733576235e-06, -2.1747658932599597e-06, 2.8854989581280386e-05,
      -6.402028126560689e-05, -2.6071307126820475e-05, 0.0005901831354605716, -0.0016962184681934608,
      0.00020919637478853463, 0.019128446863308578, -0.10277260329551625, -0.6366197723676926, -1.1283791670955123);
  return std::copysign(expm1(size * fit), x);
}

/// The standard normal distribution function. Its tail is `exp(-x^2 / 2)` times a ratio of polynomials.
TENON_HOST_DEVICE inline float normalShare(float x) {
  const float size = between(std::fabs(x), 0, 15);
  const float tail = polynomial(size, 0.0148593998, 0.110245742, 0.345730245, 0.5) /
                     polynomial(size, 0.0372572914, 0.275994033, 0.908859968, 1.4893409, 1.0) *
                     exp(-0.5F * size * size);
  return x < 0 ? tail : 1 - tail;
}

TENON_HOST_DEVICE inline double normalShare(double x) { return (1 + erf(x * 0.7071067811865476)) / 2; }

template <class T>
TENON_HOST_DEVICE T sigmoid(T x) {
  return flushed<T>(1 / (1 + exp(-x)));
}

}  // namespace tenon::kernels::exact
