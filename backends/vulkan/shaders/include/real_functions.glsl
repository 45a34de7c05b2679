// The part of functions.glsl that serves both widths. `Real` is the type, REAL its dtype, and EITHER picks a constant.
// The polynomials are Taylor's. A `precise` result keeps the compiler from reordering what leads to it.

Real withBits(const Real like, const uint64_t bits) {
  Real x;
  assignBits(x, bits);
  return x;
}

Real nanLike(const Real x) { return withBits(x, signBit(REAL) - 1); }
Real infinityLike(const Real x) { return withBits(x, overflowOf(REAL)); }
Real copySign(const Real size, const Real x) { return withBits(x, bitsOf(size) & signBit(REAL) - 1 | bitsOf(x) & signBit(REAL)); }
bool isZero(const Real x) { return (bitsOf(x) & signBit(REAL) - 1) == 0; }
bool isFinite(const Real x) { return abs(x) < infinityLike(x); }

/// The upper half of the digits, so that a product of two is exact.
Real headOf(const Real x) { return withBits(x, bitsOf(x) & ~0UL << (mantissaBits(REAL) + 2) / 2); }

/// `x * 2^power`, in two steps, since the power alone may be out of range.
Real scaled(const Real x, const int power) {
  const ivec2 fields = ivec2(power >> 1, power - (power >> 1)) + exponentBias(REAL);
  precise Real result = x * withBits(x, uint64_t(uint(fields.x)) << mantissaBits(REAL)) * withBits(x, uint64_t(uint(fields.y)) << mantissaBits(REAL));
  return result;
}

#define LN2_HEAD EITHER(0.693145751953125, 0.69314718055920820916LF)
#define LN2_TAIL EITHER(1.42860682030941723e-6, 7.3710025651677989e-13LF)

/// `exp(head + tail)` is `2^power * (1 + the result)`.
Real reducedExp(Real head, const Real tail, out int power) {
  head = clamp(head, EITHER(-110, -760), EITHER(100, 720));
  const Real k = roundEven((head + tail) * Real(1.4426950408889634LF));
  precise Real r = fma(-k, LN2_HEAD, head) + fma(-k, LN2_TAIL, tail);
  const Real kTerms[] = Real[](Real(1.0LF / 2), Real(1.0LF / 6), Real(1.0LF / 24), Real(1.0LF / 120), Real(1.0LF / 720),
                               Real(1.0LF / 5040), Real(1.0LF / 40320), Real(1.0LF / 362880), Real(1.0LF / 3628800),
                               Real(1.0LF / 39916800), Real(1.0LF / 479001600), Real(1.0LF / 6227020800.0LF));
  const int last = int(EITHER(5, 11));
  Real sum = kTerms[last];
  [[unroll]] for (int i = last - 1; i >= 0; --i) sum = fma(sum, r, kTerms[i]);
  power = int(k);
  return fma(r * r, sum, r);
}

Real expOf(const Real head, const Real tail) {
  int power;
  const Real excess = reducedExp(head, tail, power);
  return isnan(head) ? head : scaled(1 + excess, power);
}

Real expOf(const Real x) { return expOf(x, Real(0)); }

Real expm1Of(const Real x) {
  int power;
  const Real excess = reducedExp(x, Real(0), power);
  precise Real result = power > 60 ? scaled(1 + excess, power) : scaled(excess, power) + (scaled(Real(1), power) - 1);
  return isnan(x) || isZero(x) ? x : result;
}

/// The logarithm of a finite magnitude that is not 0, as the result plus `tail`. That of `m` is `2 atanh((m - 1) / (m + 1))`.
Real splitLog(const Real x, out Real tail) {
  const Magnitude parts = magnitudeOf(bitsOf(x), REAL);
  const int top = highestBit(parts.significand);
  const Real m = withBits(x, (parts.significand << mantissaBits(REAL) - top) + (uint64_t(exponentBias(REAL) - 1) << mantissaBits(REAL)));
  const bool isHigh = m > Real(1.4142135);
  const Real k = Real(parts.exponent + top + int(isHigh));
  precise Real f = (isHigh ? m * Real(0.5) : m) - 1;
  const Real s = f / (2 + f);
  const Real z = s * s;
  Real sum = 0;
  [[unroll]] for (int i = int(EITHER(11, 23)); i >= 3; i -= 2) sum = fma(sum, z, Real(2) / Real(i));
  const Real sHead = headOf(s);
  precise Real sTail = (f - 2 * sHead - sHead * headOf(f) - sHead * (f - headOf(f))) / (2 + f);
  precise Real rest = 2 * sTail + s * z * sum + k * LN2_TAIL;
  const Real head = headOf(k * LN2_HEAD + 2 * sHead + rest);
  precise Real remaining = k * LN2_HEAD - head + 2 * sHead + rest;
  tail = remaining;
  return head;
}

Real logOf(const Real x) {
  Real tail;
  precise Real result = splitLog(x, tail) + tail;
  return isZero(x) ? -infinityLike(x) : bitsOf(x) > signBit(REAL) ? nanLike(x) : isFinite(x) ? result : x;
}

Real log1pOf(const Real x) {
  precise Real sum = 1 + x;
  precise Real kept = sum - 1;
  const Real logarithm = logOf(sum);
  return kept == 0 ? x : kept == x ? logarithm : logarithm * (x / kept);
}

