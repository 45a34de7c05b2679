#include <tenon/kernels/attention.hpp>
#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/index.hpp>
#include <tenon/ops/sort.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {
namespace {

const std::byte* elementAt(const Tensor& x, std::int64_t offset) {
  return backend::data(x) + offset * itemSize(x.dtype());
}

bool gather(Context& context, Tensor& items, const Tensor& table, const Tensor& indices, int axis, const char* op) {
  backend::Loop<3> loop = kernels::indexLoop(items, table, indices, axis);
  auto& [itemStrides, indexStrides, tableStrides] = loop.strides;
  std::int64_t step = table.strides()[axis];

  // Whole rows move 16 bytes at a time.
  std::int64_t common = loop.shape[-1] | step;
  for (int outer = 0; outer + 1 < loop.rank(); ++outer) common |= itemStrides[outer] | tableStrides[outer];
  const bool takesRows = itemStrides[-1] == 1 && indexStrides[-1] == 0 && tableStrides[-1] == 1;
  const std::int64_t width = takesRows ? packetWidth(items.dtype(), {common}, {items, table}) : 1;
  loop.shape[-1] /= width;
  step /= width;
  for (int outer = 0; outer + 1 < loop.rank(); ++outer) itemStrides[outer] /= width, tableStrides[outer] /= width;

  forEachWalk(loop, [&](const shaders::Walk& walk, const auto& at) {
    launch(context, gridOver(context, walk.count.value), shaders::Gather{.bytes = width * itemSize(items.dtype())},
           {elementAt(items, at[0] * width), elementAt(indices, at[1]), elementAt(table, at[2] * width),
            table.size(axis), step, faultSite(context, op), walk});
  });
  return true;
}

template <bool Adds>
bool scatter(Context& context, Tensor& table, const Tensor& items, const Tensor& indices, int axis) {
  constexpr std::string_view kOp = kernels::ScatterOf<Adds>::name;
  if (Adds) requireArithmetic(context, kOp, table.dtype());
  forEachWalk(kernels::indexLoop(items, table, indices, axis), [&](const shaders::Walk& walk, const auto& at) {
    const Grid grid = gridOver(context, walk.count.value);
    const Tensor& entries = context.temporary({walk.count.value}, DType::Int64);
    shaders::ScatterArguments arguments{.items = elementAt(items, at[0]),
                                        .indices = elementAt(indices, at[1]),
                                        .table = elementAt(table, at[2]),
                                        .entries = entries,
                                        .extent = table.size(axis),
                                        .step = table.strides()[axis],
                                        .site = faultSite(context, kOp),
                                        .walk = walk};
    launch(context, grid, shaders::Scatter{.phase = shaders::kFindsEntries}, arguments, Arithmetic::Int64);
    arguments.order = context.read(tenon::argsort(entries));
    launch(context, grid, shaders::Scatter{Adds ? shaders::kAddsToEntries : shaders::kWritesEntries, table.dtype()},
           arguments, Adds ? arithmeticOf(table.dtype()) : Arithmetic::Int64);
  });
  return true;
}

bool sliceUpdate(Context& context, Tensor& x, const Tensor& updates, const Tensor& starts, int axis) {
  backend::Loop<3> loop{updates.shape(), {x.strides(), updates.strides(), Strides::filled(x.rank(), 0)}};
  loop.strides[2][0] = starts.strides()[0];
  forEachWalk(loop.simplify(), [&](const shaders::Walk& walk, const auto& at) {
    launch(
        context, gridOver(context, walk.count.value), shaders::SliceUpdate{x.dtype()},
        {elementAt(x, at[0]), elementAt(updates, at[1]), elementAt(starts, at[2]), x.size(axis),
         x.size(axis) - updates.size(axis), x.strides()[axis], faultSite(context, kernels::SliceUpdate::name), walk});
  });
  return true;
}

const Registrar<kernels::Gather> gatherRegistrar(kName, kAllDTypes, gather);
const Registrar<kernels::Scatter> scatterRegistrar(kName, kAllDTypes, scatter<false>);
const Registrar<kernels::ScatterAdd> scatterAddRegistrar(kName, dtypesOf(kernels::Domain::Numbers), scatter<true>);
const Registrar<kernels::SliceUpdate> sliceUpdateRegistrar(kName, kAllDTypes, sliceUpdate);

}  // namespace
}  // namespace tenon::vulkan
