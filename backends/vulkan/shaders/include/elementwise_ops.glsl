// The ops of tenon/kernels/elementwise/, for one compute type `T`. OP defines one, of operands `a` to `d`.

OP(add, a + b)
OP(subtract, a - b)
OP(multiply, a * b)
OP(negative, -a)
OP(axpby, c * a + (d == 0 ? T(0) : d * b))
OP(equal, a == b)
OP(notEqual, a != b)
OP(less, a < b)
OP(lessEqual, a <= b)
OP(greater, a > b)
OP(greaterEqual, a >= b)
OP(where, a != 0 ? b : c)
OP(relu, a < 0 ? T(0) : a)

#ifdef IS_FLOAT
OP(divide, divide(a, b))
OP(remainder, remainderOf(a, b))
OP(floorDivide, floorDivideOf(a, b))
OP(pow, powOf(a, b))
OP(minimum, minimumOf(a, b))
OP(maximum, maximumOf(a, b))
OP(clip, clipOf(a, b, c))
OP(abs, copySign(a, T(1)))
OP(sign, isnan(a) ? a : T(int(a > 0) - int(a < 0)))
OP(floor, copySign(floor(a), a))
OP(ceil, copySign(ceil(a), a))
OP(round, copySign(roundEven(a), a))
OP(isnan, isnan(a))
OP(isinf, isinf(a))
OP(reciprocal, divide(T(1), a))
OP(rsqrt, divide(T(1), squareRoot(a)))
OP(sqrt, squareRoot(a))
OP(exp, expOf(a))
OP(expm1, expm1Of(a))
OP(log, logOf(a))
OP(log1p, log1pOf(a))
OP(sin, sinOf(a))
OP(cos, cosOf(a))
OP(tanh, tanhOf(a))
OP(erf, erfOf(a))
OP(leakyRelu, a < 0 ? a * b : a)
OP(prelu, a < 0 ? a * b : a)
OP(elu, a < 0 ? b * expm1Of(a) : a)
OP(sigmoid, sigmoidOf(a))
OP(hardSigmoid, clipOf(a * b + c, T(0), T(1)))
OP(hardSwish, hardSwishOf(a))
OP(silu, siluOf(a))
OP(gelu, geluOf(a))
OP(geluTanh, geluTanhOf(a))
OP(softplus, softplusOf(a))
OP(mish, gated(a, tanhOf(softplusOf(a))))
#else
bool isMinusOne(const T x) { return x < 0 && x == T(-1); }

T floorDivideOf(const T a, const T b) {
  const T quotient = a / (b == 0 || isMinusOne(b) ? T(1) : b);
  return b == 0 ? T(0) : isMinusOne(b) ? -a : quotient - T(quotient * b != a && (a < 0) != (b < 0));
}

T powOf(T base, const T exponent) {
  if (exponent < 0) return base == 1 || isMinusOne(base) ? ((exponent & 1) == 0 ? T(1) : base) : T(0);
  T product = T(1);
  for (T bits = exponent; bits != 0; bits >>= 1, base *= base) product *= (bits & 1) == 0 ? T(1) : base;
  return product;
}

OP(remainder, b == 0 ? T(0) : a - floorDivideOf(a, b) * b)
OP(floorDivide, floorDivideOf(a, b))
OP(pow, powOf(a, b))
OP(minimum, min(a, b))
OP(maximum, max(a, b))
OP(clip, min(max(a, b), c))
OP(abs, a < 0 ? -a : a)
OP(sign, T(a > 0) - T(a < 0))
OP(floor, a)
OP(ceil, a)
OP(round, a)
OP(isnan, false)
OP(isinf, false)
OP(logicalAnd, a != 0 && b != 0)
OP(logicalOr, a != 0 || b != 0)
OP(logicalXor, (a != 0) != (b != 0))
OP(logicalNot, a == 0)
OP(bitwiseAnd, a & b)
OP(bitwiseOr, a | b)
OP(bitwiseXor, a ^ b)
OP(bitwiseInvert, ~a)
OP(bitwiseLeftShift, bitsOf(b) < BITS ? a << uint(b) % BITS : T(0))
OP(bitwiseRightShift, bitsOf(b) < BITS ? a >> uint(b) % BITS : -T(a < 0))
#endif

#undef T
#undef NAMED
#undef BITS
