// Included once for each Highway target.
#if defined(TENON_CPU_VECTOR_POWER) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTOR_POWER
#undef TENON_CPU_VECTOR_POWER
#else
#define TENON_CPU_VECTOR_POWER
#endif

#include <algorithm>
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

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
