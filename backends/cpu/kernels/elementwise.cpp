#include <algorithm>
#include <concepts>

#include <tenon/kernels/elementwise.hpp>

#include "backend.hpp"
#include "primitives/map.hpp"
#include "primitives/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/vector_divide-inl.hpp"
#include "primitives/vector_math-inl.hpp"
#include "primitives/vector_power-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T, class... Ts>
concept OneOf = (std::same_as<T, Ts> || ...);

template <class Op, class T, std::size_t... I>
HWY_FLATTEN void row(std::byte* out, const std::byte* const* inputs, std::int64_t count) {
  const std::array<const T*, Op::kArity> x{reinterpret_cast<const T*>(inputs[I])...};
  using Result = std::conditional_t<std::is_same_v<kernels::ResultOf<Op, T>, Bool>, std::uint8_t, T>;
  auto* const results = reinterpret_cast<Result*>(out);
  if constexpr (std::same_as<Op, kernels::Pow> && std::floating_point<T>) {
    if (powerByRoots(results, x[0], x[1], count)) return;
    // Two doubles a vector are no faster than the C library.
    if constexpr (std::same_as<T, float> && kLanesOf<double> > 2) return powerByLogarithms(results, x[0], x[1], count);
  }
  if constexpr (requires { vectorised(Op{}, filled<VectorOf<T>>(I)...); }) {
    forEachVector<T>(0, count, [&](std::int64_t i, auto lanes) HWY_ATTR {
      lanes.store(vectorised(Op{}, lanes.select(lanes.load(x[I] + i), filled<VectorOf<T>>(1))...), results + i);
    });
  } else {
    HWY_PRAGMA(GCC ivdep)
    for (std::int64_t i = 0; i < count; ++i) results[i] = Op::apply(x[I][i]...);
  }
}

template <class Op, class T, std::size_t... I>
constexpr RowFunction rowFunction(std::index_sequence<I...> /*operands*/) {
  return {row<Op, T, I...>, kDTypeOf<T>, kDTypeOf<kernels::ResultOf<Op, T>>};
}

template <class Op, class T>
constexpr RowFunction kRowFunction = rowFunction<Op, T>(std::make_index_sequence<Op::kArity>());

// These ops cost less than a pass that would repeat an operand, or widen and narrow float16, so one loop does it all.
HWY_INLINE Floats cheaply(kernels::Add /*op*/, Floats a, Floats b) { return a + b; }
HWY_INLINE Floats cheaply(kernels::Subtract /*op*/, Floats a, Floats b) { return a - b; }
HWY_INLINE Floats cheaply(kernels::Multiply /*op*/, Floats a, Floats b) { return a * b; }
HWY_INLINE Floats cheaply(kernels::Divide /*op*/, Floats a, Floats b) { return a / b; }

template <class Op>
concept Cheap = requires(Floats x) { cheaply(Op{}, x, x); };

template <class Op>
HWY_FLATTEN void broadcastRows(const Plane& out, const Plane& a, const Plane& b, Tile tile) {
  const auto adjacent = [](const float* x)
                            HWY_ATTR { return [x](std::int64_t i, auto lanes) HWY_ATTR { return lanes.load(x + i); }; };
  const auto repeated = [](const float* x) HWY_ATTR {
    return [value = *x](std::int64_t /*i*/, auto /*lanes*/) HWY_ATTR { return hn::Set(kFloats, value); };
  };
  const auto run = [out, a, b, tile](const auto& readA, const auto& readB) HWY_ATTR {
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      const auto start = [&](const Plane& x) { return reinterpret_cast<float*>(x.data) + row * x.rowStride; };
      const auto left = readA(start(a));
      const auto right = readB(start(b));
      forEachVector<float>(0, tile.columns, [&, results = start(out)](std::int64_t i, auto lanes) HWY_ATTR {
        lanes.store(cheaply(Op{}, left(i, lanes), right(i, lanes)), results + i);
      });
    }
  };
  a.stride == 0 ? run(repeated, adjacent) : b.stride == 0 ? run(adjacent, repeated) : run(adjacent, adjacent);
}

template <class Op, class T>
bool elementwise(Context& /*context*/, Tensor& out, std::span<const Operand> inputs) {
  if constexpr (Cheap<Op> && std::same_as<T, float>) {
    map(kRowFunction<Op, T>, out, inputs, broadcastRows<Op>);
  } else {
    map(kRowFunction<Op, T>, out, inputs);
  }
  return true;
}

/// The ops that give the same in one byte as in four, and cost less than widening it.
template <class Op>
concept Bytewise = OneOf<Op, kernels::Add, kernels::Subtract, kernels::Minimum, kernels::Maximum, kernels::BitwiseAnd,
                         kernels::BitwiseOr, kernels::BitwiseXor, kernels::BitwiseInvert, kernels::Equal,
                         kernels::NotEqual, kernels::Less, kernels::LessEqual, kernels::Greater, kernels::GreaterEqual>;

// What an op does to bools, of which any byte but 0 is true.
kernels::LogicalAnd onBools(OneOf<kernels::LogicalAnd, kernels::BitwiseAnd> auto op);
kernels::LogicalOr onBools(OneOf<kernels::LogicalOr, kernels::BitwiseOr> auto op);
kernels::LogicalXor onBools(OneOf<kernels::LogicalXor, kernels::BitwiseXor> auto op);
kernels::LogicalNot onBools(OneOf<kernels::LogicalNot> auto op);

template <class Op>
bool elementwiseOfBools(Context& /*context*/, Tensor& out, std::span<const Operand> inputs) {
  map({kRowFunction<Op, std::uint8_t>.apply, DType::Bool, DType::Bool}, out, inputs);
  return true;
}

template <class Op>
HWY_FLATTEN void rowOfHalves(std::byte* out, const std::byte* const* inputs, std::int64_t count) {
  const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halves;
  const auto* const a = reinterpret_cast<const hwy::float16_t*>(inputs[0]);
  const auto* const b = reinterpret_cast<const hwy::float16_t*>(inputs[1]);
  auto* const results = reinterpret_cast<hwy::float16_t*>(out);
  const auto apply = [&](auto x, auto y) HWY_ATTR {
    return hn::DemoteTo(halves, cheaply(Op{}, hn::PromoteTo(kFloats, x), hn::PromoteTo(kFloats, y)));
  };
  std::int64_t i = 0;
  for (; i + kLanesOf<float> <= count; i += kLanesOf<float>) {
    prefetchAhead(a + i, 1);
    prefetchAhead(b + i, 1);
    hn::StoreU(apply(hn::LoadU(halves, a + i), hn::LoadU(halves, b + i)), halves, results + i);
  }
  if (const auto rest = static_cast<std::size_t>(count - i); rest > 0)
    hn::StoreN(apply(hn::LoadN(halves, a + i, rest), hn::LoadN(halves, b + i, rest)), halves, results + i, rest);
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
    addRowFunction(rowFunctions(), Op::name, kRowFunction<Op, C>);
    if constexpr (kHasHalfInstructions && Cheap<Op> && std::is_same_v<T, Float16>) {
      return elementwiseOfHalves<Op>;
    } else if constexpr (Bytewise<Op> && OneOf<T, std::int8_t, std::uint8_t>) {
      return elementwise<Op, T>;
    } else if constexpr (std::is_same_v<T, Bool> && requires { onBools(Op{}); }) {
      return elementwiseOfBools<decltype(onBools(Op{}))>;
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
