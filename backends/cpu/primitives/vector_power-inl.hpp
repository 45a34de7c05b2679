// Included once for each Highway target.
#if defined(TENON_CPU_VECTOR_POWER) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTOR_POWER
#undef TENON_CPU_VECTOR_POWER
#else
#define TENON_CPU_VECTOR_POWER
#endif

#include <cmath>
#include <cstdint>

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
  int differs = 0;
  for (std::int64_t i = 0; i < count; ++i) differs |= exponents[i] != exponent ? 1 : 0;
  if (differs != 0) return false;

  forEachVector<T>(0, count, [&, products = static_cast<int>(factors) - 1](std::int64_t i, auto lanes) HWY_ATTR {
    V factor = lanes.load(bases + i);
    // Unlike `sqrt`, `pow` takes -0 and -infinity for positive.
    for (int k = 0; k < roots; ++k)
      factor = hn::Abs(hn::IfThenElse(factor == filled<V>(-INFINITY), factor, hn::Sqrt(factor)));
    if (exponent < 0) factor = filled<V>(1) / factor;
    V power = factor;
    for (int k = 0; k < products; ++k) power *= factor;
    lanes.store(power, out + i);
  });
  return true;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
