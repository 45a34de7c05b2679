#pragma once

#include <tenon/kernels/matmul.hpp>
#include <tenon/kernels/optional_data.hpp>

#include "primitives/activation.cuh"
#include "primitives/divisor.hpp"
#include "primitives/held_packet.cuh"
#include "primitives/tensor_cores.cuh"

// The epilogue of the 16-bit products on the tensor cores.
namespace tenon::cuda {

/// A dense matrix of `m` by `n`.
struct TileResults {
  TileResults(Tensor& results, std::int64_t columns, const kernels::Epilogue& epilogue)
      : out(backend::data(results)),
        bias(kernels::dataOrNull(epilogue.bias)),
        residual(kernels::dataOrNull(epilogue.residual)),
        activation(epilogue.activation),
        m(static_cast<int>(results.size() / columns)),
        n(static_cast<int>(columns)) {}

  [[nodiscard]] bool hasPackets() const {
    return n % 8 == 0 && isAligned(out) && isAligned(bias) && isAligned(residual);
  }

  void* out;
  const void* bias;
  const void* residual;
  Activation activation;
  int m;
  int n;
};

/// Whether it is one product of 16-bit floats, whose operands run along the depth in aligned chunks.
[[nodiscard]] inline bool hasChunks(const Tensor& out, const Tensor& a, const Tensor& b) {
  const auto runsIn = [](const Tensor& x, int along, int across) {
    return isAligned(backend::data(x)) && x.strides()[along] == 1 && x.strides()[across] > 0 &&
           (x.strides()[across] | x.size(along)) % 8 == 0;
  };
  return isFloat(out.dtype()) && itemSize(out.dtype()) == 2 && out.size(0) == 1 && a.size(2) > 0 &&
         std::max({out.size(1), out.size(2), a.size(2)}) <= kMaxSteps && runsIn(a, 2, 1) && runsIn(b, 1, 2);
}

/// Whose weights are in each of a slab's first 32 rows, and so on. In this order a thread's sums are eight neighbours.
__device__ inline int outputAt(int row) { return row % 8 / 2 * 8 + row / 8 * 2 + row % 2; }

/// The epilogue of 16 rows by 32 columns, by a warp. Its terms are loaded first, so that they can be on their way.
template <class T>
class ResultPart {
 public:
  __device__ ResultPart(const TileResults& to, int top, int left)
      : row_(top + threadIdx.x % 32 / 4), column_(left + threadIdx.x % 4 * 8) {
    if (column_ >= to.n) return;
    if (to.bias != nullptr) bias_ = HeldPacket<T>::load(static_cast<const T*>(to.bias) + column_);
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      if (to.residual != nullptr && row_ + 8 * side < to.m)
        residuals_[side] = HeldPacket<T>::load(static_cast<const T*>(to.residual) + placeOf(to, side));
    }
  }

  __device__ void store(const TileResults& to, const float (&sums)[16]) const {
    float values[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) values[i] = sums[i % 8 / 2 * 4 + i / 8 * 2 + i % 2] + bias_[i % 8];
    if (to.residual != nullptr) {
#pragma unroll
      for (int i = 0; i < 16; ++i) values[i] += residuals_[i / 8][i % 8];
    }
    activate<T>(values, to.activation);
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      Packet<std::uint32_t> pairs;
#pragma unroll
      for (int i = 0; i < 4; ++i) pairs[i] = packPair<T>(values[8 * side + 2 * i], values[8 * side + 2 * i + 1]);
      if (row_ + 8 * side < to.m && column_ < to.n) pairs.store(static_cast<T*>(to.out) + placeOf(to, side));
    }
  }

 private:
  __device__ std::int64_t placeOf(const TileResults& to, int side) const {
    return std::int64_t{row_ + 8 * side} * to.n + column_;
  }

  int row_;
  int column_;
  HeldPacket<T> bias_{};
  HeldPacket<T> residuals_[2]{};
};

/// A group's sums, each of which has 64 rows. Unrolled, the loop would outgrow the instruction cache.
template <class T, int Down, int Count>
__device__ void storeSums(const float (&sums)[Down][Count], const TileResults& to, int top, int left) {
  constexpr int kAcross = Count / 16;
  constexpr int kParts = Down * kAcross;
  const auto partAt = [&](unsigned part) {
    return ResultPart<T>(to, top + part / kAcross * kGroupRows + threadIdx.x % kGroupThreads / 32 * 16,
                         left + part % kAcross * 32);
  };
  ResultPart<T> next = partAt(0);
#pragma unroll 1
  for (unsigned part = 0; part < kParts; ++part) {
    const ResultPart<T> present = next;
    if (part + 1 < kParts) next = partAt(part + 1);
    float values[16];
    const auto take = [&](int chosen) {
#pragma unroll
      for (int i = 0; i < 16; ++i) values[i] = sums[chosen / kAcross][chosen % kAcross * 16 + i];
      asm volatile("" ::: "memory");
    };
    static_assert(kParts <= 8);
    switch (part % kParts) {  // Registers have no indices.
      case 0: take(0); break;
      case 1: take(1 % kParts); break;
      case 2: take(2 % kParts); break;
      case 3: take(3 % kParts); break;
      case 4: take(4 % kParts); break;
      case 5: take(5 % kParts); break;
      case 6: take(6 % kParts); break;
      default: take(7 % kParts);
    }
    present.store(to, values);
  }
}

}  // namespace tenon::cuda
