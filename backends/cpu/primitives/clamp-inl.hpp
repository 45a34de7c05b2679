// Included once for each Highway target.
#if defined(TENON_CPU_CLAMP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_CLAMP
#undef TENON_CPU_CLAMP
#else
#define TENON_CPU_CLAMP
#endif

#include <hwy/highway.h>

#include "primitives/epilogue.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Unlike a maximum and a minimum, this keeps NaN.
template <class V>
HWY_INLINE V clamped(V x, Clamp clamp) {
  const hn::DFromV<V> d;
  if (clamp != Clamp::None) x = hn::IfThenZeroElse(x < hn::Zero(d), x);
  return clamp == Clamp::Relu6 ? hn::IfThenElse(x > hn::Set(d, 6), hn::Set(d, 6), x) : x;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
