#pragma once

#ifdef __x86_64__

#include <immintrin.h>

#include <array>
#include <cstdint>

namespace tenon::cpu {

/// Whether Intel's matrix unit is there, for bfloat16 and int8. The first call asks Linux for its registers.
[[nodiscard]] bool hasAmx();

/// All eight registers have their full size, 16 rows of 64 bytes, while it lives.
struct TileScope {
  [[gnu::target("amx-tile")]] TileScope() {
    alignas(64) static constexpr auto kConfiguration = [] {
      std::array<std::uint8_t, 64> bytes{1};
      for (std::size_t i = 0; i < 8; ++i) bytes[16 + 2 * i] = 64, bytes[48 + i] = 16;
      return bytes;
    }();
    _tile_loadconfig(kConfiguration.data());
  }
  [[gnu::target("amx-tile")]] ~TileScope() { _tile_release(); }
  TileScope(const TileScope&) = delete;
  TileScope& operator=(const TileScope&) = delete;
};

}  // namespace tenon::cpu

#else

namespace tenon::cpu {
[[nodiscard]] inline bool hasAmx() { return false; }
struct TileScope {};
}  // namespace tenon::cpu

#endif
