// The rule of tenon/cast.hpp, on bits. Vulkan lets a device flush subnormals and lack float64, so a cast is integer
// arithmetic unless an instruction is sure to give the same. The dtypes are constants, and the rest folds away.

int mantissaBits(const uint dtype) {
  return dtype == kFloat64 ? 52 : dtype == kFloat32 ? 23 : dtype == kFloat16 ? 10 : dtype == kBFloat16 ? 7 : dtype == kFloat8E4M3FN ? 3 : 2;
}
int exponentBias(const uint dtype) { return (1 << 8 * int(itemSize(dtype)) - 2 - mantissaBits(dtype)) - 1; }
uint64_t signBit(const uint dtype) { return 1UL << 8 * itemSize(dtype) - 1; }
uint64_t allBits(const uint dtype) { return ~0UL >> 64 - 8 * itemSize(dtype); }
uint64_t maxFinite(const uint dtype) { return signBit(dtype) - 1 - (dtype == kFloat8E4M3FN ? 1UL : 1UL << mantissaBits(dtype)); }
/// The 8-bit formats saturate.
uint64_t overflowOf(const uint dtype) { return maxFinite(dtype) + (itemSize(dtype) > 1 ? 1 : 0); }

bool isNanBits(const uint64_t bits, const uint dtype) {
  return (bits & signBit(dtype) - 1) > maxFinite(dtype) + (dtype == kFloat8E4M3FN ? 0 : 1);
}

/// `significand * 2^exponent`
struct Magnitude {
  uint64_t significand;
  int exponent;
};

Magnitude magnitudeOf(const uint64_t bits, const uint dtype) {
  const int mantissa = mantissaBits(dtype);
  const uint64_t magnitude = bits & signBit(dtype) - 1;
  const int field = max(int(magnitude >> mantissa), 1);
  return Magnitude(magnitude - (uint64_t(field - 1) << mantissa), field - exponentBias(dtype) - mantissa);
}

/// To nearest even.
uint64_t roundToFloat(const Magnitude x, const uint dtype) {
  const int scale = max(highestBit(x.significand) + x.exponent, 1 - exponentBias(dtype));
  const int dropped = scale - mantissaBits(dtype) - x.exponent;
  const int shift = clamp(dropped - 1, 0, 63);
  const uint64_t halves = x.significand >> shift;
  const uint64_t roundsUp = halves & 1 & (halves >> 1 | uint64_t(halves << shift != x.significand));
  const uint64_t kept = dropped <= 0 ? x.significand << clamp(-dropped, 0, 63) : (halves >> 1) + roundsUp;
  const uint64_t code = (uint64_t(scale + exponentBias(dtype) - 1) << mantissaBits(dtype)) + kept;
  return x.significand == 0 || dropped > 64 ? 0 : min(code, overflowOf(dtype));
}

int64_t extended(const uint64_t bits, const uint dtype) {
  const uint spare = 64 - 8 * itemSize(dtype);
  return isSigned(dtype) ? int64_t(bits << spare) >> spare : int64_t(bits);
}

uint64_t convertInteger(const int64_t value, const uint from, const uint to) {
  if (to == kBool) return uint64_t(value != 0);
  if (!isFloat(to)) return uint64_t(value) & allBits(to);
  if (to == kFloat32 && itemSize(from) <= 4) return floatBitsToUint(from == kUInt32 ? float(uint(value)) : float(int(value)));
  const bool isNegative = isSigned(from) && value < 0;
  return roundToFloat(Magnitude(uint64_t(isNegative ? -value : value), 0), to) | (isNegative ? signBit(to) : 0);
}

uint64_t convertFloat(const uint64_t bits, const uint from, const uint to) {
  if (to == kBool) return uint64_t((bits & signBit(from) - 1) != 0);
  if (from == kFloat32 && to == kBFloat16) return narrowToBFloat16(uint(bits));
  // NVIDIA's compiler drops a narrowing that a widening follows, unless something comes between them.
  if (from == kFloat32 && to == kFloat16 && kHasExactHalves) return uint16_t(float16BitsToUint16(float16_t(uintBitsToFloat(uint(bits)))) ^ opaqueZero());

  const bool isNegative = bits >= signBit(from);
  const bool isNan = isNanBits(bits, from);
  const bool isFinite = (bits & signBit(from) - 1) <= maxFinite(from);
  const Magnitude x = magnitudeOf(bits, from);
  if (isFloat(to)) return (isNan ? signBit(to) - 1 : isFinite ? roundToFloat(x, to) : overflowOf(to)) | (isNegative ? signBit(to) : 0);

  const uint64_t limit = isSigned(to) ? signBit(to) - (isNegative ? 0 : 1) : isNegative ? 0 : allBits(to);
  const uint64_t whole = x.exponent < 0 ? x.significand >> min(-x.exponent, 63) : x.significand << min(x.exponent, 63);
  const uint64_t size = isFinite && x.exponent + mantissaBits(from) < 64 ? min(whole, limit) : limit;
  return isNan ? 0 : (isNegative ? -size : size) & allBits(to);
}

uint64_t convert(const uint64_t bits, const uint from, const uint to) {
  if (from == to && from != kBool) return bits;
  if (!isFloat(from)) return convertInteger(from == kBool ? int64_t(bits != 0) : extended(bits, from), from, to);
  const bool widens = from == kBFloat16 || (from == kFloat16 && kHasExactHalves);
  const uint wide = from == kBFloat16 ? uint(bits) << 16 : floatBitsToUint(float(uint16BitsToFloat16(uint16_t(bits))));
  return widens && to == kFloat32 ? wide : convertFloat(widens ? wide : bits, widens ? kFloat32 : from, to);
}
