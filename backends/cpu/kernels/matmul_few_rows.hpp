#pragma once

#include <tenon/kernels/conv.hpp>

#include "primitives/tiles.hpp"

// Products that are bound by reading their operands, which they therefore do in the order of memory, with no packing:
// those of a few rows, of one column, and of tiny matrices.
namespace tenon::cpu {

inline constexpr std::int64_t kMaxFewRows = 4;

/// `sums = x @ weights`. The first two are float32 rows of adjacent values. One of the weights' strides is 1.
struct FewRows {
  float* sums;
  std::int64_t sumStride;
  const float* x;
  std::int64_t xStride;
  Plane weights;
  std::int64_t depth;
  std::int64_t columns;
};

/// On the calling thread.
void multiplyRows(const FewRows& product, std::int64_t rows);

/// The columns for one thread at least. Weights that fit one core's cache stay on it.
[[nodiscard]] inline std::int64_t fewRowsGrain(std::int64_t columns, std::int64_t depth) {
  return columns * depth <= 16 * kGrain ? columns : backend::ceilDiv(kGrain, depth);
}

// Each of these gives false unless its operands, which are those of the slots, are of that kind.

[[nodiscard]] bool multiplyFewRows(Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue);

/// A 1-D convolution that has a few places.
[[nodiscard]] bool convolveFewPlaces(Tensor& out, const Tensor& x, const Tensor& weight,
                                     const kernels::Windows& windows, const kernels::Epilogue& epilogue);

}  // namespace tenon::cpu
