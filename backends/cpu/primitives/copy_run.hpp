#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tenon::cpu {

/// `memcpy` for loops over runs of one length, where a short run costs less than the call would.
[[gnu::always_inline]] inline void copyRun(std::byte* to, const std::byte* from, std::int64_t bytes) {
  // Two moves that overlap cover any length up to twice theirs.
  const auto bothEnds = [&](std::int64_t size) __attribute__((always_inline)) {
    std::memcpy(to, from, size);
    if (bytes > size) std::memcpy(to + bytes - size, from + bytes - size, size);
  };
  if (bytes > 128) {
    std::memcpy(to, from, bytes);
  } else if (bytes > 64) {
    bothEnds(64);
  } else if (bytes > 32) {
    bothEnds(32);
  } else if (bytes >= 16) {
    bothEnds(16);
  } else if (bytes >= 8) {
    bothEnds(8);
  } else if (bytes >= 4) {
    bothEnds(4);
  } else if (bytes >= 2) {
    bothEnds(2);
  } else {
    *to = *from;
  }
}

}  // namespace tenon::cpu
