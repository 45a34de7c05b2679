#include <concepts>
#include <numeric>

#include <tenon/kernels/reduce.hpp>

#include "backend.hpp"
#include "kernels/reduce.hpp"
#include "primitives/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// A reduction's `lift` and `combine`, on vectors.
template <class Op, class T>
struct OnVectors {
  using V = VectorOf<T>;
  static constexpr bool kIsMax = std::derived_from<Op, kernels::Max>;
  static constexpr bool kIsExtreme = kIsMax || std::derived_from<Op, kernels::Min>;
  static constexpr bool kIsProduct = std::same_as<Op, kernels::Prod>;

  HWY_INLINE static V identity() { return hn::Set(kTagOf<T>, Op::template identity<T>()); }

  HWY_INLINE static V lift(V x, [[maybe_unused]] V center) {
    if constexpr (std::derived_from<Op, kernels::Var>) {
      return (x - center) * (x - center);
    } else if constexpr (std::same_as<Op, kernels::LogSumExp>) {
      return expOfNonPositive(x - center);
    } else if constexpr (std::derived_from<Op, kernels::Quantifier<kIsMax>>) {
      return hn::IfThenZeroElse(x == filled<V>(0), filled<V>(1));
    } else {
      return x;
    }
  }

  HWY_INLINE static V combine(V a, V b) {
    if constexpr (kIsExtreme) {
      return extreme<kIsMax>(a, b);
    } else {
      return kIsProduct ? hn::Mul(a, b) : hn::Add(a, b);
    }
  }

  HWY_INLINE static T combineLanes(V x) {
    if constexpr (kIsExtreme) {
      if constexpr (std::floating_point<T>) {
        if (HWY_UNLIKELY(!hn::AllFalse(kTagOf<T>, hn::IsNaN(x)))) return NAN;
      }
      return kIsMax ? hn::ReduceMax(kTagOf<T>, x) : hn::ReduceMin(kTagOf<T>, x);
    } else if constexpr (kIsProduct) {
      std::array<T, kLanesOf<T>> lanes;
      hn::StoreU(x, kTagOf<T>, lanes.data());
      return std::accumulate(lanes.begin(), lanes.end(), T{1}, Op::template combine<T>);
    } else {
      return hn::ReduceSum(kTagOf<T>, x);
    }
  }

  HWY_INLINE static T foldRow(const T* x, std::int64_t count, T center) {
    const auto join = [](V a, V b) HWY_ATTR { return combine(a, b); };
    const auto term = [&](std::int64_t i, auto lanes) HWY_ATTR {
      prefetchAhead(x + i, 1);
      return lift(lanes.load(x + i), hn::Set(kTagOf<T>, center));
    };
    return combineLanes(foldVectors(0, count, identity(), join, term));
  }
};

template <class Op, class T>
struct Reducer : OnVectors<Op, T> {
  using Base = OnVectors<Op, T>;
  static constexpr std::int64_t kLanes = kLanesOf<T>;
  static constexpr std::int64_t kShortestRow = 8;

  HWY_FLATTEN static void rows(T* states, const Matrix<T> x) {
    for (std::int64_t row = 0; row < x.rows; ++row)
      states[row] = Base::foldRow(x.values + row * x.rowStride, x.columns, x.centers[row]);
  }

  HWY_FLATTEN static void columns(T* states, const Matrix<T> x, bool continues) {
    std::int64_t column = 0;
    for (; column + 4 * kLanes <= x.columns; column += 4 * kLanes)
      foldStrip<4>(states, x, continues, column, AllLanes{});
    forEachVector<T>(column, x.columns,
                     [&](std::int64_t i, auto lanes) HWY_ATTR { foldStrip<1>(states, x, continues, i, lanes); });
  }

  template <int Vectors, class Lanes>
  HWY_INLINE static void foldStrip(T* states, const Matrix<T>& x, bool continues, std::int64_t column, Lanes lanes) {
    std::array<VectorOf<T>, Vectors> folds;
    for (int k = 0; k < Vectors; ++k)
      folds[k] = continues ? lanes.load(states + column + k * kLanes) : Base::identity();
    for (std::int64_t row = 0; row < x.rows; ++row) {
      for (int k = 0; k < Vectors; ++k) {
        const std::int64_t i = column + k * kLanes;
        const auto term = Base::lift(lanes.load(x.values + row * x.rowStride + i), lanes.load(x.centers + i));
        folds[k] = Base::combine(folds[k], term);
      }
    }
    for (int k = 0; k < Vectors; ++k) lanes.store(folds[k], states + column + k * kLanes);
  }
};

template <bool Greatest, class T>
struct Reducer<kernels::ArgExtreme<Greatest>, T> {
  using State = kernels::Indexed<T>;
  using V = VectorOf<T>;
  static constexpr std::int64_t kShortestRow = 16;

