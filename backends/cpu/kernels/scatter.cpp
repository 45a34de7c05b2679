// A thread takes whole lines of the table, and each line takes its items in order. So the last of equal indices wins,
// and sums are the same on any number of threads.

#include <cmath>
#include <type_traits>

#include <tenon/backend/copy.hpp>
#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/index.hpp>
#include <tenon/kernels/scatter_reduce.hpp>

#include "backend.hpp"
#include "primitives/index_walk.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

using ScatterBlock = void (*)(IndexBlock);

struct Overwrite {
  template <class T>
  static T apply(T /*entry*/, T item) {
    return item;
  }
};

/// `kernels::Maximum` or `Minimum`, in a form whose only branch is on NaN, and so is predicted.
template <bool IsMaximum>
struct KeepExtreme {
  template <class T>
  static T apply(T entry, T item) {
    if constexpr (std::is_floating_point_v<T>) item = std::isnan(entry) ? entry : item;
    return (IsMaximum ? entry > item : entry < item) ? entry : item;
  }
};

template <class Op, class T>
void scatterBlock(IndexBlock block) {
  // Narrow integers would be promoted to int, whose products overflow.
  using Wide = std::conditional_t<std::is_unsigned_v<T> && sizeof(T) < 4, std::uint32_t, T>;
  const auto fold = [](T& entry, T item) { entry = static_cast<T>(Op::template apply<Wide>(entry, item)); };
  const auto [itemStep, indexStep, lineStep] = block.across;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const T* __restrict const items = reinterpret_cast<const T*>(block.items) + row * block.down.item;
    const std::int64_t* const indices = block.indices + row * block.down.index;
    T* __restrict const lines = reinterpret_cast<T*>(block.lines) + row * block.down.line;
    if (block.hasRuns()) {
      T* const entries = lines + wrapIndex(*indices, block.extent) * block.entryStep;
      for (std::int64_t i = 0; i < block.columns; ++i) fold(entries[i], items[i]);
    } else if (block.isAlongRows()) {
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < block.columns; ++i) fold(lines[wrapIndex(indices[i], block.extent)], items[i]);
    } else {
      for (std::int64_t i = 0; i < block.columns; ++i) {
        const std::int64_t place = wrapIndex(indices[i * indexStep], block.extent);
        fold(lines[i * lineStep + place * block.entryStep], items[i * itemStep]);
      }
    }
  }
}

void scatterLines(ScatterBlock scatter, const Tensor& table, const Tensor& items, const Tensor& indices, int axis) {
  const auto run = [&](const IndexWalk& walk) { walk.forEach(0, walk.rows(), scatter); };
  Shape lines = items.shape();
  lines[axis] = 0;
  const auto shared = static_cast<int>(std::ranges::max_element(lines) - lines.begin());
  // Threads should not write to the same cache lines.
  const std::int64_t minGrain = backend::ceilDiv(128, std::max<std::int64_t>(std::abs(table.strides()[shared]), 1));
  const std::int64_t grain = std::max(backend::ceilDiv(kGrain * lines[shared], items.size()), minGrain);
  if (lines[shared] < 2 * grain) return run({items, table, indices, axis});
  backend::parallelFor(lines[shared], grain, [&](std::int64_t begin, std::int64_t end) {
    const auto part = [&](const Tensor& x) { return x.slice(shared, {begin, end}); };
    run({part(items), part(table), part(indices), axis});
  });
}

/// 16-bit floats are folded in a float32 copy of the table, for which `scatter` must be.
bool scatterChecked(std::string_view op, ScatterBlock scatter, Context& context, Tensor& table, const Tensor& items,
                    const Tensor& indices, int axis, bool widens) {
  if (widens && table.size() > 256 * items.size()) return false;  // The copy would cost more than the slow way.
  Tensor& entries = widens ? context.temporary(table.shape(), DType::Float32) : table;
  const Tensor updates = widens ? items.to(DType::Float32) : items;
  if (backend::isDryRun()) return true;
  requireIndicesInRange(op, indices, table.size(axis));
  if (widens) entries.copyCast(table);
  scatterLines(scatter, entries, updates, indices, axis);
  if (widens) table.copyCast(entries);
  return true;
}

/// The type in which `T` is compared, and that in which it is added or multiplied, where the sign makes no difference.
template <class T>
using Ordered = std::conditional_t<kIsSmallFloat<T>, float, T>;
template <class T>
using Modular = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<Ordered<T>>>::type;

bool scatterItems(Context& context, Tensor& table, const Tensor& items, const Tensor& indices, int axis) {
  const ScatterBlock scatter =
      backend::visitBits(table.dtype(), []<class T>(T) -> ScatterBlock { return scatterBlock<Overwrite, T>; });
  return scatterChecked(kernels::Scatter::name, scatter, context, table, items, indices, axis, /*widens=*/false);
}

template <class T>
bool scatterSums(Context& context, Tensor& table, const Tensor& items, const Tensor& indices, int axis) {
  return scatterChecked(kernels::ScatterAdd::name, scatterBlock<kernels::Add, Modular<T>>, context, table, items,
                        indices, axis, kIsSmallFloat<T>);
}

template <class T>
bool scatterFolds(Context& context, Tensor& table, const Tensor& items, const Tensor& indices, int axis,
                  kernels::ScatterReduce::Fold fold) {
  using enum kernels::ScatterReduce::Fold;
  const ScatterBlock scatter = fold == Multiply  ? scatterBlock<kernels::Multiply, Modular<T>>
                               : fold == Minimum ? scatterBlock<KeepExtreme<false>, Ordered<T>>
                                                 : scatterBlock<KeepExtreme<true>, Ordered<T>>;
  return scatterChecked(kernels::ScatterReduce::name, scatter, context, table, items, indices, axis, kIsSmallFloat<T>);
}

const Registrar<kernels::Scatter> scatterRegistrar(kName, kAllDTypes, scatterItems);
const backend::Startup scatterStartup([] {
  kernels::registerEach<kernels::ScatterAdd, Domain::Numbers>(kName, []<class T>() { return scatterSums<T>; });
  kernels::registerEach<kernels::ScatterReduce, Domain::Numbers>(kName, []<class T>() { return scatterFolds<T>; });
});

}  // namespace
}  // namespace tenon::cpu
