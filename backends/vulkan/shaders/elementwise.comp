// Casts, element-wise ops and fused runs of them. At run time `program` is filled with calls of the other functions
// here, with constants for arguments: see fusion/linker.hpp.
// Variants: FLOAT32 FLOAT64

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"

layout(constant_id = 3) const uint kWidth = 1;  ///< The neighbours along the innermost axis that a thread takes.
layout(constant_id = 4) const uint kRank = 1;   ///< The most axes.
layout(constant_id = 5) const uint kValues = 1;

const uint kMaxProgramRank = 6;
const uint kMaxProgramOperands = 64;

// How a thread's elements lie in a tensor.
const uint kPacked = 0;
const uint kRepeated = 1;
const uint kStrided = 2;

struct ProgramOperand {
  uint64_t data;  ///< A tensor's address, or a constant's bits.
  int64_t strides[kMaxProgramRank];
};

/// The innermost axis comes first, and its extent counts packets.
layout(scalar, binding = 0) uniform ElementwiseArguments {
  uint count;
  uint rank;
  Divisor extents[kMaxProgramRank];
  ProgramOperand operands[kMaxProgramOperands];
} args;

uint place[kRank];
uint64_t values[kValues * kWidth];

int64_t offsetIn(const uint operand, const uint access) {
  int64_t offset = int64_t(place[0] * kWidth) * (access == kStrided ? args.operands[operand].strides[0] : int64_t(access == kPacked));
  [[unroll]] for (uint axis = 1; axis < kRank; ++axis) {
    if (axis < args.rank) offset += int64_t(place[axis]) * args.operands[operand].strides[axis];
  }
  return offset;
}

void load(const uint to, const uint operand, const uint dtype, const uint access) {
  const uint64_t first = addressOf(args.operands[operand].data, offsetIn(operand, access), dtype);
  Words words = kNoWords;
  if (access != kStrided) words = loadWords(first, (access == kPacked ? kWidth : 1) * itemSize(dtype));
  [[unroll]] for (uint i = 0; i < kWidth; ++i) {
    values[to * kWidth + i] = access == kStrided ? loadBits(first, i * args.operands[operand].strides[0], dtype)
                                                 : elementOf(words, access == kPacked ? i : 0, itemSize(dtype));
  }
}

void store(const uint from, const uint operand, const uint dtype, const uint access) {
  const uint64_t first = addressOf(args.operands[operand].data, offsetIn(operand, access), dtype);
  Words words = kNoWords;
  [[unroll]] for (uint i = 0; i < kWidth; ++i) {
    if (access == kPacked) setElement(words, i, itemSize(dtype), values[from * kWidth + i]);
    else storeBits(first, i * args.operands[operand].strides[0], dtype, values[from * kWidth + i]);
  }
  if (access == kPacked) storeWords(first, kWidth * itemSize(dtype), words);
}

void constant(const uint to, const uint operand) {
  [[unroll]] for (uint i = 0; i < kWidth; ++i) values[to * kWidth + i] = args.operands[operand].data;
}

void copyCast(const uint to, const uint from, const uint fromType, const uint toType) {
  [[unroll]] for (uint i = 0; i < kWidth; ++i) values[to * kWidth + i] = convert(values[from * kWidth + i], fromType, toType);
}

uint64_t bitsOf(const bool x) { return uint64_t(x); }
uint64_t bitsOf(const int x) { return uint(x); }
uint64_t bitsOf(const int64_t x) { return uint64_t(x); }
uint64_t bitsOf(const uint64_t x) { return x; }
void assignBits(out int x, const uint64_t bits) { x = int(uint(bits)); }
void assignBits(out int64_t x, const uint64_t bits) { x = int64_t(bits); }
void assignBits(out uint64_t x, const uint64_t bits) { x = bits; }

// Each op rounds as it would by itself, so none is contracted with the next.
#define OP(name, expression)                                                                        \
  void NAMED(name)(const uint to, const uint first, const uint second, const uint third, const uint fourth) { \
    [[unroll]] for (uint i = 0; i < kWidth; ++i) {                                                  \
      T a, b, c, d;                                                                                 \
      assignBits(a, values[first * kWidth + i]);                                                    \
      assignBits(b, values[second * kWidth + i]);                                                   \
      assignBits(c, values[third * kWidth + i]);                                                    \
      assignBits(d, values[fourth * kWidth + i]);                                                   \
      precise uint64_t bits = bitsOf(expression);                                                   \
      values[to * kWidth + i] = bits;                                                               \
    }                                                                                               \
  }

#define T int
#define NAMED(name) name##_int32
#define BITS 32
#include "elementwise_ops.glsl"

#define T int64_t
#define NAMED(name) name##_int64
#define BITS 64
#include "elementwise_ops.glsl"

#define T uint64_t
#define NAMED(name) name##_uint64
#define BITS 64
#include "elementwise_ops.glsl"

#define IS_FLOAT
#define T float
#define NAMED(name) name##_float32
#include "elementwise_ops.glsl"

#ifdef FLOAT64
#define T double
#define NAMED(name) name##_float64
#include "elementwise_ops.glsl"
#endif

void program() {}

void main() {
  uint rest = invocation();
  if (rest >= args.count) return;
  [[unroll]] for (uint axis = 0; axis < kRank; ++axis) {
    place[axis] = rest;
    if (axis + 1 < kRank && axis + 1 < args.rank) place[axis] = peel(rest, args.extents[axis]);
  }
  program();
}