  /// The best value is found first, and then where it lies.
  HWY_FLATTEN static void rows(State* states, const Matrix<T> x) {
    for (std::int64_t row = 0; row < x.rows; ++row)
      states[row].value = OnVectors<kernels::Extreme<Greatest>, T>::foldRow(x.values + row * x.rowStride, x.columns, 0);
    for (std::int64_t row = 0; row < x.rows; ++row)
      states[row].index = x.first + find(x.values + row * x.rowStride, x.columns, states[row].value);
  }

  HWY_FLATTEN static void columns(State* states, const Matrix<T> x, bool continues) {
    forEachVector<T>(0, x.columns, [&](std::int64_t column, auto lanes) HWY_ATTR {
      V best = lanes.load(x.values + column);
      V bestRow = filled<V>(0);  // There are few enough rows for a float to count them.
      V row = bestRow;
      for (std::int64_t i = 1; i < x.rows; ++i) {
        const V value = lanes.load(x.values + i * x.rowStride + column);
        const auto wins = hn::AndNot(Greatest ? value <= best : value >= best, isNumber(best));
        row += filled<V>(1);
        bestRow = hn::IfThenElse(wins, row, bestRow);
        best = hn::IfThenElse(wins, value, best);
      }
      std::array<T, kLanesOf<T>> values;
      std::array<T, kLanesOf<T>> places;
      hn::StoreU(best, kTagOf<T>, values.data());
      hn::StoreU(bestRow, kTagOf<T>, places.data());
      for (std::int64_t i = 0; i < std::min(kLanesOf<T>, x.columns - column); ++i) {
        const State found{values[i], x.first + static_cast<std::int64_t>(places[i])};
        states[column + i] = continues ? kernels::ArgExtreme<Greatest>::combine(states[column + i], found) : found;
      }
    });
  }

  HWY_INLINE static auto isNumber(V x) { return x == x; }  // NOLINT(misc-redundant-expression)

  /// The first place of `best`, which is there.
  HWY_INLINE static std::int64_t find(const T* x, std::int64_t count, T best) {
    std::int64_t i = 0;
    for (; i + kLanesOf<T> <= count; i += kLanesOf<T>) {
      const V values = hn::LoadU(kTagOf<T>, x + i);
      const auto matches = hn::Or(values == hn::Set(kTagOf<T>, best), hn::Not(isNumber(values)));
      if (const std::intptr_t lane = hn::FindFirstTrue(kTagOf<T>, matches); lane >= 0) return i + lane;
    }
    while (x[i] != best && !kernels::isNan(x[i])) ++i;
    return i;
  }
};

template <class T, class Narrow>
HWY_FLATTEN void sumNarrowRows(T* sums, const std::byte* values, Tile tile) {
  using V = VectorOf<T>;
  const auto* row = reinterpret_cast<const Narrow*>(values);
  const auto term = [&](std::int64_t i, auto lanes) HWY_ATTR {
    prefetchAhead(row + i, 1);
    return lanes.template loadAs<T>(row + i);
  };
  const auto add = [](V a, V b) HWY_ATTR { return a + b; };
  for (std::int64_t i = 0; i < tile.rows; ++i, row += tile.columns)
    sums[i] = hn::ReduceSum(kTagOf<T>, foldVectors(0, tile.columns, filled<V>(0), add, term));
}

/// Reductions that differ only in how they finish share their loops.
template <class Op>
using LoopsOf = std::conditional_t<std::same_as<Op, kernels::Mean>, kernels::Sum,
                                   std::conditional_t<std::same_as<Op, kernels::Std>, kernels::Var, Op>>;

template <class Op, class T>
bool reduce(Context& context, Tensor& out, const Tensor& x, const std::optional<Tensor>& center, double divisor) {
  using Loops = Reducer<LoopsOf<Op>, T>;
  FoldLoops<kernels::StateOf<Op, T>, T> loops{Loops::rows, Loops::columns, Loops::kShortestRow};
  constexpr bool kIsSum = std::same_as<LoopsOf<Op>, kernels::Sum>;
  if constexpr (kIsSum && std::same_as<T, std::int64_t>) {
    if (x.dtype() == DType::Int32) loops.narrowRows = sumNarrowRows<T, std::int32_t>;
  } else if constexpr (kIsSum && std::same_as<T, float>) {
    if (x.dtype() == DType::BFloat16) loops.narrowRows = sumNarrowRows<T, hwy::bfloat16_t>;
    if (x.dtype() == DType::Float16) loops.narrowRows = sumNarrowRows<T, hwy::float16_t>;
  }
  Fold<Op, T>(loops, out, x, center, divisor).run(context);
  return true;
}

[[maybe_unused]] void registerKernels() {
  kernels::registerEach<kernels::Reductions>(kName,
                                             []<class Op, class T>() { return reduce<Op, kernels::Accumulator<T>>; });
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
