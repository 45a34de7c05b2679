// The layout of tenon/kernels/quantized.hpp, read for four neighbouring outputs at a time. Needs packet.glsl.

layout(constant_id = 30) const uint kBits = 4;
layout(constant_id = 31) const uint kGroupLog2 = 5;
layout(constant_id = 32) const uint kShift = 0;
layout(constant_id = 33) const uint kScaleDType = 9;

// In the order of GroupShift.
const uint kNoShift = 0;
const uint kZeroPoint = 1;
const uint kOffset = 2;

const uint kTerms = kShift == kNoShift ? 1 : 2;

struct Panels {
  uint64_t codes;
  uint64_t scales;
  uint64_t factors;
  uint blocks;
  uint groups;
};

struct Block {
  uvec4 words[8];
};

Block loadBlock(const Panels matrix, const uint feature, const uint index) {
  const uint64_t first = matrix.codes + (uint64_t(feature / 32) * matrix.blocks + index) * (kBits * 128) + feature % 32 * 4;
  Block block;
  [[unroll]] for (uint i = 0; i < 8; ++i) block.words[i] = i < kBits ? Bytes16(first + i * 128).bits : uvec4(0);
  return block;
}

/// The codes of one input of the block, less `middle`. A code at bit `n` of the float 2^(23 - n) adds itself to that,
/// so most need no shift. With the float in a register, masking and merging are one instruction.
vec4 stepsOf(const Block block, const uint index, const float middle) {
  const uint quad = index / 4;
  uvec4 codes = block.words[kBits == 8 ? quad : quad / 2];
  if (kBits == 5) codes = codes >> quad % 2 * 4 & 0x0F0F0F0F | (block.words[4] >> quad & 0x01010101) << 4;
  if (kBits == 6) codes = codes >> quad % 2 * 4 & 0x0F0F0F0F | (block.words[4 + quad / 4] >> quad % 4 * 2 & 0x03030303) << 4;
  const uint at = index % 2 * 8 + (kBits == 4 ? quad % 2 * 4 : 0);
  const uint base = 150 - at << 23;
  precise vec4 steps = uintBitsToFloat(codes >> index % 4 / 2 * 16 & (1U << kBits) - 1 << at | base + opaqueZero()) - (uintBitsToFloat(base) + middle);
  return steps;
}

vec4 loadFour(const uint64_t first, const int64_t index, const uint dtype) {
  const Words words = loadWords(addressOf(first, index, dtype), 4 * itemSize(dtype));
  if (dtype == kInt8) return vec4(ivec4(words.at[0]) << ivec4(24, 16, 8, 0) >> 24);
  return vec4(widened(words, 0, dtype), widened(words, 1, dtype), widened(words, 2, dtype), widened(words, 3, dtype));
}

/// The scales, or the shifts, that an input has.
vec4 loadTerm(const Panels matrix, const uint feature, const uint index, const uint term) {
  const int64_t panel = feature / 32;
  const uint within = term * 32 + feature % 32;
  const vec4 values = loadFour(matrix.scales, (panel * matrix.groups + (index >> kGroupLog2)) * (kTerms * 32) + within, kScaleDType);
  if (kScaleDType != kInt8) return values;
  return values * loadFour(matrix.factors, (panel * (matrix.blocks / 8) + index / 256) * (kTerms * 32) + within, kFloat16);
}
