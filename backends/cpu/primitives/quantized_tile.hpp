#pragma once

#include <array>
#include <cstdint>

#include <tenon/kernels/quantized.hpp>

// The innermost loops of a product with a QuantizedMatrix. They take a stretch of one panel's depth, whose codes and
// scales fit the first-level cache.
namespace tenon::cpu {

inline constexpr std::int64_t kStretchBlocks = 32;

/// A stretch whose groups have one form, whatever they are stored as: a value is `scale * (code - middle) + offset *
/// middle`, where the middle is 2^(bits - 1).
struct QuantizedStretch {
  using Terms = std::array<float, 2 * kStretchBlocks * kernels::kPanelOutputs>;

  const std::uint32_t* codes;
  std::int64_t blocks;
  int groupLog2;
  bool hasOffsets;
  alignas(64) Terms scales;  ///< [groups, 32]
  alignas(64) Terms offsets;
};

/// 32 inputs of one row, as int8.
struct RoundedBlock {
  std::array<std::int8_t, kernels::kBlockInputs> codes;
  float scale;
  std::array<float, 3> totals;  ///< The values of each half and of both, summed, times the weights' middle code.
};

/// Sums of [rows, 32] for a kernel to add to, and the rows of the left operand from the stretch's first input on.
template <class Input>
struct QuantizedTile {
  float* sums;
  std::int64_t sumStride;
  const Input* x;
  std::int64_t xStride;
  std::int64_t rows;
};

/// For codes of one width.
struct QuantizedKernels {
  void (*read)(QuantizedStretch&, const kernels::QuantizedView&, std::int64_t panel, std::int64_t firstBlock,
               std::int64_t blocks);
  void (*round)(RoundedBlock* to, const float* from, std::int64_t blocks);
  void (*multiplyRounded)(const QuantizedStretch&, const QuantizedTile<RoundedBlock>&);
  /// For up to four rows.
  void (*multiplyFloats)(const QuantizedStretch&, const QuantizedTile<float>&);
  /// As a row of 32 for each input.
  void (*dequantize)(const QuantizedStretch&, float* values, std::int64_t stride);
};

/// By the bits of a code. Filled while the library loads.
[[nodiscard]] inline std::array<QuantizedKernels, 9>& quantizedKernels() {
  static constinit std::array<QuantizedKernels, 9> instance{};
  return instance;
}

}  // namespace tenon::cpu
