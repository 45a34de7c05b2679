#include <cmath>

#include <tenon/access.hpp>
#include <tenon/kernels/normalize.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/normalize.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Each pass over a row ends in a slow fold across the lanes, which the next pass needs. So a block of rows goes
/// through one pass at a time, and the processor overlaps those folds.
constexpr std::int64_t kMaxRows = 64;
constexpr std::int64_t kBlockSize = 2 * kTileSize;

/// Adjacent rows, as values of the compute type. `y` may be `x`.
template <class T>
struct Block {
  T* y;
  const T* x;
  std::int64_t rows;
  std::int64_t length;
  const std::byte* next;  // The next block as it is stored, which is fetched while this one is worked on.
  std::int64_t storedSize;

  /// The sum of `term(i, lanes)` over a row: in lanes over short runs, and in double over those.
  template <class F>
  [[nodiscard]] HWY_INLINE double sum(std::int64_t row, const F& term) const {
    const auto add = [](VectorOf<T> a, VectorOf<T> b) HWY_ATTR { return a + b; };
    double total = 0;
    for (std::int64_t run = row * length, end = run + length; run < end; run += kTileSize)
      total +=
          hn::ReduceSum(kTagOf<T>, foldVectors(run, std::min(run + kTileSize, end), hn::Zero(kTagOf<T>), add, term));
    return total;
  }

  /// It may pass over a NaN.
  [[nodiscard]] HWY_INLINE T max(std::int64_t row) const {
    const auto greater = [](VectorOf<T> a, VectorOf<T> b) HWY_ATTR { return hn::Max(a, b); };
    const auto value = [&](std::int64_t i, auto lanes) HWY_ATTR { return lanes.load(x + i); };
    return hn::ReduceMax(kTagOf<T>,
                         foldVectors(row * length, (row + 1) * length, filled<VectorOf<T>>(-INFINITY), greater, value));
  }

  /// Stores `result(i, lanes)` over a row.
  template <class F>
  HWY_INLINE void write(std::int64_t row, const F& result) const {
    forEachVector<T>(row * length, (row + 1) * length,
                     [&](std::int64_t i, auto lanes) HWY_ATTR { lanes.store(result(i, lanes), y + i); });
  }

  HWY_INLINE void prefetch(std::int64_t i) const { __builtin_prefetch(next + i * storedSize, 0, 2); }
};

template <class T, class F>
void forEachBlock(Context& context, Tensor& out, const Tensor& x, const F& f) {
  const std::int64_t length = x.size(1);
  const std::int64_t height = std::clamp<std::int64_t>(kBlockSize / length, 1, kMaxRows);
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
    for (std::int64_t top = begin; top < end; top += height) {
      const std::int64_t rows = std::min(height, end - top);
      const std::int64_t first = top * length;
      const std::int64_t size = rows * length;
      const std::byte* const values = readTile(from.at(first), {1, size}, kDTypeOf<T>, buffer);
      f(Block<T>{reinterpret_cast<T*>(isDirect ? to.at(first).data : buffer), reinterpret_cast<const T*>(values), rows,
                 length, from.at(first + size).data, itemSize(from.dtype)});
      for (std::int64_t i = 0; !isDirect && i < size; i += kTileSize) {
        writeTile(to.at(first + i), {1, std::min(kTileSize, size - i)}, kDTypeOf<T>, buffer + i * sizeof(T),
                  bypassesCache);
      }
    }
    if (bypassesCache) converters().finishStreaming();
  });
}

template <class T, bool Logarithm>
HWY_FLATTEN void softmaxBlock(const Block<T> block) {
  std::array<T, kMaxRows> maxima;
  std::array<T, kMaxRows> sums;
  for (std::int64_t row = 0; row < block.rows; ++row) maxima[row] = block.max(row);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const auto max = hn::Set(kTagOf<T>, maxima[row]);
    sums[row] = static_cast<T>(block.sum(row, [&](std::int64_t i, auto lanes) HWY_ATTR {
      block.prefetch(i);
      const auto shifted = lanes.load(block.x + i) - max;
      const auto power = expOfNonPositive(shifted);
      lanes.store(Logarithm ? shifted : power, block.y + i);
      return power;
    }));
  }
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const auto scale = hn::Set(kTagOf<T>, Logarithm ? std::log(sums[row]) : 1 / sums[row]);
    block.write(row, [&](std::int64_t i, auto lanes) HWY_ATTR {
      const auto value = lanes.load(block.y + i);
      return Logarithm ? value - scale : flushed(value * scale);
    });
  }
}

template <class T, bool Centered>
HWY_FLATTEN void normBlock(const Block<T> block, const T* weight, const T* bias, double epsilon) {
  const auto length = static_cast<double>(block.length);
  const auto valueAt = [&](std::int64_t i, auto lanes) HWY_ATTR { return lanes.load(block.x + i); };
  std::array<T, kMaxRows> centers;
  std::array<double, kMaxRows> scales;
  for (std::int64_t row = 0; row < block.rows; ++row)
    centers[row] = static_cast<T>(Centered ? block.sum(row, valueAt) / length : 0);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const auto center = hn::Set(kTagOf<T>, centers[row]);
    scales[row] = block.sum(row, [&](std::int64_t i, auto lanes) HWY_ATTR {
      block.prefetch(i);
      const auto deviation = valueAt(i, lanes) - center;
      return deviation * deviation;
    });
  }
  for (std::int64_t row = 0; row < block.rows; ++row) scales[row] = 1 / std::sqrt(scales[row] / length + epsilon);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const auto center = hn::Set(kTagOf<T>, centers[row]);
    const auto scale = filled<VectorOf<T>>(scales[row]);
    block.write(row, [&, first = row * block.length](std::int64_t i, auto lanes) HWY_ATTR {
      auto value = (valueAt(i, lanes) - center) * scale;
      if (weight != nullptr) value *= lanes.load(weight + (i - first));
      if (bias != nullptr) value += lanes.load(bias + (i - first));
      return value;
    });
  }
}

template <class T, bool Logarithm>
bool softmax(Context& context, Tensor& out, const Tensor& x) {
  forEachBlock<T>(context, out, x, &softmaxBlock<T, Logarithm>);
  return true;
}

template <class T, bool Centered>
bool norm(Context& context, Tensor& out, const Tensor& x, const std::optional<Tensor>& weight,
          const std::optional<Tensor>& bias, double epsilon) {
  const auto widened = [&](const std::optional<Tensor>& values) -> const T* {
    if (!values) return nullptr;
    return backend::data<T>(values->dtype() == kDTypeOf<T> ? *values : context.read(values->to(kDTypeOf<T>)));
  };
  forEachBlock<T>(context, out, x, [epsilon, scales = widened(weight), offsets = widened(bias)](const Block<T>& block) {
    normBlock<T, Centered>(block, scales, offsets, epsilon);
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
