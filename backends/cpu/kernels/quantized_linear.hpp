#pragma once

#include <cstdint>

#include "backend.hpp"
#include "primitives/quantized_tile.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {

/// The left operand of products with quantised weights that are all like one, in the form that their kernels read.
class QuantizedInput {
 public:
  /// Takes the memory for so many rows, and so is for a dry run too.
  QuantizedInput(Context& context, std::int64_t rows, const kernels::QuantizedPanels& like);

  /// Fills some rows from `top` on. Threads may fill different ones at once.
  void fill(const Plane& from, std::int64_t top, std::int64_t height) const;

  /// Those rows times the outputs from `left`, which starts a panel. The sums are written in whole panels.
  void multiply(float* sums, std::int64_t sumStride, const kernels::QuantizedView& weight, std::int64_t top,
                std::int64_t left, Tile size) const;

 private:
  void multiplyByTiles(float* sums, std::int64_t sumStride, const kernels::QuantizedView& weight, std::int64_t top,
                       std::int64_t left, Tile size) const;

  const QuantizedKernels& kernels_;
  std::int64_t inputs_;
  std::int64_t blocks_;
  bool isRounded_;
  std::byte* rows_;
};

/// The panels for one thread at least.
[[nodiscard]] inline std::int64_t quantizedGrain(std::int64_t rows, std::int64_t inputs) {
  return backend::ceilDiv(2 * kGrain, kernels::kPanelOutputs * inputs * backend::ceilDiv(rows, 4));
}

}  // namespace tenon::cpu
