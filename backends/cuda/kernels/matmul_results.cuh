#pragma once

#include <tenon/kernels/matmul.hpp>

#include "primitives/activation.cuh"
#include "primitives/elements.cuh"
#include "primitives/tensor_cores.cuh"

// The epilogue of the 16-bit products on the tensor cores.
namespace tenon::cuda {

/// A dense matrix of `m` by `n`.
struct TileResults {
  TileResults(Tensor& results, std::int64_t columns, const kernels::Epilogue& epilogue)
      : out(backend::data(results)),
        bias(epilogue.bias ? backend::data(*epilogue.bias) : nullptr),
        residual(epilogue.residual ? backend::data(*epilogue.residual) : nullptr),
        activation(epilogue.activation),
        m(static_cast<int>(results.size() / columns)),
        n(static_cast<int>(columns)) {}

  [[nodiscard]] bool hasPackets() const { return n % 8 == 0 && isAligned(out) && isAligned(bias) && isAligned(residual); }

  void* out;
  const void* bias;
  const void* residual;
  Activation activation;
  int m;
  int n;
};

/// Whose weights are in each of a slab's first 32 rows, and so on. In this order a thread's sums are eight neighbours.
__device__ inline int outputAt(int row) { return row % 8 / 2 * 8 + row / 8 * 2 + row % 2; }

/// A group's 64 rows from `top` on. Each thread has two of them, and takes 32 columns at a time.
template <class T, int Count>
__device__ void storeSums(const float (&sums)[Count], const TileResults& to, int top, int left) {
  constexpr int kParts = Count / 16;
  const int firstRow = top + threadIdx.x % kGroupThreads / 32 * 16 + threadIdx.x % 32 / 4;
  const auto columnOf = [&](int part) { return left + 32 * part + static_cast<int>(threadIdx.x) % 4 * 8; };
  const auto placeOf = [&](int part, int row) {
    return std::int64_t{min(firstRow + 8 * row, to.m - 1)} * to.n + columnOf(part);
  };
  Packet<T> biases[kParts]{};
  Packet<T> residuals[kParts][2]{};
#pragma unroll
  for (int part = 0; part < kParts; ++part) {  // The compiler cannot move these ahead of a store.
    if (columnOf(part) >= to.n) break;
    if (to.bias != nullptr) biases[part] = Packet<T>::load(static_cast<const T*>(to.bias) + columnOf(part));
#pragma unroll
    for (int row = 0; row < 2 && to.residual != nullptr; ++row)
      residuals[part][row] = Packet<T>::load(static_cast<const T*>(to.residual) + placeOf(part, row));
  }
#pragma unroll
  for (int part = 0; part < kParts; ++part) {
    if (columnOf(part) >= to.n) break;
    float values[16];
#pragma unroll
    for (int i = 0; i < 16; ++i)
      values[i] = sums[16 * part + i % 8 / 2 * 4 + i / 8 * 2 + i % 2] + cast<float>(biases[part][i % 8]);
    if (to.residual != nullptr) {
#pragma unroll
      for (int i = 0; i < 16; ++i) values[i] += cast<float>(residuals[part][i / 8][i % 8]);
    }
    activate<T>(values, to.activation);
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      Packet<std::uint32_t> pairs;
#pragma unroll
      for (int i = 0; i < 4; ++i) pairs[i] = packPair<T>(values[8 * row + 2 * i], values[8 * row + 2 * i + 1]);
      if (firstRow + 8 * row < to.m) pairs.store(static_cast<T*>(to.out) + placeOf(part, row));
    }
  }
}

}  // namespace tenon::cuda
