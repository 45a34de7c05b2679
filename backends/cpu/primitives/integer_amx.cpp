// A step multiplies two registers of 16 rows by 64 of the depth, and a panel's two halves, into four of sums.

#include "primitives/amx.hpp"
#include "primitives/integer_tile.hpp"

namespace tenon::cpu {

#ifdef __x86_64__

[[gnu::target("amx-tile,amx-int8")]] void multiplyIntegersOnAmx(const IntegerTile& tile) {
  constexpr std::int64_t kPitch = kIntegerPanel * 4;  // Of the panel's quads, and of the sums' rows.
  const std::int64_t stride = tile.aStride;
  const std::int64_t lines =
      backend::ceilDiv(kIntegerStep * kIntegerPanel / 64, backend::ceilDiv(tile.rows, kIntegerRows));
  const std::int8_t* prefetch = tile.next;
  asm volatile("" ::: "memory");  // GCC does not know that these instructions touch it.
  for (std::int64_t top = 0; top < tile.rows; top += kIntegerRows) {
    const bool hasLower = tile.rows - top > 16;
    const std::uint8_t* const a = tile.a + top * stride;
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (std::int64_t k = 0; k < tile.depth; k += kIntegerStep) {
      _tile_loadd(4, a + k, stride);
      _tile_loadd(6, tile.panel + k * kIntegerPanel, kPitch);
      _tile_dpbusd(0, 4, 6);
      _tile_loadd(7, tile.panel + k * kIntegerPanel + 64, kPitch);
      _tile_dpbusd(1, 4, 7);
      if (hasLower) {
        _tile_loadd(5, a + 16 * stride + k, stride);
        _tile_dpbusd(2, 5, 6);
        _tile_dpbusd(3, 5, 7);
      }
      for (std::int64_t i = 0; i < lines; ++i, prefetch += 64) __builtin_prefetch(prefetch, 0, 2);
    }
    std::int32_t* const sums = tile.sums + top * kIntegerPanel;
    _tile_stored(0, sums, kPitch);
    _tile_stored(1, sums + 16, kPitch);
    if (!hasLower) break;
    _tile_stored(2, sums + 16 * kIntegerPanel, kPitch);
    _tile_stored(3, sums + 16 * kIntegerPanel + 16, kPitch);
  }
  asm volatile("" ::: "memory");
}

#else

void multiplyIntegersOnAmx(const IntegerTile& tile) { integerKernels().multiply(tile); }

#endif

}  // namespace tenon::cpu
