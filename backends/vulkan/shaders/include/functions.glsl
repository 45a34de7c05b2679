// Vulkan's own functions may be wrong in the third decimal, and it has none for float64. These are within a few units
// in the last place, with or without fused multiply-adds. Needs cast.glsl.

const uint kTwoOverPi[] = uint[](
    0xA2F9836EU, 0x4E441529U, 0xFC2757D1U, 0xF534DDC0U, 0xDB629599U, 0x3C439041U, 0xFE5163ABU, 0xDEBBC561U,
    0xB7246E3AU, 0x424DD2E0U, 0x06492EEAU, 0x09D1921CU, 0xFE1DEB1CU, 0xB129A73EU, 0xE88235F5U, 0x2EBB4484U,
    0xE99C7026U, 0xB45F7E41U, 0x3991D639U, 0x835339F4U, 0x9C845F8BU, 0xBDF9283BU, 0x1FF897FFU, 0xDE05980FU,
    0xEF2F118BU, 0x5A0A6D1FU, 0x6D367ECFU, 0x27CB09B7U, 0x4F463F66U, 0x9E5FEA2DU, 0x7527BAC7U, 0xEBE5F17BU,
    0x3D0739F7U, 0x8A5292EAU, 0x6BFB5FB1U, 0x1F8D5D08U, 0x56033046U, 0xFC7B6BABU);

/// The 32 bits of 2 / pi from bit `first` after the point, which counts from 0 and may be negative.
uint bitsOfTwoOverPi(const int first) {
  const int word = first >> 5;
  const uvec2 pair = uvec2(word >= -1 ? kTwoOverPi[max(word + 1, 0)] : 0, word >= 0 ? kTwoOverPi[max(word, 0)] : 0);
  return unpack32(pack64(pair) << (first & 31)).y;
}

uint64_t bitsOf(const float x) { return floatBitsToUint(x); }
void assignBits(out float x, const uint64_t bits) { x = uintBitsToFloat(uint(bits)); }

/// Correctly rounded where all three are normal. The device's estimate is put right by the exact remainder.
float divide(const float a, const float b) {
  const uvec2 bits = floatBitsToUint(vec2(a, b));
  const ivec2 fields = ivec2(bits >> 23 & 0xFF);
  ivec2 whole = ivec2(bits & 0x7FFFFF | 0x800000);
  const int borrow = int(whole.x < whole.y);
  whole.x <<= borrow;
  const float reciprocal = 1 / float(whole.y);
  int quotient = int(float(whole.x) * reciprocal * 8388608);
  quotient += int(roundEven(float((whole.x << 23) - quotient * whole.y) * reciprocal));
  const int twiceRest = 2 * ((whole.x << 23) - quotient * whole.y);
  quotient += int(twiceRest > whole.y) - int(twiceRest < -whole.y);
  const int field = fields.x - fields.y - borrow + 127;
  const bool areNormal = min(min(fields.x, fields.y), field) > 0 && max(max(fields.x, fields.y), field) < 255;
  return areNormal ? uintBitsToFloat((bits.x ^ bits.y) & 0x80000000U | uint((field - 1 << 23) + quotient)) : a / b;
}

/// Correctly rounded, in the same way.
float squareRoot(const float x) {
  const int bits = floatBitsToInt(x);
  const int field = bits >> 23;
  const int whole = (bits & 0x7FFFFF | 0x800000) << 1 - (field & 1);
  int root = int(sqrt(float(whole) * 8388608));
  root += int(roundEven(float((whole << 23) - root * root) / float(2 * root)));
  const int rest = (whole << 23) - root * root;
  root += int(rest > root) - int(rest <= -root);
  return field > 0 && field < 255 ? intBitsToFloat(((field + 127 >> 1) - 1 << 23) + root) : x < 0 ? uintBitsToFloat(0x7FC00000U) : sqrt(x);
}

/// `(1 + 2x) exp(x^2) erfc(x)`, for x up to 10.1, as a Chebyshev fit.
float scaledErfc(const float x) {
  const float kTerms[] = float[](-0.000423322257, -0.0012623772, 0.00132829174, 0.00866313716, -0.00806145042,
                                 -0.0542140764, 0.16405506, -0.166030427, -0.0927639562, 1.27697838);
  const float u = (x - 2) / (x + 2);
  float sum = kTerms[0];
  [[unroll]] for (int i = 1; i < kTerms.length(); ++i) sum = fma(sum, u, kTerms[i]);
  return sum;
}

#define Real float
#define REAL kFloat32
#define EITHER(narrow, wide) Real(narrow)
#include "real_functions.glsl"
#include "activations.glsl"
#undef Real
#undef REAL
#undef EITHER

#ifdef FLOAT64
uint64_t bitsOf(const double x) { return doubleBitsToUint64(x); }
void assignBits(out double x, const uint64_t bits) { x = uint64BitsToDouble(bits); }
double divide(const double a, const double b) { return a / b; }
double squareRoot(const double x) { return sqrt(x); }

/// For x up to 27.3.
double scaledErfc(const double x) {
  const double kTerms[] = double[](
      -8.8278241394762647e-9LF, -9.2297829649065682e-9LF, 1.0181557639231589e-7LF, 5.8295860251036511e-8LF,
      -8.1908031484500404e-7LF, 3.104608870181641e-7LF, 5.7072832284892705e-6LF, -1.1232342560632099e-5LF,
      -2.4398917153665706e-5LF, 0.00015062573837285406LF, -0.00019925657847632149LF, -0.00075777431355172612LF,
      0.0050319699254546912LF, -0.01619773389628393LF, 0.037167515546005867LF, -0.066330365827137397LF,
      0.093732834997724774LF, -0.10103906603559304LF, 0.068097054254710746LF, 0.015379652102606435LF,
      -0.13962111684056264LF, 1.2329951186255526LF);
  const double u = (x - 4) / (x + 4);
  double sum = kTerms[0];
  [[unroll]] for (int i = 1; i < kTerms.length(); ++i) sum = fma(sum, u, kTerms[i]);
  return sum;
}

#define Real double
#define REAL kFloat64
#define EITHER(narrow, wide) Real(wide)
#include "real_functions.glsl"
#include "activations.glsl"
#undef Real
#undef REAL
#undef EITHER
#endif
