// tenon/kernels/elementwise/activation.hpp, for each `Real` of functions.glsl.

Real flushed(const Real x) { return abs(x) < withBits(x, 1UL << mantissaBits(REAL)) ? copySign(Real(0), x) : x; }
Real gated(const Real x, const Real gate) { return gate == 0 ? copySign(gate, x) : flushed(x * gate); }

Real reluOf(const Real x) { return x < 0 ? Real(0) : x; }
Real sigmoidOf(const Real x) { return flushed(1 / (1 + expOf(-x))); }
Real siluOf(const Real x) { return gated(x, sigmoidOf(x)); }
Real hardSwishOf(const Real x) { return gated(x, x >= 3 ? Real(1) : reluOf(x + 3) * Real(1.0LF / 6)); }
Real geluOf(const Real x) { return gated(x, erfcOf(x * Real(-0.7071067811865475244LF)) * Real(0.5)); }
Real softplusOf(const Real x) { return flushed(reluOf(x) + log1pOf(expOf(-abs(x)))); }

Real geluTanhOf(const Real x) {
  const Real kLinear = Real(1.5957691216057307118LF);
  return gated(x, sigmoidOf(x * (kLinear + kLinear * Real(0.044715LF) * x * x)));
}
