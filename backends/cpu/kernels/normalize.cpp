#include <cmath>

#include <tenon/access.hpp>
#include <tenon/kernels/normalize.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/normalize.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.

#include "primitives/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// One row, as values of the compute type. `y` may be `x`.
template <class T>
struct Row {
  static constexpr hn::ScalableTag<T> d{};
  static constexpr std::size_t kLanes = hn::MaxLanes(d);
  using V = hn::Vec<decltype(d)>;

  T* y;
  const T* x;
  std::size_t length;
  const std::byte* next;  // The next row as it is stored, which is fetched while this one is worked on.
  std::size_t storedSize;

  /// Calls `f(i, count)` for each vector, with a constant count for all but the last.
  template <class F>
  HWY_INLINE void forEach(std::size_t begin, std::size_t end, const F& f) const {
    std::size_t i = begin;
    for (; i + kLanes <= end; i += kLanes) f(i, std::integral_constant<std::size_t, kLanes>());
    if (i < end) f(i, end - i);
  }

  template <class Count>
  HWY_INLINE static V load(const T* from, Count count) {
    return std::is_integral_v<Count> ? hn::LoadN(d, from, count) : hn::LoadU(d, from);
  }

  template <class Count>
  HWY_INLINE static void store(V value, T* to, Count count) {
    std::is_integral_v<Count> ? hn::StoreN(value, d, to, count) : hn::StoreU(value, d, to);
  }

  /// The sum of `term(i, count)`: in lanes over short runs, and in double over those.
  template <class F>
  [[nodiscard]] HWY_INLINE double sum(const F& term) const {
    double total = 0;
    for (std::size_t run = 0; run < length; run += kTileSize) {
      V even = hn::Zero(d);
      V odd = even;
      forEach(run, std::min<std::size_t>(run + kTileSize, length), [&](std::size_t i, auto count) HWY_ATTR {
        const V value = term(i, count);
        even += std::is_integral_v<decltype(count)> ? hn::IfThenElseZero(hn::FirstN(d, count), value) : value;
        std::swap(even, odd);
      });
      total += hn::ReduceSum(d, even + odd);
    }
    return total;
  }

  /// It may pass over a NaN.
  [[nodiscard]] HWY_INLINE T max() const {
    V even = hn::Set(d, -INFINITY);
    V odd = even;
    forEach(0, length, [&](std::size_t i, auto count) HWY_ATTR {
      even =
          hn::Max(even, std::is_integral_v<decltype(count)> ? hn::LoadNOr(even, d, x + i, count) : load(x + i, count));
      std::swap(even, odd);
    });
    return hn::ReduceMax(d, hn::Max(even, odd));
  }

  HWY_INLINE void prefetch(std::size_t i) const { __builtin_prefetch(next + i * storedSize, 0, 2); }
};

template <class T, class F>
void forEachRow(Context& context, Tensor& out, const Tensor& x, const F& f) {
  const std::int64_t length = x.size(1);
  const Plane from{backend::data(x), x.dtype()};
  const Plane to{backend::data(out), out.dtype()};
  const bool bypassesCache = outgrowsCache(out.size() * itemSize(out.dtype()));
  const bool isDirect = to.dtype == kDTypeOf<T> && !bypassesCache;
  const bool needsMore = !isDirect && length > kTransposedTileSize;
  if (backend::isDryRun()) {
    if (needsMore) static_cast<void>(context.temporary({length}, kDTypeOf<T>));  // The calling thread's row.
    return;
  }
  backend::parallelFor(x.size(0), backend::ceilDiv(kGrain / 2, length), [&](std::int64_t begin, std::int64_t end) {
    TileBuffer<kTransposedTileSize> small;
    std::byte* buffer = small.data();
    const Tensor large = needsMore ? Tensor({length}, kDTypeOf<T>, context.device()) : Tensor();
    if (needsMore) buffer = static_cast<std::byte*>(Access<void>(large).data());
    for (std::int64_t first = begin * length; first < end * length; first += length) {
      const std::byte* const values = readTile(from.at(first), {1, length}, kDTypeOf<T>, buffer);
      f(Row<T>{reinterpret_cast<T*>(isDirect ? to.at(first).data : buffer), reinterpret_cast<const T*>(values),
               static_cast<std::size_t>(length), from.at(first + length).data,
               static_cast<std::size_t>(itemSize(from.dtype))});
      for (std::int64_t i = 0; !isDirect && i < length; i += kTileSize) {
        writeTile(to.at(first + i), {1, std::min(kTileSize, length - i)}, kDTypeOf<T>, buffer + i * sizeof(T),
                  bypassesCache);
      }
    }
    if (bypassesCache) converters().finishStreaming();
  });
}

