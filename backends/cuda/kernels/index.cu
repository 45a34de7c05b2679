#include <tenon/backend/label.hpp>
#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/index.hpp>

#include "primitives/elements.cuh"
#include "primitives/fault.cuh"
#include "primitives/indexer.cuh"
#include "primitives/launch.cuh"
#include "primitives/pairs.hpp"

namespace tenon::cuda {
namespace {

/// Finds an item and its entry in the table, and hands them to `visitor`.
template <class Visitor>
struct Locate {
  __device__ void operator()(std::int64_t i) const {
    const auto at = indexer(static_cast<std::uint32_t>(i));
    const std::int64_t index = indices[origin[1] + at[1]];
    const bool inRange = index >= -extent && index < extent;
    if (!inRange) reportBadIndex(fault, op, index, extent);
    const std::int64_t entry = inRange ? origin[2] + at[2] + (index < 0 ? index + extent : index) * step : 0;
    visitor(firstStep + i, origin[0] + at[0], entry, inRange);
  }

  Visitor visitor;
  const std::int64_t* indices;
  std::int64_t extent;
  std::int64_t step;
  volatile Fault* fault;
  const char* op;
  std::int64_t firstStep;
  std::array<std::int64_t, 3> origin;
  Indexer<3> indexer;
};

template <class Visitor>
void locateAll(Context& context, const char* op, const Tensor& items, const Tensor& table, const Tensor& indices,
               int axis, const Visitor& visitor) {
  std::int64_t done = 0;
  forEachPiece(kernels::indexLoop(items, table, indices, axis), [&](const auto& loop, const auto& origin) {
    launchEach(streamOf(context), loop.size(),
               Locate<Visitor>{visitor, backend::data<std::int64_t>(indices), table.size(axis), table.strides()[axis],
                               queueOf(context).fault(), backend::lastingName(op), done, origin, Indexer<3>(loop)});
    done += loop.size();
  });
}

template <class Bits>
struct Fetch {
  __device__ void operator()(std::int64_t /*step*/, std::int64_t item, std::int64_t entry, bool inRange) const {
    items[item] = inRange ? table[entry] : 0;
  }
  Bits* items;
  const Bits* table;
};

template <class Bits>
struct FetchPacket {
  __device__ void operator()(std::int64_t /*step*/, std::int64_t item, std::int64_t entry, bool inRange) const {
    (inRange ? Packet<std::uint32_t>::load(table + entry) : Packet<std::uint32_t>{}).store(items + item);
  }
  Bits* items;
  const Bits* table;
};

bool hasRowsOfPackets(const Tensor& x) {
  const std::int64_t length = kPacketBytes / itemSize(x.dtype());
  std::int64_t steps = x.size(-1);
  for (int axis = 0; axis + 1 < x.rank(); ++axis) steps |= x.strides()[axis];
  return x.strides()[-1] == 1 && steps % length == 0 && isAligned(backend::data(x));
}

template <class Bits>
bool gather(Context& context, Tensor& items, const Tensor& table, const Tensor& indices, int axis, const char* op) {
  if (axis + 1 < table.rank() && indices.strides()[-1] == 0 && hasRowsOfPackets(items) && hasRowsOfPackets(table)) {
    const auto starts = [](const Tensor& x) { return x.slice(-1, {.step = kPacketLength<Bits>}); };
    locateAll(context, op, starts(items), starts(table), starts(indices), axis,
              FetchPacket<Bits>{backend::data<Bits>(items), backend::data<Bits>(table)});
    return true;
  }
  locateAll(context, op, items, table, indices, axis,
            Fetch<Bits>{backend::data<Bits>(items), backend::data<Bits>(table)});
  return true;
}

/// Items sorted by entry, so that one thread takes all of an entry's, in their order. Atomics would take any order.
struct Groups {
  __device__ void operator()(std::int64_t step, std::int64_t item, std::int64_t entry, bool inRange) const {
    pairs.keys[step] = inRange ? entry - firstEntry : badKey;
    pairs.values[step] = item;
  }
  __device__ std::int64_t entryOf(std::int64_t i) const {
    return static_cast<std::int64_t>(pairs.keys[i]) + firstEntry;
  }
  __device__ bool continues(std::int64_t i) const {
    return i > 0 && i < pairs.count && pairs.keys[i] == pairs.keys[i - 1];
  }

  Pairs pairs;
  std::int64_t firstEntry;
  std::uint64_t badKey;
};

Groups group(Context& context, std::string_view op, const Tensor& table, const Tensor& items, const Tensor& indices,
             int axis) {
  const Layout::Span span = table.size() > 0 ? table.layout().span() : Layout::Span{};
  Groups groups{Pairs(context, items.size()), span.first - table.layout().offset,
                static_cast<std::uint64_t>(span.last - span.first + 1)};
  locateAll(context, op.data(), items, table, indices, axis, groups);
  groups.pairs.sort(context, 0, std::bit_width(groups.badKey));
  return groups;
}

template <class Bits>
struct AssignLast {
  __device__ void operator()(std::int64_t i) const {
    if (groups.pairs.keys[i] == groups.badKey || groups.continues(i + 1)) return;
    table[groups.entryOf(i)] = items[groups.pairs.values[i]];
  }
  Groups groups;
  Bits* table;
  const Bits* items;
};

template <class A>
struct AddGroup {
  __device__ void operator()(std::int64_t i) const {
    if (groups.pairs.keys[i] == groups.badKey || groups.continues(i)) return;
    const std::int64_t entry = groups.entryOf(i);
    A sum = table.get<A>(entry);
    do sum = kernels::Add::apply(sum, items.get<A>(groups.pairs.values[i]));
    while (groups.continues(++i));
    table.set(entry, sum);
  }
  Groups groups;
  DynamicElements table;
  DynamicElements items;
};

template <class Bits>
bool scatter(Context& context, Tensor& table, const Tensor& items, const Tensor& indices, int axis) {
  const Groups groups = group(context, kernels::Scatter::name, table, items, indices, axis);
  launchEach(streamOf(context), items.size(),
             AssignLast<Bits>{groups, backend::data<Bits>(table), backend::data<Bits>(items)});
  return true;
}

template <class A>
bool scatterAdd(Context& context, Tensor& table, const Tensor& items, const Tensor& indices, int axis) {
  const Groups groups = group(context, kernels::ScatterAdd::name, table, items, indices, axis);
  launchEach(streamOf(context), items.size(), AddGroup<A>{groups, DynamicElements(table), DynamicElements(items)});
  return true;
}

const backend::Startup startup([] {
  for (const DType dtype : kAllDTypes) {
    backend::visitBits(dtype, [&]<class Bits>(Bits) {
      registry::registerOne<kernels::Gather>(kName, dtype, gather<Bits>);
      registry::registerOne<kernels::Scatter>(kName, dtype, scatter<Bits>);
    });
  }
  kernels::registerEach<kernels::ScatterAdd, kernels::Domain::Numbers>(
      kName, []<class T>() { return scatterAdd<kernels::Accumulator<T>>; });
});

}  // namespace
}  // namespace tenon::cuda
