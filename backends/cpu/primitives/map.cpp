#include "primitives/map.hpp"

#include <tenon/backend/context.hpp>
#include <tenon/kernels/elementwise_loop.hpp>

#include "primitives/tile_walk.hpp"

namespace tenon::cpu {
namespace {

using kernels::kMaxArity;

void repeat(Scalar value, DType dtype, std::int64_t count, std::byte* buffer) {
  visit(dtype, [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(buffer), count, value.to<T>()); });
}

/// It gives false, and writes nothing, for operands that need tiles.
bool mapRows(BroadcastFunction broadcast, const kernels::ElementwiseLoop& loop, Tensor& out,
             std::span<const Operand> inputs) {
  constexpr std::int64_t kShortestRow = 16;
  const std::int64_t columns = loop.shape[-1];
  if (columns < kShortestRow || outgrowsCache(out.size() * itemSize(out.dtype()))) return false;
  std::array<float, 2> scalars{};
  std::array<Plane, 3> planes{Plane{backend::data(out), out.dtype()}};
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    if (inputs[i].isTensor()) {
      planes[i + 1] = {backend::data(inputs[i].tensor()), inputs[i].tensor().dtype()};
    } else {
      scalars[i] = inputs[i].scalar().to<float>();
      planes[i + 1] = {reinterpret_cast<std::byte*>(&scalars[i]), DType::Float32};
    }
  }
  for (std::size_t k = 0; k < planes.size(); ++k) {
    planes[k].stride = loop.strides[k][-1];
    planes[k].rowStride = loop.rank() > 1 ? loop.strides[k][-2] : 0;
    if (planes[k].dtype != DType::Float32 || planes[k].stride < 0 || planes[k].stride > 1) return false;
  }
  if (planes[0].stride == 0 || planes[1].stride + planes[2].stride == 0) return false;

  const std::int64_t rows = loop.rank() > 1 ? loop.shape[-2] : 1;
  backend::parallelFor(loop.size(), kGrain, [&](std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const Tile tile = wholeRowsOrPart(begin, end, {rows, columns});
      const auto at = loop.offsetsAt(begin);
      broadcast(planes[0].at(at[0]), planes[1].at(at[1]), planes[2].at(at[2]), tile);
      begin += tile.size();
    }
  });
  return true;
}

[[gnu::noinline]] void mapTiles(RowFunction row, Tensor& out, std::span<const Operand> inputs,
                                BroadcastFunction broadcast) {
  const kernels::ElementwiseLoop loop = kernels::elementwiseLoop(out, inputs);
  if (broadcast != nullptr && mapRows(broadcast, loop, out, inputs)) return;
  const Tiling<kMaxArity + 1> tiling(loop, kTileSize);
  const Plane target = tiling.plane(0, backend::data(out), out.dtype());
  std::array<Plane, kMaxArity> sources{};
  bool inPlace = false;  // Then the result's lines are in the cache already.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].isTensor()) continue;
    sources[i] = tiling.plane(i + 1, backend::data(inputs[i].tensor()), inputs[i].tensor().dtype());
    inPlace = inPlace || sources[i].data == target.data;
  }
  const bool bypassesCache = !inPlace && outgrowsCache(out.size() * itemSize(out.dtype()));

  tiling.share([&](std::int64_t begin, std::int64_t end) {
    std::array<TileBuffer<>, kMaxArity + 1> buffers;
    std::array<TileReader, kMaxArity> readers;
    std::array<const std::byte*, kMaxArity> values{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      values[i] = buffers[i].data();
      if (!inputs[i].isTensor()) repeat(inputs[i].scalar(), row.inputType, tiling.largest().size(), buffers[i].data());
    }
    tiling.forEach(begin, end, [&](const auto& at, Tile tile) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].isTensor())
          values[i] = readers[i].read(sources[i].at(at[i + 1]), tile, row.inputType, buffers[i].data());
      }
      const Plane to = target.at(at[0]);
      const bool isDirect = !bypassesCache && to.dtype == row.resultType && to.isDense(tile);
      row.apply(isDirect ? to.data : buffers.back().data(), values.data(), tile.size());
      if (!isDirect) writeTile(to, tile, row.resultType, buffers.back().data(), bypassesCache);
    });
    if (bypassesCache) converters().finishStreaming();
  });
}

}  // namespace

void addRowFunction(RowFunctions& functions, std::string_view op, const RowFunction& function) {
  functions[{op, function.inputType}] = function;
}

[[gnu::flatten]] void map(RowFunction row, Tensor& out, std::span<const Operand> inputs, BroadcastFunction broadcast) {
  if (backend::isDryRun()) return;
  const std::int64_t size = out.size();
  // Bytes are so cheap that one thread is through this many before another would have begun.
  const std::int64_t maxSize = itemSize(row.inputType) == 1 ? 16 * kGrain : 2 * kGrain;
  if (size >= maxSize || out.dtype() != row.resultType || !kernels::isFlat(out, inputs)) {
    return mapTiles(row, out, inputs, broadcast);
  }
  std::array<const std::byte*, kMaxArity> values{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].isTensor() || inputs[i].tensor().dtype() != row.inputType)
      return mapTiles(row, out, inputs, broadcast);
    values[i] = backend::data(inputs[i].tensor());
  }
  row.apply(backend::data(out), values.data(), size);
}

}  // namespace tenon::cpu
