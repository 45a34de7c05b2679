#pragma once

#include <cstdint>

#include <tenon/kernels/integer.hpp>

// The innermost loops of the integer layers: some rows times one panel of an IntegerWeight, exactly.
namespace tenon::cpu {

inline constexpr std::int64_t kIntegerPanel = kernels::IntegerWeight::kPanelOutputs;
inline constexpr std::int64_t kIntegerStep = kernels::IntegerWeight::kStepDepth;

/// AMX takes so many rows at a time, so the sums and the rows have room for a whole number of them.
inline constexpr std::int64_t kIntegerRows = 32;

struct IntegerTile {
  std::int32_t* sums;  ///< [rows, 32]
  const std::uint8_t* a;
  std::int64_t aStride;
  std::int64_t rows;
  const std::int8_t* panel;
  std::int64_t depth;       ///< Without its padding.
  const std::int8_t* next;  ///< The panel that is needed next.
};

struct DepthwiseTile {
  std::int32_t* sums;                ///< [rows, 32]
  const std::uint8_t* const* cells;  ///< [rows, taps]: where the channels of each start.
  std::int64_t rows;
  std::int64_t taps;
  std::int64_t first;  ///< The channels.
  std::int64_t count;
  const std::int32_t* weights;  ///< [taps, 32], each as 16 bits in the low half of its word.
};

struct IntegerKernels {
  bool takesSigned;        ///< Whether `multiply` reads its rows as int8, rather than as uint8.
  std::int64_t expansion;  ///< A row that it reads is so many times as long as its padded depth.
  /// Puts a row of codes into that form where it lies, having flipped their top bits if asked to.
  void (*prepare)(std::uint8_t* row, std::int64_t paddedDepth, bool flips);
  void (*multiply)(const IntegerTile&);
  std::int32_t (*total)(const std::uint8_t* codes, std::int64_t count, bool isSigned);
  void (*depthwise)(const DepthwiseTile&, bool isSigned);
};

/// Filled while the library loads.
[[nodiscard]] inline IntegerKernels& integerKernels() {
  static constinit IntegerKernels instance{};
  return instance;
}

/// `multiply` within a TileScope, for rows that are plain uint8.
void multiplyIntegersOnAmx(const IntegerTile& tile);

}  // namespace tenon::cpu
