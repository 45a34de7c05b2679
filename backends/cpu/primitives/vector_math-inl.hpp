// Float functions on vectors, right for every input, infinities and NaN too. Included once for each Highway target.
#if defined(TENON_CPU_VECTOR_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTOR_MATH
#undef TENON_CPU_VECTOR_MATH
#else
#define TENON_CPU_VECTOR_MATH
#endif

#include <array>
#include <cfloat>
#include <concepts>
#include <limits>
#include <numbers>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <tenon/kernels/elementwise.hpp>

#include "primitives/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<float> kFloats;
using Floats = VectorOf<float>;
using Doubles = VectorOf<double>;

template <class V>
concept Reals = std::same_as<V, Floats> || std::same_as<V, Doubles>;

/// Whether the processor converts between float16 and float32, as the scalar rule does.
inline constexpr bool kHasHalfInstructions = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

HWY_INLINE Floats splat(double x) { return hn::Set(kFloats, static_cast<float>(x)); }

/// Highway's functions hold within a range. The scalar definition takes the rare values outside it.
template <class Op, class V>
HWY_INLINE V within(V x, double low, double high, V result) {
  using T = hn::TFromV<V>;
  if (HWY_LIKELY(hn::AllTrue(kTagOf<T>, hn::And(x >= filled<V>(low), x <= filled<V>(high))))) return result;
  std::array<T, kLanesOf<T>> inputs;
  std::array<T, kLanesOf<T>> results;
  hn::StoreU(x, kTagOf<T>, inputs.data());
  hn::StoreU(result, kTagOf<T>, results.data());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!(inputs[i] >= low && inputs[i] <= high)) results[i] = Op::apply(inputs[i]);
  }
  return hn::LoadU(kTagOf<T>, results.data());
}

