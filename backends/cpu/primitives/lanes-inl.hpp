// What loops over vectors of any type share. Included once for each Highway target.
#if defined(TENON_CPU_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_LANES
#undef TENON_CPU_LANES
#else
#define TENON_CPU_LANES
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
inline constexpr hn::ScalableTag<T> kTagOf;
template <class T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;
template <class T>
inline constexpr std::int64_t kLanesOf = hn::MaxLanes(kTagOf<T>);

/// `value` in each lane of a `V`.
template <class V>
HWY_INLINE V filled(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

/// The highest power's coefficient comes first.
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, double first, Rest... rest) {
  V sum = filled<V>(first);
  ((sum = hn::MulAdd(sum, x, filled<V>(rest))), ...);
  return sum;
}

// These give `x` if either operand is NaN, as x86's own minimum and maximum give their second.

template <class V>
HWY_INLINE V atMost(V x, V limit) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Min(limit, x) : hn::IfThenElse(limit < x, limit, x);
}

template <class V>
HWY_INLINE V atLeast(V x, V limit) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2 ? hn::Max(limit, x) : hn::IfThenElse(limit > x, limit, x);
}

/// `kernels::Maximum` or `kernels::Minimum`, in which NaN wins.
template <bool Greatest, class V>
HWY_INLINE V extreme(V a, V b) {
  const V result = Greatest ? atLeast(a, b) : atMost(a, b);
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) return hn::IfThenElse(hn::IsNaN(b), b, result);
  return result;
}

/// Lanes of a narrower type, as `T`.
template <class T, class V>
HWY_INLINE VectorOf<T> widened(V narrow) {
  if constexpr (std::is_same_v<V, VectorOf<T>>) {
    return narrow;
  } else if constexpr (std::is_same_v<hn::TFromV<V>, hwy::float16_t> && HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2) {
    // Where it has no instruction, Highway takes the exponent of infinity and NaN for an ordinary one.
    using Wide = VectorOf<T>;
    const Wide x = hn::PromoteTo(kTagOf<T>, narrow);
    return hn::Or(x, hn::IfThenElseZero(hn::Abs(x) >= filled<Wide>(65536), hn::Inf(kTagOf<T>)));
  } else {
    return hn::PromoteTo(kTagOf<T>, narrow);
  }
}

/// All the lanes of a vector. Code that is generic over this and `SomeLanes` serves a loop's body and its remainder.
struct AllLanes {
  template <class T>
  HWY_INLINE VectorOf<T> load(const T* from) const {
    return hn::LoadU(kTagOf<T>, from);
  }
  template <class T, class Narrow>
  HWY_INLINE VectorOf<T> loadAs(const Narrow* from) const {
    return widened<T>(hn::LoadU(hn::Rebind<Narrow, hn::ScalableTag<T>>(), from));
  }
  template <class T>
  HWY_INLINE void store(VectorOf<T> values, T* to) const {
    hn::StoreU(values, kTagOf<T>, to);
  }
  template <class V>
  HWY_INLINE V select(V inside, V /*outside*/) const {
    return inside;
  }
};

/// Stores fewer than all the lanes, in a piece for each bit of `count`.
template <class D>
HWY_INLINE void storeInPieces(D /*d*/, hn::Vec<D> values, hn::TFromD<D>* to, std::size_t count) {
  if constexpr (hn::MaxLanes(D()) > 1) {
    constexpr hn::Half<D> kHalf;
    auto rest = hn::LowerHalf(kHalf, values);
    if ((count & hn::MaxLanes(kHalf)) != 0) {
      hn::StoreU(rest, kHalf, to);
      rest = hn::UpperHalf(kHalf, values);
      to += hn::MaxLanes(kHalf);
    }
    storeInPieces(kHalf, rest, to, count);
  }
}

/// The first `count` lanes, which are fewer than all. The others load as 0.
struct SomeLanes {
  template <class T>
  HWY_INLINE VectorOf<T> load(const T* from) const {
    return hn::LoadN(kTagOf<T>, from, count);
  }
  template <class T, class Narrow>
  HWY_INLINE VectorOf<T> loadAs(const Narrow* from) const {
    return widened<T>(hn::LoadN(hn::Rebind<Narrow, hn::ScalableTag<T>>(), from, count));
  }
  template <class T>
  HWY_INLINE void store(VectorOf<T> values, T* to) const {
    if constexpr (HWY_TARGET == HWY_AVX2) {  // Its masked store is microcoded on AMD's processors.
      storeInPieces(kTagOf<T>, values, to, count);
    } else {
      hn::StoreN(values, kTagOf<T>, to, count);
    }
  }
  template <class V>
  HWY_INLINE V select(V inside, V outside) const {
    return hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), count), inside, outside);
  }

  std::size_t count;
};

/// Calls `f(i, lanes)` for each vector of `T` in `[begin, end)`.
template <class T, class F>
HWY_INLINE void forEachVector(std::int64_t begin, std::int64_t end, const F& f) {
  std::int64_t i = begin;
  for (; i + kLanesOf<T> <= end; i += kLanesOf<T>) f(i, AllLanes{});
  if (i < end) f(i, SomeLanes{static_cast<std::size_t>(end - i)});
}

/// Folds `term(i, lanes)` over `[begin, end)` into one vector, in four chains so that none waits for its own last step.
template <class V, class Combine, class Term>
HWY_INLINE V foldVectors(std::int64_t begin, std::int64_t end, V identity, const Combine& combine, const Term& term) {
  constexpr std::int64_t kLanes = kLanesOf<hn::TFromV<V>>;
  V a = identity;
  std::int64_t i = begin;
  if (i + 4 * kLanes <= end) {
    V b = identity;
    V c = identity;
    V d = identity;
    for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
      a = combine(a, term(i, AllLanes{}));
      b = combine(b, term(i + kLanes, AllLanes{}));
      c = combine(c, term(i + 2 * kLanes, AllLanes{}));
      d = combine(d, term(i + 3 * kLanes, AllLanes{}));
    }
    a = combine(combine(a, b), combine(c, d));
  }
  forEachVector<hn::TFromV<V>>(
      i, end, [&](std::int64_t at, auto lanes) HWY_ATTR { a = combine(a, lanes.select(term(at, lanes), identity)); });
  return a;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
