#pragma once

#include <cuda_fp16.h>

#include "primitives/elements.cuh"

namespace tenon::cuda {

/// A packet of floats that is loaded well before its use, or under a condition. The compiler would give each 16-bit
/// element of a `Packet` a register, and wait for the load in order to split it.
template <class T, int Length = kPacketLength<T>>
struct HeldPacket {
  using Words = Packet<std::uint32_t, Length * sizeof(T) / 4>;

  __device__ static HeldPacket load(const void* from) { return {Words::load(from)}; }

  __device__ float operator[](int i) const {
    if constexpr (std::is_same_v<T, Float16>) {
      const __half2 pair = __builtin_bit_cast(__half2_raw, words[i / 2]);
      return i % 2 == 0 ? __low2float(pair) : __high2float(pair);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return __uint_as_float(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xFFFF0000);
    } else {
      return __uint_as_float(words[i]);
    }
  }

  Words words;
};

}  // namespace tenon::cuda
