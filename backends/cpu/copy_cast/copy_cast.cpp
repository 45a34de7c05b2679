#include "backend.hpp"
#include "copy_cast/strided_copy.hpp"
#include "primitives/prefetch.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {
namespace {

using backend::Copy;

/// In short steps, so that the reads and the writes are under way together. Where the reads are the slower, the steps
/// take turns among several stretches of the range, since the hardware prefetches only so far ahead in each.
void castPastCache(std::byte* to, DType toType, const std::byte* from, DType fromType, std::int64_t count) {
  const std::int64_t toSize = itemSize(toType);
  const std::int64_t fromSize = itemSize(fromType);
  const std::int64_t step = kChunkBytes / std::max(toSize, fromSize);
  const std::int64_t stretches = fromSize >= toSize ? 4 : 1;
  alignas(64) std::array<std::byte, kChunkBytes> buffer;
  const auto cast = [&](std::int64_t first, std::int64_t length) {
    if (toType == fromType) prefetchAhead(from + first * fromSize, kChunkBytes);
    converters().cast(buffer.data(), toType, from + first * fromSize, fromType, length);
    converters().stream(to + first * toSize, buffer.data(), length * toSize);
  };

  // The head ends on a cache line, and so do all the steps that follow.
  const auto head = std::min(count, static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(to) % 64) / toSize);
  cast(0, head);
  const std::int64_t stretch = (count - head) / (stretches * step) * step;
  for (std::int64_t i = head; i < head + stretch; i += step) {
    for (std::int64_t k = 0; k < stretches; ++k) cast(i + k * stretch, step);
  }
  for (std::int64_t i = head + stretches * stretch; i < count; i += step) cast(i, std::min(step, count - i));
  converters().finishStreaming();
}

void copyCast(const Copy& copy) {
  DType fromType = copy.keepsBits() ? copy.toType : copy.fromType;
  if (fromType == DType::Bool && copy.toType == DType::Bool) fromType = DType::UInt8;  // Any byte becomes 0 or 1.
  const std::int64_t size = copy.loop.size();
  const bool bypassesCache = copy.bypassesCache || outgrowsCache(size * itemSize(copy.toType));
  if (copy.isDense()) {
    return backend::parallelFor(size, 4 * kGrain, [&](std::int64_t begin, std::int64_t end) {
      std::byte* const to = copy.to + begin * itemSize(copy.toType);
      const std::byte* const from = copy.from + begin * itemSize(fromType);
      if (bypassesCache) return castPastCache(to, copy.toType, from, fromType, end - begin);
      converters().cast(to, copy.toType, from, fromType, end - begin);
    });
  }

  // Only whole cache lines can bypass the cache.
  if (copy.keepsBits() && (!bypassesCache || copy.loop.shape[-1] * itemSize(fromType) < 64)) return stridedCopy(copy);

  const Tiling<2> tiling(copy.loop, kTransposedTileSize);
  const Plane to = tiling.plane(Copy::kTo, copy.to, copy.toType);
  const Plane from = tiling.plane(Copy::kFrom, copy.from, fromType);
  tiling.share([&](std::int64_t begin, std::int64_t end) {
    TileBuffer<kTransposedTileSize> buffer;
    tiling.forEach(begin, end, [&](const auto& at, Tile tile) {
      const std::byte* const values = readTile(from.at(at[Copy::kFrom]), tile, fromType, buffer.data());
      writeTile(to.at(at[Copy::kTo]), tile, fromType, values, bypassesCache);
    });
    if (bypassesCache) converters().finishStreaming();
  });
}

const Registrar<backend::HostCopy> copyRegistrar(kName, copyCast);

}  // namespace
}  // namespace tenon::cpu
