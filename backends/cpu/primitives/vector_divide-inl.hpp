// Integer division on vectors, which have no instruction for it. The floor of a quotient of doubles is exact if they
// are whole and below 2^53. Included once for each Highway target.
#if defined(TENON_CPU_VECTOR_DIVIDE) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_VECTOR_DIVIDE
#undef TENON_CPU_VECTOR_DIVIDE
#else
#define TENON_CPU_VECTOR_DIVIDE
#endif

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>

#include <tenon/kernels/elementwise/arithmetic.hpp>

#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using Int32s = VectorOf<std::int32_t>;
using Int64s = VectorOf<std::int64_t>;

HWY_INLINE Int32s vectorised(kernels::FloorDivide /*op*/, Int32s a, Int32s b) {
  constexpr auto kDoubles = kTagOf<double>;
  const hn::Half<hn::DFromV<Int32s>> half;
  const auto lower = hn::Floor(hn::PromoteLowerTo(kDoubles, a) / hn::PromoteLowerTo(kDoubles, b));
  const auto upper = hn::Floor(hn::PromoteUpperTo(kDoubles, a) / hn::PromoteUpperTo(kDoubles, b));
  const Int32s quotient = hn::Combine(kTagOf<std::int32_t>, hn::DemoteTo(half, upper), hn::DemoteTo(half, lower));
  // The least integer over -1 must wrap, where the conversion saturates.
  return hn::IfThenZeroElse(b == filled<Int32s>(0), hn::IfThenElse(b == filled<Int32s>(-1), hn::Neg(a), quotient));
}

HWY_INLINE Int64s vectorised(kernels::FloorDivide /*op*/, Int64s a, Int64s b) {
  constexpr auto kIntegers = kTagOf<std::int64_t>;
  const auto middle = filled<Int64s>(0x1p51);
  if (HWY_UNLIKELY(!hn::AllTrue(kIntegers, hn::ShiftRight<52>((a + middle) | (b + middle)) == filled<Int64s>(0)))) {
    std::array<std::int64_t, kLanesOf<std::int64_t>> dividends;
    std::array<std::int64_t, kLanesOf<std::int64_t>> divisors;
    hn::StoreU(a, kIntegers, dividends.data());
    hn::StoreU(b, kIntegers, divisors.data());
    std::ranges::transform(dividends, divisors, dividends.begin(), kernels::FloorDivide::apply<std::int64_t>);
    return hn::LoadU(kIntegers, dividends.data());
  }
  // Within 2^51 of this number, doubles are whole and their bits count up by one.
  const auto shift = filled<VectorOf<double>>(0x1.8p52);
  const Int64s shiftBits = hn::BitCast(kIntegers, shift);
  const auto toDoubles = [&](Int64s x) HWY_ATTR { return hn::BitCast(kTagOf<double>, x + shiftBits) - shift; };
  const Int64s quotient = hn::BitCast(kIntegers, hn::Floor(toDoubles(a) / toDoubles(b)) + shift) - shiftBits;
  return hn::IfThenZeroElse(b == filled<Int64s>(0), quotient);
}

template <class V>
  requires std::same_as<V, Int32s> || std::same_as<V, Int64s>
HWY_INLINE V vectorised(kernels::Remainder /*op*/, V a, V b) {
  return hn::IfThenZeroElse(b == filled<V>(0), a - hn::Mul(vectorised(kernels::FloorDivide{}, a, b), b));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
