#include <algorithm>

#include <tenon/kernels/elementwise.hpp>

#include "backend.hpp"
#include "primitives/map.hpp"
#include "primitives/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Op, class T, std::size_t... I>
HWY_FLATTEN void row(std::byte* out, const std::byte* const* inputs, std::int64_t count) {
  const std::array<const T*, Op::kArity> x{reinterpret_cast<const T*>(inputs[I])...};
  if constexpr (std::is_same_v<T, float> && requires { vectorised(Op{}, splat(I)...); }) {
    constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
    auto* const results = reinterpret_cast<float*>(out);
    const auto end = static_cast<std::size_t>(count);
    std::size_t i = 0;
    for (; i + kLanes <= end; i += kLanes)
      hn::StoreU(vectorised(Op{}, hn::LoadU(kFloats, x[I] + i)...), kFloats, results + i);
    if (i < end)
      hn::StoreN(vectorised(Op{}, hn::LoadNOr(splat(1), kFloats, x[I] + i, end - i)...), kFloats, results + i, end - i);
  } else {
    using Result = std::conditional_t<std::is_same_v<kernels::ResultOf<Op, T>, Bool>, std::uint8_t, T>;
    HWY_PRAGMA(GCC ivdep)
    for (std::int64_t i = 0; i < count; ++i) reinterpret_cast<Result*>(out)[i] = Op::apply(x[I][i]...);
  }
}

template <class Op, class T, std::size_t... I>
constexpr RowFunction rowFunction(std::index_sequence<I...> /*operands*/) {
  return {row<Op, T, I...>, kDTypeOf<T>, kDTypeOf<kernels::ResultOf<Op, T>>};
}

template <class Op, class T>
bool elementwise(Context& /*context*/, Tensor& out, std::span<const Operand> inputs) {
  map(rowFunction<Op, T>(std::make_index_sequence<Op::kArity>()), out, inputs);
  return true;
}

// These ops cost less than the passes that would widen and narrow float16, so one loop does it all.
HWY_INLINE Floats cheaply(kernels::Add /*op*/, Floats a, Floats b) { return a + b; }
HWY_INLINE Floats cheaply(kernels::Subtract /*op*/, Floats a, Floats b) { return a - b; }
HWY_INLINE Floats cheaply(kernels::Multiply /*op*/, Floats a, Floats b) { return a * b; }

template <class Op>
HWY_FLATTEN void rowOfHalves(std::byte* out, const std::byte* const* inputs, std::int64_t count) {
  const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halves;
  const auto* const a = reinterpret_cast<const hwy::float16_t*>(inputs[0]);
  const auto* const b = reinterpret_cast<const hwy::float16_t*>(inputs[1]);
  const auto step = [&](std::size_t i, std::size_t lanes) HWY_ATTR {
    const auto load = [&](const hwy::float16_t* x) HWY_ATTR {
      prefetchAhead(x + i, 1);
      return hn::PromoteTo(kFloats, hn::LoadN(halves, x + i, lanes));
    };
    const auto result = hn::DemoteTo(halves, cheaply(Op{}, load(a), load(b)));
    hn::StoreN(result, halves, reinterpret_cast<hwy::float16_t*>(out) + i, lanes);
  };
  constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
  const auto end = static_cast<std::size_t>(count);
  std::size_t i = 0;
  for (; i + kLanes <= end; i += kLanes) step(i, kLanes);
  if (i < end) step(i, end - i);
}

template <class Op>
bool elementwiseOfHalves(Context& context, Tensor& out, std::span<const Operand> inputs) {
  const auto isHalf = [](const Operand& x) { return !x.isTensor() || x.tensor().dtype() == DType::Float16; };
  if (!std::ranges::all_of(inputs, isHalf)) return elementwise<Op, float>(context, out, inputs);
  map({rowOfHalves<Op>, DType::Float16, DType::Float16}, out, inputs);
  return true;
}

[[maybe_unused]] void registerKernels() {
  kernels::registerEach<kernels::ElementwiseOps>(kName, []<class Op, class T>() {
    using C = kernels::Compute<T>;
    rowFunctions()[{Op::name, kDTypeOf<C>}] = rowFunction<Op, C>(std::make_index_sequence<Op::kArity>());
    constexpr bool kIsCheap = requires(Floats x) { cheaply(Op{}, x, x); };
    if constexpr (kHasHalfInstructions && kIsCheap && std::is_same_v<T, Float16>) {
      return elementwiseOfHalves<Op>;
    } else {
      return elementwise<Op, C>;
    }
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(registerKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerKernels)(); });
}  // namespace tenon::cpu
#endif