template <class V>
HWY_INLINE V keepingNan(V x, V result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

template <class V>
HWY_INLINE V between(V x, double low, double high) {
  return atMost(atLeast(x, filled<V>(low)), filled<V>(high));
}

/// The gate is not negative.
template <class V>
HWY_INLINE V gated(V x, V gate) {
  const V finiteIfClosed = atLeast(x, filled<V>(std::numeric_limits<hn::TFromV<V>>::lowest()));
  return hn::CopySignToAbs(flushed(hn::Abs(finiteIfClosed * gate)), x);
}

// `vectorised(Op{}, x)` is `Op::apply` for the ops whose scalar definition the compiler vectorises poorly or not at
// all.

template <Reals V>
HWY_INLINE V vectorised(kernels::Exp /*op*/, V x) {
  constexpr double kLimit = -1.25 * Exponential<V>::kUnderflow;  // Beyond it, every result is 0 or infinite.
  return Exponential(between(x, -kLimit, kLimit)).wideValue();
}

HWY_INLINE Floats vectorised(kernels::Expm1 /*op*/, Floats x) {
  return within<kernels::Expm1>(x, -FLT_MAX, 88, hn::Expm1(kFloats, x));
}

template <Reals V>
HWY_INLINE V vectorised(kernels::Log /*op*/, V x) {
  using Limits = std::numeric_limits<hn::TFromV<V>>;
  return within<kernels::Log>(x, Limits::min(), Limits::max(), hn::Log(hn::DFromV<V>(), x));
}

HWY_INLINE Floats vectorised(kernels::Log1p /*op*/, Floats x) {
  return within<kernels::Log1p>(x, 0, 1e38, hn::Log1p(kFloats, x));
}

template <Reals V>
HWY_INLINE V vectorised(kernels::Sin /*op*/, V x) {
  return within<kernels::Sin>(x, -1e4, 1e4, hn::IfThenElse(x == filled<V>(0), x, hn::Sin(hn::DFromV<V>(), x)));
}

template <Reals V>
HWY_INLINE V vectorised(kernels::Cos /*op*/, V x) {
  return within<kernels::Cos>(x, -1e4, 1e4, hn::Cos(hn::DFromV<V>(), x));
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

// In float32, tanh and erf are `x` times a ratio of polynomials in `x^2`, by minimax fits within 3e-8. Where a fit
// ends the function has rounded to 1, so the ratio is held there and the product is clipped.

HWY_INLINE Floats vectorised(kernels::Tanh /*op*/, Floats x) {
  const Floats square = atMost(x * x, splat(9 * 9));
  const Floats above = polynomial(square, 1.34198332e-08, 2.06612713e-05, 0.00349899661, 0.133839801, 1.0);
  const Floats below = polynomial(square, 7.80473442e-07, 0.000329103932, 0.0258902088, 0.46717301, 1.0);
  return between(x * above / below, -1, 1);
}

HWY_INLINE Floats vectorised(kernels::Erf /*op*/, Floats x) {
  const Floats square = atMost(x * x, splat(3.9 * 3.9));
  const Floats above =
      polynomial(square, 2.07041148e-06, 0.000284564245, 0.00371657545, 0.0526018105, 0.189160362, 1.12837923);
  const Floats below = polynomial(square, 3.82844337e-05, 0.00115206023, 0.0148710469, 0.113610096, 0.500971973, 1.0);
  return between(x * above / below, -1, 1);
}

HWY_INLINE Doubles vectorised(kernels::Tanh /*op*/, Doubles x) {
  const Doubles grown = Exponential(atMost(hn::Abs(x + x), filled<Doubles>(40))).lessOne();
  return hn::CopySign(grown / (grown + filled<Doubles>(2)), x);
}

/// `1 - erfc(|x|)`, by a fit to `log(erfc(x)) / x` that puts the result within 3e-16.
HWY_INLINE Doubles vectorised(kernels::Erf /*op*/, Doubles x) {
  const Doubles size = atMost(hn::Abs(x), filled<Doubles>(6));
  const Doubles fit = polynomial(
      size, 1.1345067309973234e-13, -5.0065274434788225e-12, 1.0244482335339156e-10, -1.2908553358555443e-09,
      1.1203629909164667e-08, -7.080420033820603e-08, 3.3419530919314653e-07, -1.1761754990364815e-06,
      2.941146849036355e-06, -4.2020879733576235e-06, -2.1747658932599597e-06, 2.8854989581280386e-05,
      -6.402028126560689e-05, -2.6071307126820475e-05, 0.0005901831354605716, -0.0016962184681934608,
      0.00020919637478853463, 0.019128446863308578, -0.10277260329551625, -0.6366197723676926, -1.1283791670955123);
  return hn::CopySign(Exponential(size * fit).lessOne(), x);
}

template <Reals V>
HWY_INLINE V vectorised(kernels::Sigmoid /*op*/, V x) {
  const V odds = Exponential(hn::Neg(atMost(x, filled<V>(40)))).value();  // By 40 the result has rounded to 1.
  return hn::IfThenZeroElse(x < filled<V>(Exponential<V>::kUnderflow), filled<V>(1) / (filled<V>(1) + odds));
}

/// `relu(x) - |x| * tail`, where the normal distribution's tail beyond `|x|` is `exp(-x^2 / 2)` times a minimax ratio
/// of polynomials. Unlike `1 + erf`, this does not cancel for negative `x`.
HWY_INLINE Floats vectorised(kernels::Gelu /*op*/, Floats x) {
  const Floats size = atMost(hn::Abs(x), splat(14));
  const Floats above = polynomial(size, 0.0148593998, 0.110245742, 0.345730245, 0.5);
  const Floats below = polynomial(size, 0.0372572914, 0.275994033, 0.908859968, 1.4893409, 1.0);
  const Floats bell = expOfNonPositive(size * splat(-0.5) * size);
  return hn::CopySignToAbs(flushed(hn::Abs(hn::NegMulAdd(size * above / below, bell, atLeast(x, splat(0))))), x);
}

template <Reals V>
HWY_INLINE V vectorised(kernels::GeluTanh /*op*/, V x) {
  return gated(x, vectorised(kernels::Sigmoid{}, x * polynomial(x * x, kernels::kGeluCubic, kernels::kGeluLinear)));
}

template <Reals V>
HWY_INLINE V vectorised(kernels::Silu /*op*/, V x) {
  return gated(x, vectorised(kernels::Sigmoid{}, x));
}

HWY_INLINE Floats vectorised(kernels::HardSwish /*op*/, Floats x) {
  return gated(x, between((x + splat(3)) * splat(1.0 / 6), 0, 1));
}

template <Reals V>
HWY_INLINE V vectorised(kernels::Clip /*op*/, V x, V low, V high) {
  return extreme<false>(high, extreme<true>(low, x));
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
