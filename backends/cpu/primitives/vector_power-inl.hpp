// Included once for each Highway target.
#if defined(TENON_CPU_VECTOR_POWER) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTOR_POWER
#undef TENON_CPU_VECTOR_POWER
#else
#define TENON_CPU_VECTOR_POWER
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include <hwy/contrib/math/math-inl.h>

#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `pow` by square roots and products, if all the exponents are one that needs few: 3, 0.5 or -0.75, say.
template <class T>
HWY_INLINE bool powerByRoots(T* out, const T* bases, const T* exponents, std::int64_t count) {
  using V = VectorOf<T>;
  constexpr int kMaxRoots = 2;
  constexpr int kMaxFactors = 4;  // Each adds to the error.
  if (count == 0) return true;
  const T exponent = exponents[0];
  T factors = std::abs(exponent);
  int roots = 0;
  for (; roots < kMaxRoots && factors != std::floor(factors); ++roots) factors *= 2;
  if (factors != std::floor(factors) || factors < 1 || factors > kMaxFactors) return false;
  const V first = hn::Set(kTagOf<T>, exponent);
  const auto either = [](V a, V b) HWY_ATTR { return hn::Or(a, b); };
  const V differences = foldVectors(0, count, filled<V>(0), either, [&](std::int64_t i, auto lanes) HWY_ATTR {
    return hn::Xor(lanes.load(exponents + i), first);
  });
  const hn::RebindToUnsigned<hn::DFromV<V>> bits;
  if (!hn::AllTrue(bits, hn::BitCast(bits, differences) == hn::Zero(bits))) return false;

  // Each step is a pass of its own, so that no loop has a branch.
  const auto apply = [&](const auto& f) HWY_ATTR {
    forEachVector<T>(0, count, [out, bases, &f](std::int64_t i, auto lanes) HWY_ATTR {
      lanes.store(f(lanes.load(bases + i)), out + i);
    });
    bases = out;
  };
  for (int k = 0; k < roots; ++k) {
    // Unlike `sqrt`, `pow` takes -0 and -infinity for positive.
    apply([](V x) HWY_ATTR { return hn::Abs(hn::IfThenElse(x == filled<V>(-INFINITY), x, hn::Sqrt(x))); });
  }
  if (exponent < 0) apply([](V x) HWY_ATTR { return filled<V>(1) / x; });
  if (factors == 2) apply([](V x) HWY_ATTR { return x * x; });
  if (factors == 3) apply([](V x) HWY_ATTR { return x * x * x; });
  if (factors == 4) apply([](V x) HWY_ATTR { return (x * x) * (x * x); });
  if (bases != out) std::copy_n(bases, count, out);
  return true;
}

/// `pow` as exp(y log x) in double, for a positive base and finite operands. The C library has the other cases.
HWY_INLINE void powerByLogarithms(float* out, const float* bases, const float* exponents, std::int64_t count) {
  using V = VectorOf<double>;
  constexpr auto kWide = kTagOf<double>;
  constexpr hn::Rebind<float, hn::ScalableTag<double>> kNarrow;
  forEachVector<double>(0, count, [&](std::int64_t first, auto lanes) HWY_ATTR {
    const V x = lanes.select(lanes.template loadAs<double>(bases + first), filled<V>(1));
    const V y = lanes.template loadAs<double>(exponents + first);
    const auto isUsual = hn::And(x > filled<V>(0), hn::IsFinite(x * y));
    const V logarithm = y * hn::Log(kWide, hn::IfThenElse(isUsual, x, filled<V>(1)));
    // Past these bounds, float32 has only 0 and infinity.
    const V power = hn::Exp(kWide, hn::Clamp(hn::IfThenElseZero(isUsual, logarithm), filled<V>(-200), filled<V>(200)));
    std::array<float, kLanesOf<double>> results;
    hn::StoreU(hn::DemoteTo(kNarrow, power), kNarrow, results.data());
    const std::int64_t length = std::is_same_v<decltype(lanes), AllLanes> ? kLanesOf<double> : count - first;
    for (std::int64_t i = 0, end = hn::AllTrue(kWide, isUsual) ? 0 : length; i < end; ++i) {
      const float base = bases[first + i];
      const float exponent = exponents[first + i];
      if (!(base > 0 && std::isfinite(double{base} * exponent))) results[i] = std::pow(base, exponent);
    }
    std::copy_n(results.data(), length, out + first);
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
