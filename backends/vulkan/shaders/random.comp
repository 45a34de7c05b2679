// tenon/kernels/random.hpp. A thread makes the two values of one block.
// Variants: FLOAT64 INT64

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"

layout(constant_id = 3) const uint kDistribution = 0;
layout(constant_id = 4) const uint kDType = 0;

const uint kIntegers = 0;
const uint kUnitUniform = 1;  ///< From 0 to 1, which takes no float64.
const uint kUniform = 2;
const uint kNormal = 3;

layout(scalar, binding = 0) uniform RandomArguments {
  uint64_t results;
  uint64_t seed;
  uint64_t position;
  uint64_t first;  ///< The bits of the distribution's two parameters.
  uint64_t second;
  int64_t count;
} args;

u64vec2 philox(const uint64_t position) {
  uvec4 state = uvec4(unpack32(position), 0, 0);
  uvec2 key = unpack32(args.seed);
  [[unroll]] for (uint i = 0; i < 10; ++i, key += uvec2(0x9E3779B9U, 0xBB67AE85U)) {
    uvec2 high, low;
    umulExtended(uvec2(0xD2511F53U, 0xCD9E8D57U), state.xz, high, low);
    state = uvec4(high.y ^ state.y ^ key.x, low.y, high.x ^ state.w ^ key.y, low.x);
  }
  return u64vec2(pack64(state.xy), pack64(state.zw));
}

uint64_t upperProduct(const uint64_t a, const uint64_t b) {
  const u64vec2 x = unpack32(a);
  const u64vec2 y = unpack32(b);
  const uint64_t middle = x.y * y.x + (x.x * y.x >> 32);
  return x.y * y.y + (middle >> 32) + (x.x * y.y + uint(middle) >> 32);
}

uint64_t unitInterval(const uint64_t bits, const int digits, const uint dtype) {
  return roundToFloat(Magnitude(bits >> 64 - digits, -digits), dtype);
}

#ifdef FLOAT64
/// The rounded sum and its error.
dvec2 exactSum(const double a, const double b) {
  precise double sum = a + b;
  precise double error = (a - (sum - (sum - a))) + (b - (sum - a));
  return dvec2(sum, error);
}

/// Two parts of 26 digits, whose products are exact.
dvec2 partsOf(const double x) {
  const double head = withBits(x, bitsOf(x) + (1UL << 26) & ~0UL << 27);
  return dvec2(head, x - head);
}

/// Rounded once, as `fma` need not be. The small terms are added with rounding to odd (Boldo and Melquiond, 2008).
double fusedMultiplyAdd(const double a, const double b, const double c) {
  const dvec2 x = partsOf(a);
  const dvec2 y = partsOf(b);
  precise double product = a * b;
  precise double error = x.x * y.x - product + x.x * y.y + x.y * y.x + x.y * y.y;
  const dvec2 sum = exactSum(c, product);
  const dvec2 rest = exactSum(sum.y, error);
  const uint64_t odd = rest.y == 0 ? bitsOf(rest.x) : bitsOf(rest.x) - uint64_t((rest.x < 0) != (rest.y < 0)) | 1;
  precise double result = sum.x + withBits(a, odd);
  return result;
}
#endif

uint64_t valueOf(const u64vec2 block, const uint which) {
  const int digits = mantissaBits(kDType) + 1;
  if (kDistribution == kUnitUniform) return unitInterval(block[which], digits, kDType);
#ifdef FLOAT64
  const dvec2 parameters = uint64BitsToDouble(u64vec2(args.first, args.second));
  if (kDistribution == kUniform) {
    const double share = uint64BitsToDouble(unitInterval(block[which], digits, kFloat64));
    const uint64_t value = convert(bitsOf(fusedMultiplyAdd(share, parameters.y - parameters.x, parameters.x)), kFloat64, kDType);
    return uint64BitsToDouble(convert(value, kDType, kFloat64)) < parameters.y ? value : convert(args.first, kFloat64, kDType);
  }
  if (kDistribution == kNormal) {
    const dvec2 shares = uint64BitsToDouble(u64vec2(unitInterval(block.x, 53, kFloat64), unitInterval(block.y, 53, kFloat64)));
    const double angle = 6.283185307179586477LF * (shares.y - 0.5LF);
    const double side = kDType == kFloat64 ? (which == 0 ? cosOf(angle) : sinOf(angle)) : double(which == 0 ? cosOf(float(angle)) : sinOf(float(angle)));
    return convert(bitsOf(parameters.x + parameters.y * sqrt(-2 * logOf(1 - shares.x)) * side), kFloat64, kDType);
  }
#endif
  return convert(args.first + upperProduct(block[which], args.second), kUInt64, kDType);
}

void main() {
  const int64_t pair = int64_t(group()) * kThreads + thread();
  const u64vec2 block = philox(args.position + uint64_t(pair));
  for (uint which = 0; which < 2 && 2 * pair + which < args.count; ++which) storeBits(args.results, 2 * pair + which, kDType, valueOf(block, which));
}
