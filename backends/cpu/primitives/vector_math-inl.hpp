// Float functions on vectors, right for every input, infinities and NaN too. Included once for each Highway target.
#if defined(TENON_CPU_VECTOR_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTOR_MATH
#undef TENON_CPU_VECTOR_MATH
#else
#define TENON_CPU_VECTOR_MATH
#endif

#include <array>
#include <cfloat>
#include <initializer_list>
#include <numbers>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <tenon/kernels/elementwise.hpp>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<hn::ScalableTag<float>>;

/// Whether the processor converts between float16 and float32, as the scalar rule does.
inline constexpr bool kHasHalfInstructions = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

HWY_INLINE Floats splat(double x) { return hn::Set(kFloats, static_cast<float>(x)); }

/// The highest power's coefficient comes first.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, double first, Rest... rest) {
  Floats sum = splat(first);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

/// Highway's functions hold within a range. The scalar definition takes the rare values outside it.
template <class Op>
HWY_INLINE Floats within(Floats x, double low, double high, Floats result) {
  if (HWY_LIKELY(hn::AllTrue(kFloats, hn::And(x >= splat(low), x <= splat(high))))) return result;
  std::array<float, hn::MaxLanes(kFloats)> inputs;
  std::array<float, hn::MaxLanes(kFloats)> results;
  hn::StoreU(x, kFloats, inputs.data());
  hn::StoreU(result, kFloats, results.data());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!(inputs[i] >= low && inputs[i] <= high)) results[i] = Op::apply(inputs[i]);
  }
  return hn::LoadU(kFloats, results.data());
}