template <class T, bool Logarithm>
HWY_FLATTEN void softmaxRow(const Row<T> row) {
  constexpr auto d = Row<T>::d;
  const auto max = hn::Set(d, row.max());
  const double sum = row.sum([&](std::size_t i, auto count) HWY_ATTR {
    row.prefetch(i);
    const auto shifted = row.load(row.x + i, count) - max;
    auto power = shifted;
    if constexpr (std::is_same_v<T, float>) {
      power = expOfNonPositive(shifted);
    } else {
      power = keepingNan(shifted, hn::Exp(d, shifted));
    }
    row.store(Logarithm ? shifted : power, row.y + i, count);
    return power;
  });
  const auto scale = hn::Set(d, static_cast<T>(Logarithm ? std::log(sum) : 1 / sum));
  row.forEach(0, row.length, [&](std::size_t i, auto count) HWY_ATTR {
    const auto value = row.load(row.y + i, count);
    row.store(Logarithm ? value - scale : flushed(value * scale), row.y + i, count);
  });
}

template <class T, bool Centered>
HWY_FLATTEN void normRow(const Row<T> row, const T* weight, const T* bias, double epsilon) {
  constexpr auto d = Row<T>::d;
  const auto length = static_cast<double>(row.length);
  const auto valueAt = [&](std::size_t i, auto count) HWY_ATTR { return row.load(row.x + i, count); };
  const auto center = hn::Set(d, static_cast<T>(Centered ? row.sum(valueAt) / length : 0));
  const double squares = row.sum([&](std::size_t i, auto count) HWY_ATTR {
    row.prefetch(i);
    const auto deviation = valueAt(i, count) - center;
    return deviation * deviation;
  });
  const auto scale = hn::Set(d, static_cast<T>(1 / std::sqrt(squares / length + epsilon)));
  row.forEach(0, row.length, [&](std::size_t i, auto count) HWY_ATTR {
    auto value = (valueAt(i, count) - center) * scale;
    if (weight != nullptr) value *= row.load(weight + i, count);
    if (bias != nullptr) value += row.load(bias + i, count);
    row.store(value, row.y + i, count);
  });
}

template <class T, bool Logarithm>
bool softmax(Context& context, Tensor& out, const Tensor& x) {
  forEachRow<T>(context, out, x, &softmaxRow<T, Logarithm>);
  return true;
}

template <class T, bool Centered>
bool norm(Context& context, Tensor& out, const Tensor& x, const std::optional<Tensor>& weight,
          const std::optional<Tensor>& bias, double epsilon) {
  const auto widened = [&](const std::optional<Tensor>& values) -> const T* {
    if (!values) return nullptr;
    return backend::data<T>(values->dtype() == kDTypeOf<T> ? *values : context.read(values->to(kDTypeOf<T>)));
  };
  forEachRow<T>(context, out, x, [epsilon, scales = widened(weight), offsets = widened(bias)](const Row<T>& row) {
    normRow<T, Centered>(row, scales, offsets, epsilon);
  });
  return true;
}

[[maybe_unused]] void registerKernels() {
  kernels::forEachType<Domain::Floats>([]<class Stored>(Stored) {
    using T = kernels::Compute<Stored>;
    Registrar<kernels::Softmax>(kName, {kDTypeOf<Stored>}, softmax<T, false>);
    Registrar<kernels::LogSoftmax>(kName, {kDTypeOf<Stored>}, softmax<T, true>);
    Registrar<kernels::LayerNorm>(kName, {kDTypeOf<Stored>}, norm<T, true>);
    Registrar<kernels::RmsNorm>(kName, {kDTypeOf<Stored>}, norm<T, false>);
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
