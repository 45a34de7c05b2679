// What every shader starts with. compile.py makes C++ of each one's specialisation constants and arguments.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_shuffle : require

// The runtime sets the first three constants. A workgroup is made of whole subgroups, and both are powers of two.
layout(local_size_x_id = 0) in;
const uint kThreads = gl_WorkGroupSize.x;
layout(constant_id = 1) const uint kSubgroup = 1;
/// Whether the device promises to round float16 to even, and to keep its subnormals.
layout(constant_id = 2) const bool kHasExactHalves = false;

/// A grid that is longer than the device allows takes several dispatches.
layout(push_constant) uniform Dispatch { uint firstGroup; };

uint group() { return firstGroup + gl_WorkGroupID.x; }
uint thread() { return gl_SubgroupID * kSubgroup + gl_SubgroupInvocationID; }
uint invocation() { return group() * kThreads + thread(); }

/// 0, which a compiler cannot know.
uint opaqueZero() { return firstGroup >> 31; }

// The quotient and the remainder for a power of two. Sizes that follow from a shape are arguments, not constants, so
// that a new shape seldom needs a new pipeline.
uint over(const uint x, const uint power) { return x >> bitCount(power - 1); }
uint within(const uint x, const uint power) { return x & power - 1; }

const float kInfinity = uintBitsToFloat(0x7F800000U);

const uint kBool = 0;
const uint kInt8 = 1;
const uint kInt16 = 2;
const uint kInt32 = 3;
const uint kInt64 = 4;
const uint kUInt8 = 5;
const uint kUInt16 = 6;
const uint kUInt32 = 7;
const uint kUInt64 = 8;
const uint kFloat16 = 9;
const uint kBFloat16 = 10;
const uint kFloat32 = 11;
const uint kFloat64 = 12;
const uint kFloat8E4M3FN = 13;
const uint kFloat8E5M2 = 14;

bool isFloat(const uint dtype) { return dtype >= kFloat16; }
bool isSigned(const uint dtype) { return dtype >= kInt8 && dtype <= kInt64; }
/// The constant holds each size's logarithm in two bits.
uint itemSize(const uint dtype) { return 1U << (0x3979390U >> 2 * dtype & 3); }

/// Divides numbers below 2^31 by a multiplication.
struct Divisor {
  uint value;
  uint multiplier;
  uint shift;
};

/// Leaves the quotient in `number`, and gives the remainder.
uint peel(inout uint number, const Divisor divisor) {
  uint high, low;
  umulExtended(number, divisor.multiplier, high, low);
  const uint quotient = (high + number) >> divisor.shift;
  const uint rest = number - quotient * divisor.value;
  number = quotient;
  return rest;
}

layout(buffer_reference, scalar, buffer_reference_align = 1) buffer Bytes1 { uint8_t bits; };
layout(buffer_reference, scalar, buffer_reference_align = 2) buffer Bytes2 { uint16_t bits; };
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Bytes4 { uint bits; };
layout(buffer_reference, scalar, buffer_reference_align = 8) buffer Bytes8 { uvec2 bits; };
layout(buffer_reference, scalar, buffer_reference_align = 16) buffer Bytes16 { uvec4 bits; };

uint64_t addressOf(const uint64_t first, const int64_t index, const uint dtype) {
  return first + uint64_t(index * itemSize(dtype));
}

/// Up to 32 bytes, as they lie in memory.
struct Words {
  uint at[8];
};

const Words kNoWords = Words(uint[](0, 0, 0, 0, 0, 0, 0, 0));

/// `bytes` is a power of two. The address is aligned to that or to 16.
Words loadWords(const uint64_t address, const uint bytes) {
  uvec4 low = uvec4(0);
  uvec4 high = uvec4(0);
  if (bytes == 1) low.x = uint(Bytes1(address).bits);
  if (bytes == 2) low.x = uint(Bytes2(address).bits);
  if (bytes == 4) low.x = Bytes4(address).bits;
  if (bytes == 8) low.xy = Bytes8(address).bits;
  if (bytes >= 16) low = Bytes16(address).bits;
  if (bytes == 32) high = Bytes16(address + 16).bits;
  return Words(uint[](low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w));
}

void storeWords(const uint64_t address, const uint bytes, const Words words) {
  if (bytes == 1) Bytes1(address).bits = uint8_t(words.at[0]);
  if (bytes == 2) Bytes2(address).bits = uint16_t(words.at[0]);
  if (bytes == 4) Bytes4(address).bits = words.at[0];
  if (bytes == 8) Bytes8(address).bits = uvec2(words.at[0], words.at[1]);
  if (bytes >= 16) Bytes16(address).bits = uvec4(words.at[0], words.at[1], words.at[2], words.at[3]);
  if (bytes == 32) Bytes16(address + 16).bits = uvec4(words.at[4], words.at[5], words.at[6], words.at[7]);
}

// An element's bits are held in 64, with zeros above them.

uint64_t elementOf(const Words words, const uint i, const uint size) {
  if (size == 8) return pack64(uvec2(words.at[2 * i % 8], words.at[(2 * i + 1) % 8]));
  return words.at[i * size / 4] >> i * size % 4 * 8 & ~0U >> 32 - 8 * size;
}

/// Fills in an element whose bits are still 0.
void setElement(inout Words words, const uint i, const uint size, const uint64_t bits) {
  words.at[i * size / 4 % 8] |= uint(bits) << i * size % 4 * 8;
  if (size == 8) words.at[(2 * i + 1) % 8] = unpack32(bits).y;
}

uint64_t loadBits(const uint64_t first, const int64_t index, const uint dtype) {
  return elementOf(loadWords(addressOf(first, index, dtype), itemSize(dtype)), 0, itemSize(dtype));
}

void storeBits(const uint64_t first, const int64_t index, const uint dtype, const uint64_t bits) {
  storeWords(addressOf(first, index, dtype), itemSize(dtype), Words(uint[](uint(bits), unpack32(bits).y, 0, 0, 0, 0, 0, 0)));
}

int64_t loadIndex(const uint64_t first, const int64_t index) { return int64_t(loadBits(first, index, kInt64)); }

int highestBit(const uint64_t bits) {
  const uvec2 halves = unpack32(bits);
  return halves.y != 0 ? 32 + findMSB(halves.y) : findMSB(halves.x);
}

/// Rounds to nearest even.
uint narrowToBFloat16(const uint bits) {
  return ((bits & 0x7FFFFFFFU) > 0x7F800000U ? bits | 0x7FFF0000U : bits + 0x7FFFU + (bits >> 16 & 1)) >> 16;
}

/// For floats of 16 or 32 bits.
float widened(const Words words, const uint i, const uint dtype) {
  if (dtype == kFloat32) return uintBitsToFloat(words.at[i]);
  const uint pair = words.at[i / 2];
  if (dtype == kBFloat16) return uintBitsToFloat(i % 2 == 0 ? pair << 16 : pair & 0xFFFF0000U);
  return float(unpackFloat2x16(pair)[i % 2]);
}
