#include <vector>

#include <tenon/backend/copy.hpp>
#include <tenon/kernels/index.hpp>

#include "backend.hpp"
#include "primitives/copy_run.hpp"
#include "primitives/index_walk.hpp"
#include "primitives/line_gather.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

/// It stops with false at an index that is out of range.
using GatherBlock = bool (*)(IndexBlock);

/// As in a table of embeddings.
template <class T>
bool gatherRuns(IndexBlock block) {
  constexpr std::int64_t kSize = sizeof(T);
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const std::int64_t place = wrapIndex(block.indices[row * block.down.index], block.extent);
    if (static_cast<std::uint64_t>(place) >= static_cast<std::uint64_t>(block.extent)) return false;
    copyRun(block.items + row * block.down.item * kSize,
            block.lines + (row * block.down.line + place * block.entryStep) * kSize, block.columns * kSize);
  }
  return true;
}

template <class T, bool AlongRows>
bool gatherElements(IndexBlock block) {
  const IndexBlock::Steps across = AlongRows ? IndexBlock::Steps{1, 1, 0} : block.across;
  const std::int64_t entryStep = AlongRows ? 1 : block.entryStep;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    T* const items = reinterpret_cast<T*>(block.items) + row * block.down.item;
    const std::int64_t* const indices = block.indices + row * block.down.index;
    const T* const lines = reinterpret_cast<const T*>(block.lines) + row * block.down.line;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < block.columns; ++i) {
      const std::int64_t place = wrapIndex(indices[i * across.index], block.extent);
      if (static_cast<std::uint64_t>(place) >= static_cast<std::uint64_t>(block.extent)) [[unlikely]]
        return false;
      items[i * across.item] = lines[i * across.line + place * entryStep];
    }
  }
  return true;
}

/// For many dense lines that share their indices, which are then looked at once.
void gatherLines(const IndexWalk& walk, std::int64_t itemBytes) {
  const IndexBlock& first = walk.first();
  std::vector<std::int64_t> places(first.indices, first.indices + first.columns);
  for (std::int64_t& place : places) place = wrapIndex(place, first.extent);
  const LineGather gather(std::move(places), first.extent, itemBytes, walk.rows());
  backend::parallelFor(walk.rows(), backend::ceilDiv(kGrain, first.columns), [&](std::int64_t begin, std::int64_t end) {
    walk.forEach(begin, end, [&](const IndexBlock& block) {
      gather(block.items, block.down.item * itemBytes, block.lines, block.down.line * itemBytes, block.rows);
    });
  });
}

/// Whether a few rows at least all have the same `columns` indices.
bool sharesIndices(const Tensor& indices, std::int64_t columns) {
  std::int64_t distinct = 1;
  for (int axis = 0; axis < indices.rank(); ++axis) distinct *= indices.strides()[axis] == 0 ? 1 : indices.size(axis);
  return distinct == columns && indices.size() >= 4 * columns;
}

bool gatherItems(Context& /*context*/, Tensor& items, const Tensor& table, const Tensor& indices, int axis,
                 const char* op) {
  if (backend::isDryRun()) return true;
  const IndexWalk walk(items, table, indices, axis);
  const IndexBlock& first = walk.first();
  const std::int64_t itemBytes = itemSize(items.dtype());
  if (first.isAlongRows() && sharesIndices(indices, first.columns)) {
    requireIndicesInRange(op, indices, first.extent);
    gatherLines(walk, itemBytes);
    return true;
  }

  const GatherBlock gather = backend::visitBits(items.dtype(), [&]<class T>(T) -> GatherBlock {
    return first.hasRuns() ? gatherRuns<T> : first.isAlongRows() ? gatherElements<T, true> : gatherElements<T, false>;
  });
  // Whichever thread meets a bad index, the error names the first.
  const auto gatherOrThrow = [&](const IndexBlock& block) {
    if (!gather(block)) requireIndicesInRange(op, indices, first.extent);
  };
  if (walk.rows() > 1) {
    backend::parallelFor(walk.rows(), backend::ceilDiv(kGrain, first.columns),
                         [&](std::int64_t begin, std::int64_t end) { walk.forEach(begin, end, gatherOrThrow); });
    return true;
  }
  backend::parallelFor(first.columns, kGrain, [&](std::int64_t begin, std::int64_t end) {
    IndexBlock part = first;
    part.items += begin * first.across.item * itemBytes;
    part.indices += begin * first.across.index;
    part.lines += begin * first.across.line * itemBytes;
    part.columns = end - begin;
    gatherOrThrow(part);
  });
  return true;
}

const Registrar<kernels::Gather> indexRegistrar(kName, kAllDTypes, gatherItems);

}  // namespace
}  // namespace tenon::cpu
