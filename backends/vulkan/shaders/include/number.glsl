// The type in which a shader with several variants keeps its sums.

#if defined(FLOAT64)
#define Number double
const uint kNumber = kFloat64;
Number numberOf(const uint64_t bits) { return uint64BitsToDouble(bits); }
uint64_t bitsOfNumber(const Number x) { return doubleBitsToUint64(x); }
#elif defined(INT64)
#define Number int64_t
const uint kNumber = kInt64;
Number numberOf(const uint64_t bits) { return int64_t(bits); }
uint64_t bitsOfNumber(const Number x) { return uint64_t(x); }
#else
#define Number float
const uint kNumber = kFloat32;
Number numberOf(const uint64_t bits) { return uintBitsToFloat(uint(bits)); }
uint64_t bitsOfNumber(const Number x) { return floatBitsToUint(x); }
#endif

Number loadNumber(const uint64_t first, const int64_t index, const uint dtype) {
  return numberOf(convert(loadBits(first, index, dtype), dtype, kNumber));
}

void storeNumber(const uint64_t first, const int64_t index, const uint dtype, const Number x) {
  storeBits(first, index, dtype, convert(bitsOfNumber(x), kNumber, dtype));
}
