#include "primitives/map.hpp"

#include <tenon/backend/context.hpp>
#include <tenon/kernels/elementwise_loop.hpp>

#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

using kernels::kMaxArity;

void repeat(Scalar value, DType dtype, std::int64_t count, std::byte* buffer) {
  visit(dtype, [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(buffer), count, value.to<T>()); });
}

[[gnu::noinline]] void mapTiles(RowFunction row, Tensor& out, std::span<const Operand> inputs) {
  const Tiling<kMaxArity + 1> tiling(kernels::elementwiseLoop(out, inputs), kTileSize);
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
    std::array<const std::byte*, kMaxArity> values{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      values[i] = buffers[i].data();
      if (!inputs[i].isTensor()) repeat(inputs[i].scalar(), row.inputType, tiling.largest().size(), buffers[i].data());
    }
    tiling.forEach(begin, end, [&](const auto& at, Tile tile) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].isTensor())
          values[i] = readTile(sources[i].at(at[i + 1]), tile, row.inputType, buffers[i].data());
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

[[gnu::flatten]] void map(RowFunction row, Tensor& out, std::span<const Operand> inputs) {
  if (backend::isDryRun()) return;
  const std::int64_t size = out.size();
  if (size >= 2 * kGrain || out.dtype() != row.resultType || !kernels::isFlat(out, inputs)) {
    return mapTiles(row, out, inputs);
  }
  std::array<const std::byte*, kMaxArity> values{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].isTensor() || inputs[i].tensor().dtype() != row.inputType) return mapTiles(row, out, inputs);
    values[i] = backend::data(inputs[i].tensor());
  }
  row.apply(backend::data(out), values.data(), size);
}

}  // namespace tenon::cpu
