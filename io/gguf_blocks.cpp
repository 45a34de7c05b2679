#include "io/gguf_blocks.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace tenon::io {
namespace {

using kernels::GroupShift;
using kernels::QuantizedRow;

float halfAt(const std::uint8_t* bytes) {
  return cast<float>(Float16{static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8)});
}

/// Puts `Width` bits of each of `count` bytes, from bit `from` on, into as many codes at bit `At`. The lowest bits come
/// first, and clear the rest. It takes eight at a time.
template <int Width, int At>
void takeBits(std::uint8_t* codes, const std::uint8_t* bytes, int count, int from) {
  constexpr std::uint64_t kMask = ((1U << Width) - 1) * 0x0101010101010101;
  for (int i = 0; i < count; i += 8) {
    std::uint64_t stored = 0;
    std::uint64_t taken = 0;
    std::memcpy(&stored, bytes + i, 8);
    if (At > 0) std::memcpy(&taken, codes + i, 8);
    taken |= (stored >> from & kMask) << At;
    std::memcpy(codes + i, &taken, 8);
  }
}

/// Each run of so many bytes holds as many codes in its low nibbles, and then as many in its high ones.
void takeNibbles(std::uint8_t* codes, const std::uint8_t* bytes, int run, int count) {
  for (int i = 0; i < count / run; ++i) takeBits<4, 0>(codes + i * run, bytes + i / 2 * run, run, i % 2 * 4);
}

void decodeQ40(const std::uint8_t* block, const QuantizedRow& row) {
  row.scales[0] = halfAt(block);
  takeNibbles(row.codes, block + 2, 16, 32);
}

void decodeQ41(const std::uint8_t* block, const QuantizedRow& row) {
  row.scales[0] = halfAt(block);
  row.scales[1] = halfAt(block + 2);
  takeNibbles(row.codes, block + 4, 16, 32);
}

void decodeQ50(const std::uint8_t* block, const QuantizedRow& row) {
  row.scales[0] = halfAt(block);
  takeNibbles(row.codes, block + 6, 16, 32);
  for (int i = 0; i < 32; ++i) row.codes[i] |= (block[2 + i / 8] >> i % 8 & 1) << 4;
}

void decodeQ80(const std::uint8_t* block, const QuantizedRow& row) {
  row.scales[0] = halfAt(block);
  std::array<std::uint8_t, 32> codes;
  std::ranges::transform(block + 2, block + 34, codes.begin(), [](std::uint8_t code) { return code ^ 0x80; });
  std::ranges::copy(codes, row.codes);
}

/// Q4_K and Q5_K start alike: two factors, and then eight scales and minima of 6 bits in 12 bytes.
void takeScalesAndMinima(const std::uint8_t* block, const QuantizedRow& row) {
  row.factors[0] = halfAt(block);
  row.factors[1] = -halfAt(block + 2);
  const std::uint8_t* const packed = block + 4;
  for (int group = 0; group < 4; ++group) {
    for (int term = 0; term < 2; ++term) {
      const int byte = packed[4 * term + group];
      row.scales[2 * group + term] = static_cast<float>(byte & 63);
      row.scales[2 * (group + 4) + term] = static_cast<float>(byte >> 6 << 4 | (packed[8 + group] >> 4 * term & 15));
    }
  }
}

void decodeQ4K(const std::uint8_t* block, const QuantizedRow& row) {
  takeScalesAndMinima(block, row);
  takeNibbles(row.codes, block + 16, 32, 256);
}

void decodeQ5K(const std::uint8_t* block, const QuantizedRow& row) {
  takeScalesAndMinima(block, row);
  takeNibbles(row.codes, block + 48, 32, 256);
  for (int i = 0; i < 8; ++i) takeBits<1, 4>(row.codes + 32 * i, block + 16, 32, i);
}

void decodeQ6K(const std::uint8_t* block, const QuantizedRow& row) {
  takeNibbles(row.codes, block, 64, 256);
  for (int i = 0; i < 8; ++i) takeBits<2, 4>(row.codes + 32 * i, block + 128 + i / 4 * 32, 32, i % 4 * 2);
  for (int group = 0; group < 16; ++group) row.scales[group] = static_cast<std::int8_t>(block[192 + group]);
  row.factors[0] = halfAt(block + 208);
}

constexpr std::array kBlockTypes{
    BlockType{2, "Q4_0", 32, 18, {4, 5, GroupShift::None, DType::Float16}, decodeQ40},
    BlockType{3, "Q4_1", 32, 20, {4, 5, GroupShift::Offset, DType::Float16}, decodeQ41},
    BlockType{6, "Q5_0", 32, 22, {5, 5, GroupShift::None, DType::Float16}, decodeQ50},
    BlockType{8, "Q8_0", 32, 34, {8, 5, GroupShift::None, DType::Float16}, decodeQ80},
    BlockType{12, "Q4_K", 256, 144, {4, 5, GroupShift::Offset, DType::Int8}, decodeQ4K},
    BlockType{13, "Q5_K", 256, 176, {5, 5, GroupShift::Offset, DType::Int8}, decodeQ5K},
    BlockType{14, "Q6_K", 256, 210, {6, 4, GroupShift::None, DType::Int8}, decodeQ6K},
};

}  // namespace

const BlockType* findBlockType(std::uint32_t number) {
  const auto* const found = std::ranges::find(kBlockTypes, number, &BlockType::number);
  return found != kBlockTypes.end() ? found : nullptr;
}

kernels::QuantizedPanels loadBlocks(const Stored& stored, std::int64_t first, std::int64_t rows,
                                    const LoadOptions& options) {
  const BlockType& type = *stored.blocks;
  const std::int64_t inputs = stored.info.shape[-1];
  const std::int64_t blocks = inputs / type.values;
  const std::int64_t terms = type.format.terms();
  return packRows({rows, inputs}, type.format, options.device, [&](std::int64_t top, std::int64_t count) {
    const auto bytes =
        stored.file.map(stored.offset + (first + top) * blocks * type.bytes, count * blocks * type.bytes);
    if (options.progress) options.progress(count * inputs * itemSize(stored.info.dtype));
    return [&, bytes](std::int64_t index, const kernels::QuantizedRow& row) {
      const auto* const start = reinterpret_cast<const std::uint8_t*>(bytes.get()) + index * blocks * type.bytes;
      const bool hasFactors = type.format.scaleDType == DType::Int8;
      for (std::int64_t i = 0; i < blocks; ++i) {
        type.decode(start + i * type.bytes,
                    {row.codes + i * type.values, row.scales + (i * type.values >> type.format.groupLog2) * terms,
                     hasFactors ? row.factors + i * terms : nullptr});
      }
    };
  });
}

}  // namespace tenon::io
