#pragma once

// NVRTC comes with no standard library, and a user's machine need have no headers. This is the part of it that the
// scalar definitions use.
namespace std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

template <class T, class... Options>
inline constexpr bool kIsOneOf = (is_same_v<T, Options> || ...);
template <class T>
inline constexpr bool is_floating_point_v = kIsOneOf<T, float, double>;
template <class T>
inline constexpr bool is_signed_v = kIsOneOf<T, float, double, int8_t, int16_t, int32_t, int64_t>;
template <class T>
inline constexpr bool is_integral_v =
    kIsOneOf<T, bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;

template <bool First, class A, class B>
struct conditional {
  using type = A;
};
template <class A, class B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool First, class A, class B>
using conditional_t = typename conditional<First, A, B>::type;

/// For the compute types.
template <class T>
using make_unsigned_t = conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
struct numeric_limits {
  static constexpr T max() {
    if constexpr (is_floating_point_v<T>) {
      return T(sizeof(T) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
    } else {
      return T(~uint64_t{0} >> (64 - 8 * sizeof(T) + (is_signed_v<T> ? 1 : 0)));
    }
  }
  static constexpr T lowest() { return is_floating_point_v<T> ? -max() : is_signed_v<T> ? -max() - 1 : 0; }
};

struct string_view {
  constexpr string_view(const char* /*text*/) {}
};

inline int bit_width(uint32_t x) { return 32 - __clz(x); }

namespace numbers {
template <class T>
inline constexpr T sqrt2_v = T(1.414213562373095048801688724209698079);
inline constexpr double sqrt2 = sqrt2_v<double>;
inline constexpr double inv_sqrtpi = 0.564189583547756286948079451560772586;
}  // namespace numbers

// The functions of <cmath>, whether or not an op uses them yet.
using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::copysign, ::cos, ::cosh, ::erf,
    ::erfc, ::exp, ::exp2, ::expm1, ::fabs, ::floor, ::fma, ::fmod, ::hypot, ::lgamma, ::log, ::log10, ::log1p, ::log2,
    ::nextafter, ::pow, ::rint, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::tgamma, ::trunc;

}  // namespace std