Real powOf(const Real x, const Real y) {
  const bool isWhole = trunc(y) == y;
  if (isWhole && abs(y) <= 4) {
    Real product = 1;
    const Real factor = y < 0 ? divide(Real(1), x) : x;
    [[unroll]] for (int i = 0; i < 4; ++i) product = i < abs(y) ? product * factor : product;
    return product;
  }
  if (x == 1 || (x == -1 && isinf(y))) return Real(1);
  if (isnan(x) || isnan(y) || (x < 0 && isFinite(x) && !isWhole)) return nanLike(x);
  Real tail;
  const Real head = splitLog(x, tail);
  precise Real high = headOf(y) * head;
  precise Real low = (y - headOf(y)) * head + y * tail;
  const bool isOrdinary = isFinite(x) && !isZero(x) && isFinite(y) && abs(high) < 1000;
  const Real size = isOrdinary ? expOf(high, low) : (abs(x) > 1) == (y > 0) ? infinityLike(x) : Real(0);
  return isWhole && trunc(y * Real(0.5)) != y * Real(0.5) ? copySign(size, x) : size;
}

/// `sin(|x| + quarters * pi / 2)`. The argument is reduced in fixed point, as Payne and Hanek do.
Real shiftedSin(const Real x, uint quarters) {
  Real r = abs(x);
  if (!isFinite(x)) return nanLike(x);
  if (r > Real(0.785)) {
    const int kLimbs = int(EITHER(3, 6));
    const Magnitude parts = magnitudeOf(bitsOf(x), REAL);
    const uvec2 factor = unpack32(parts.significand);
    uint turns[kLimbs];  // The fraction of a turn, from the lowest limb.
    uint64_t carry = 0;
    [[unroll]] for (int i = 0; i < kLimbs; ++i) {
      const uint64_t limb = bitsOfTwoOverPi(parts.exponent - 2 + 32 * (kLimbs - 1 - i));
      const uint64_t low = limb * factor.x + uint(carry);
      turns[i] = uint(low);
      carry = (carry >> 32) + (low >> 32) + limb * factor.y;
    }
    quarters += turns[kLimbs - 1] + (1U << 29) >> 30;
    const uint flip = uint(int(turns[kLimbs - 1] << 2) >> 31);
    Real size = 0;
    [[unroll]] for (int i = 0; i < kLimbs; ++i)
      size = (size + Real((turns[i] ^ flip) & (i == kLimbs - 1 ? 0x1FFFFFFFU : ~0U))) * Real(1.0LF / 4294967296.0LF);
    r = (flip != 0 ? -size : size) * Real(6.283185307179586477LF);
  }
  const bool isCosine = quarters % 2 != 0;
  Real sum = 0;
  [[unroll]] for (int n = int(EITHER(10, 16)); n >= 2; n -= 2)
    sum = (1 + sum) * (r * r * (isCosine ? Real(-1) / Real(n * (n - 1)) : Real(-1) / Real(n * (n + 1))));
  const Real value = isCosine ? 1 + sum : fma(r, sum, r);
  return quarters % 4 >= 2 ? -value : value;
}

Real cosOf(const Real x) { return shiftedSin(x, 1); }
Real sinOf(const Real x) { return withBits(x, bitsOf(shiftedSin(x, 0)) ^ bitsOf(x) & signBit(REAL)); }

Real tanhOf(const Real x) {
  const Real grown = expm1Of(2 * abs(x));
  return copySign(abs(x) > 20 ? Real(1) : grown / (grown + 2), x);
}

Real erfcOf(const Real x) {
  const Real size = min(abs(x), EITHER(10.1, 27.3LF));
  const Real head = headOf(size);
  const Real tail = expOf(-head * head, (head - size) * (head + size)) * (scaledErfc(size) / (1 + 2 * size));
  return isnan(x) ? x : x < 0 ? 2 - tail : size < abs(x) ? Real(0) : tail;
}

Real erfOf(const Real x) {
  if (!(abs(x) < Real(0.75))) return copySign(1 - erfcOf(abs(x)), x);
  Real sum = 1;
  [[unroll]] for (int n = int(EITHER(7, 14)); n >= 1; --n) sum = fma(sum, x * x * (Real(1 - 2 * n) / Real(n * (2 * n + 1))), Real(1));
  return x * (sum * Real(1.1283791670955125739LF));
}

/// C's `fmod`, which is exact.
Real truncatedRemainder(const Real a, const Real b) {
  if (!isFinite(a) || isnan(b) || isZero(b)) return nanLike(a);
  if (bitsOf(copySign(a, Real(1))) < bitsOf(copySign(b, Real(1)))) return a;
  const Magnitude divisor = magnitudeOf(bitsOf(b), REAL);
  Magnitude rest = magnitudeOf(bitsOf(a), REAL);
  do {
    const int shift = min(rest.exponent - divisor.exponent, 63 - mantissaBits(REAL));
    rest = Magnitude((rest.significand << shift) % divisor.significand, rest.exponent - shift);
  } while (rest.exponent > divisor.exponent);
  return copySign(withBits(a, roundToFloat(rest, REAL)), a);
}

Real remainderOf(const Real a, const Real b) {
  const Real rest = truncatedRemainder(a, b);
  return rest == 0 ? copySign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

Real floorDivideOf(const Real a, const Real b) {
  if (b == 0) return a / b;
  const Real rest = truncatedRemainder(a, b);
  const Real quotient = roundEven(divide(a - rest, b)) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? copySign(quotient, a / b) : quotient;
}

Real minimumOf(const Real a, const Real b) { return a < b || isnan(a) ? a : b; }
Real maximumOf(const Real a, const Real b) { return a > b || isnan(a) ? a : b; }
Real clipOf(const Real x, const Real low, const Real high) { return minimumOf(maximumOf(x, low), high); }

#undef LN2_HEAD
#undef LN2_TAIL