template <class V>
HWY_INLINE V keepingNan(V x, V result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

/// `kernels::flushed`, for values that are not negative.
template <class V>
HWY_INLINE V flushed(V x) {
  return hn::IfThenZeroElse(x < hn::Set(hn::DFromV<V>(), kernels::kLeastNormal<hn::TFromV<V>>), x);
}

/// `exp` of values that are not positive, in half the instructions of the general one. A subnormal result is 0. It is
/// `2^n * exp(r)`, where `|r| <= ln(2) / 2`, and the series is cut where its remainder is below 6e-9.
HWY_INLINE Floats expOfNonPositive(Floats x) {
  constexpr double kLn2High = 0.693359375;  // Its products with n are exact.
  const hn::RebindToSigned<hn::ScalableTag<float>> integers;
  const Floats shift = splat(0x1.8p23 + 127);  // Adding it rounds to an integer, and leaves n + 127 in the low bits.
  const Floats shifted = hn::MulAdd(x, splat(std::numbers::log2e), shift);
  const Floats n = shifted - shift;
  const Floats r = hn::NegMulAdd(n, splat(std::numbers::ln2 - kLn2High), hn::NegMulAdd(n, splat(kLn2High), x));
  const Floats series = polynomial(r, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0);
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
  return hn::IfThenZeroElse(x < splat(-126 * std::numbers::ln2), series * power);
}

/// The gate is not negative.
HWY_INLINE Floats gated(Floats x, Floats gate) {
  return hn::CopySignToAbs(flushed(hn::IfThenZeroElse(gate == splat(0), hn::Abs(x * gate))), x);
}

// `vectorised(Op{}, x)` is `Op::apply` for the ops whose scalar definition the compiler cannot vectorise.

HWY_INLINE Floats vectorised(kernels::Exp /*op*/, Floats x) {
  return keepingNan(x, hn::Exp(kFloats, hn::Min(x, splat(100))));
}

HWY_INLINE Floats vectorised(kernels::Expm1 /*op*/, Floats x) {
  return within<kernels::Expm1>(x, -FLT_MAX, 88, hn::Expm1(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Log /*op*/, Floats x) {
  return within<kernels::Log>(x, FLT_MIN, FLT_MAX, hn::Log(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Log1p /*op*/, Floats x) {
  return within<kernels::Log1p>(x, 0, 1e38, hn::Log1p(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Sin /*op*/, Floats x) {
  return within<kernels::Sin>(x, -1e4, 1e4, hn::Sin(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Cos /*op*/, Floats x) {
  return within<kernels::Cos>(x, -1e4, 1e4, hn::Cos(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Asin /*op*/, Floats x) {
  return within<kernels::Asin>(x, -1, 1, hn::Asin(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Acos /*op*/, Floats x) {
  return within<kernels::Acos>(x, -1, 1, hn::Acos(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Atan /*op*/, Floats x) {
  return within<kernels::Atan>(x, -FLT_MAX, FLT_MAX, hn::Atan(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Sinh /*op*/, Floats x) {
  return within<kernels::Sinh>(x, -88, 88, hn::Sinh(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Asinh /*op*/, Floats x) {
  return within<kernels::Asinh>(x, -FLT_MAX, FLT_MAX, hn::Asinh(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Acosh /*op*/, Floats x) {
  return within<kernels::Acosh>(x, 1, FLT_MAX, hn::Acosh(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Atanh /*op*/, Floats x) {
  return within<kernels::Atanh>(x, -1 + FLT_EPSILON, 1 - FLT_EPSILON, hn::Atanh(kFloats, x));
}

HWY_INLINE Floats vectorised(kernels::Cosh /*op*/, Floats x) {
  const Floats grown = hn::Exp(kFloats, hn::Abs(x));
  return within<kernels::Cosh>(x, -80, 80, hn::MulAdd(grown, splat(0.5), splat(0.5) / grown));
}

HWY_INLINE Floats vectorised(kernels::Tanh /*op*/, Floats x) { return keepingNan(x, hn::Tanh(kFloats, x)); }

HWY_INLINE Floats vectorised(kernels::Sigmoid /*op*/, Floats x) {
  const Floats small = expOfNonPositive(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(x < splat(0), small, splat(1)) / (splat(1) + small);
}

/// erfc(|x|), by the Chebyshev fit in Press et al., Numerical Recipes, section 6.2, whose relative error is 1.2e-7.
HWY_INLINE Floats erfcOfMagnitude(Floats x) {
  const Floats t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.5), splat(1));
  const Floats fit = polynomial(t, 0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807, -0.18628806,
                                0.09678418, 0.37409196, 1.00002368, -1.26551223);
  return t * expOfNonPositive(hn::NegMulAdd(x, x, fit));
}

HWY_INLINE Floats vectorised(kernels::Erf /*op*/, Floats x) {
  const Floats series = polynomial(x * x, 1.0 / 9360, -1.0 / 1320, 1.0 / 216, -1.0 / 42, 1.0 / 10, -1.0 / 3, 1.0);
  return hn::IfThenElse(hn::Abs(x) < splat(0.6), x * series * splat(2 * std::numbers::inv_sqrtpi),
                        hn::CopySign(splat(1) - erfcOfMagnitude(x), x));
}

HWY_INLINE Floats vectorised(kernels::Gelu /*op*/, Floats x) {
  const Floats tail = erfcOfMagnitude(x * splat(1 / std::numbers::sqrt2)) * splat(0.5);
  return gated(x, hn::IfThenElse(x < splat(0), tail, splat(1) - tail));
}

HWY_INLINE Floats vectorised(kernels::GeluTanh /*op*/, Floats x) {
  return gated(x, vectorised(kernels::Sigmoid{}, x * polynomial(x * x, kernels::kGeluCubic, kernels::kGeluLinear)));
}

HWY_INLINE Floats vectorised(kernels::Silu /*op*/, Floats x) { return gated(x, vectorised(kernels::Sigmoid{}, x)); }

HWY_INLINE Floats vectorised(kernels::HardSwish /*op*/, Floats x) {
  const Floats y = gated(x, hn::Clamp((x + splat(3)) * splat(1.0 / 6), splat(0), splat(1)));
  return HWY_ARCH_X86 ? y : keepingNan(x, y);  // Only x86's Clamp passes NaN on.
}

HWY_INLINE Floats vectorised(kernels::Softplus /*op*/, Floats x) {
  return keepingNan(x, flushed(hn::ZeroIfNegative(x) + hn::Log1p(kFloats, hn::Exp(kFloats, hn::Neg(hn::Abs(x))))));
}

HWY_INLINE Floats vectorised(kernels::Mish /*op*/, Floats x) {
  return gated(x, vectorised(kernels::Tanh{}, vectorised(kernels::Softplus{}, x)));
}

HWY_INLINE Floats vectorised(kernels::Elu /*op*/, Floats x, Floats alpha) {
  return hn::IfThenElse(x < splat(0), alpha * hn::Expm1(kFloats, hn::Clamp(x, splat(-80), splat(0))), x);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
