// The exponential, on vectors of float or double. Included once for each Highway target.
#if defined(TENON_CPU_EXPONENTIAL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_EXPONENTIAL
#undef TENON_CPU_EXPONENTIAL
#else
#define TENON_CPU_EXPONENTIAL
#endif

#include <limits>
#include <numbers>
#include <type_traits>

#include <tenon/kernels/elementwise/activation.hpp>

#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `exp(x)` as `2^n * exp(r)`, where `n` is whole and `|r| <= ln(2) / 2`.
template <class V>
class Exponential {
  using T = hn::TFromV<V>;
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  /// Adding it rounds to a whole number, and leaves that number's biased exponent in the low bits.
  static constexpr double kShift = 1.5 * (std::int64_t{1} << kFractionBits) + kBias;

 public:
  /// The logarithm of the least normal number, rounded toward 0.
  static constexpr double kUnderflow = kIsFloat ? -87.33654 : -708.396418532264;

  HWY_INLINE explicit Exponential(V x) : shifted_(hn::MulAdd(x, filled<V>(std::numbers::log2e), filled<V>(kShift))) {
    const V n = shifted_ - filled<V>(kShift);
    if constexpr (kIsFloat && HWY_NATIVE_FMA) {
      r_ = hn::NegMulAdd(n, filled<V>(std::numbers::ln2), x);
    } else {  // ln(2) in two parts, of which the first has exact products with n.
      r_ = hn::NegMulAdd(n, filled<V>(-2.1219444005469058e-4), hn::NegMulAdd(n, filled<V>(0.693359375), x));
    }
  }

  /// For `|x| <= -kUnderflow`.
  [[nodiscard]] HWY_INLINE V value() const { return hn::MulAdd(slope(), r_, filled<V>(1)) * powerOfTwo(shifted_); }

  /// `exp(x) - 1`, for the same `x`.
  [[nodiscard]] HWY_INLINE V lessOne() const {
    const V power = powerOfTwo(shifted_);
    return hn::MulAdd(slope() * r_, power, power - filled<V>(1));
  }

  /// For a range twice as wide: `2^n` is applied in halves, so the result overflows and underflows as it should.
  [[nodiscard]] HWY_INLINE V wideValue() const {
    const V n = shifted_ - filled<V>(kShift);
    const V half = hn::MulAdd(n, filled<V>(0.5), filled<V>(kShift));
    const V rest = shifted_ - (half - filled<V>(kShift));
    return hn::MulAdd(slope(), r_, filled<V>(1)) * powerOfTwo(half) * powerOfTwo(rest);
  }

 private:
  HWY_INLINE static V powerOfTwo(V shifted) {
    const hn::DFromV<V> d;
    return hn::BitCast(d, hn::ShiftLeft<kFractionBits>(hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), shifted)));
  }

  /// `(exp(r) - 1) / r`, by fits that put `exp(r)` within 1e-7 and 3e-17.
  [[nodiscard]] HWY_INLINE V slope() const {
    if constexpr (kIsFloat) {
      return polynomial(r_, 0.00829028338, 0.0418980978, 0.166676372, 0.499991477, 0.999999702);
    } else {
      return polynomial(r_, 2.5109201561256304e-08, 2.7626408708679167e-07, 2.7557243707826015e-06,
                        2.4801504223004426e-05, 0.00019841269886663505, 0.0013888888932586684, 0.008333333333321397,
                        0.04166666666657286, 0.16666666666666677, 0.5000000000000006, 1.0);
    }
  }

  V shifted_;
  V r_;
};

/// A subnormal result is 0.
template <class V>
HWY_INLINE V expOfNonPositive(V x) {
  return hn::IfThenZeroElse(x < filled<V>(Exponential<V>::kUnderflow), Exponential(x).value());
}

/// `kernels::flushed`, for values that are not negative.
template <class V>
HWY_INLINE V flushed(V x) {
  return hn::IfThenZeroElse(x < filled<V>(kernels::kMinNormal<hn::TFromV<V>>), x);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
