// The instruction that adds four products of bytes to each 32-bit lane. Highway has it only in targets of its own,
// which would have every other kernel compiled once more. Included once for each Highway target.
#if defined(TENON_CPU_DOT) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_DOT
#undef TENON_CPU_DOT
#else
#define TENON_CPU_DOT
#endif

#include <sys/auxv.h>

#include <cstring>

#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using Words = VectorOf<std::int32_t>;
inline constexpr auto kWords = kTagOf<std::int32_t>;

/// Whether this target can have it.
inline constexpr bool kMayHaveDot = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;

/// Whether it takes the bytes of its first operand as signed. Those of the second always are.
inline constexpr bool kDotIsSigned = HWY_ARCH_ARM_A64;

inline bool hasDot() {
#if HWY_ARCH_ARM_A64
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512vnni");
#elif HWY_TARGET == HWY_AVX2
  return __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

/// Only if `hasDot()`.
HWY_INLINE Words addDot(Words sum, [[maybe_unused]] Words a, [[maybe_unused]] Words b) {
#if HWY_ARCH_ARM_A64
  asm(".arch armv8.2-a+crypto+dotprod\nsdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
#elif HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#endif
  return sum;
}

/// Four bytes, in every lane.
HWY_INLINE Words broadcastWord(const void* bytes) {
  std::int32_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return hn::Set(kWords, word);
}

/// Calls `f(i)` for each `i` below `Count`, with no loop left.
template <int Count, class F>
HWY_INLINE void unrolled(const F& f) {
  HWY_UNROLL(32)
  for (int i = 0; i < Count; ++i) f(i);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
