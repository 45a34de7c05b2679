#include "primitives/index_walk.hpp"

namespace tenon::cpu {

void requireIndicesInRange(std::string_view op, const Tensor& indices, std::int64_t extent) {
  backend::Loop<1> distinct{indices.shape(), {indices.strides()}};
  for (int axis = 0; axis < distinct.rank(); ++axis) {
    if (distinct.strides[0][axis] == 0) distinct.shape[axis] = 1;
  }
  const std::int64_t step = distinct.merge().strides[0][-1];
  distinct.forEachRun(0, distinct.size(), [&](const auto& at, std::int64_t count) {
    const std::int64_t* const run = backend::data<const std::int64_t>(indices) + at[0];
    // The distances to both ends, whose signs can be gathered without comparing, which SSE2 cannot do in 64 bits.
    std::uint64_t signs = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto index = static_cast<std::uint64_t>(run[i * step]);
      signs |= (index + extent) | (extent - 1 - index);
    }
    for (std::int64_t i = 0; signs >> 63 != 0 && i < count; ++i) kernels::requireInRange(op, run[i * step], extent);
  });
}

IndexWalk::IndexWalk(const Tensor& items, const Tensor& table, const Tensor& indices, int axis)
    : rows_(kernels::indexLoop(items, table, indices, axis)), first_(), itemBytes_(itemSize(items.dtype())) {
  const auto lastSteps = [&] {
    return IndexBlock::Steps{rows_.strides[0][-1], rows_.strides[1][-1], rows_.strides[2][-1]};
  };
  first_.columns = std::exchange(rows_.shape[-1], 1);
  first_.across = lastSteps();
  first_.rows = rows_.merge().shape[-1];
  first_.down = lastSteps();
  first_.items = backend::data(items);
  first_.indices = backend::data<const std::int64_t>(indices);
  first_.lines = backend::data(table);
  first_.extent = table.size(axis);
  first_.entryStep = table.strides()[axis];
}

}  // namespace tenon::cpu
