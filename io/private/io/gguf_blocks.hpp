#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tenon/kernels/quantized.hpp>

#include "io/stored.hpp"

namespace tenon::io {

/// One of GGUF's quantised types. A row is a whole number of its blocks.
struct BlockType {
  std::uint32_t number;
  std::string_view name;
  std::int64_t values;  ///< Of a block.
  std::int64_t bytes;
  kernels::QuantizedFormat format;
  /// The row's pointers are at the block's own codes, scales and factors.
  void (*decode)(const std::uint8_t* block, const kernels::QuantizedRow& row);
};

/// Null unless Tenon reads that type.
[[nodiscard]] const BlockType* findBlockType(std::uint32_t number);

/// Some rows of a tensor that is stored in blocks, whose leading axes count as one. No value changes.
[[nodiscard]] kernels::QuantizedPanels loadBlocks(const Stored& stored, std::int64_t first, std::int64_t rows,
                                                  const LoadOptions& options);

}  // namespace tenon::io
