// An epilogue's activation. Needs packet.glsl and functions.glsl.

layout(constant_id = 5) const uint kActivation = 0;

// The device's own exponential is several times faster, and a 16-bit result does not show its error.
float exponential(const float x) { return kDType == kFloat32 ? expOf(x) : exp(x); }

float gatedBySigmoid(const float x, const float argument) { return gated(x, 1 / (1 + exponential(-argument))); }

/// In the order of tenon::Activation.
float activated(const float x) {
  switch (kActivation) {
    case 1: return reluOf(x);
    case 2: {
      if (kDType == kFloat32) return geluOf(x);
      const float size = min(abs(x) * 0.70710678, 10.1);
      const float tail = exp(-0.5 * x * x) * scaledErfc(size) / (2 + 4 * size);
      return gated(x, x < 0 ? tail : 1 - tail);
    }
    case 3: return gatedBySigmoid(x, x * (1.59576912 + 0.0713548163 * x * x));
    case 4: return gatedBySigmoid(x, x);
    case 5: return gatedBySigmoid(1, x);
    case 6: return tanhOf(x);
    case 7: return hardSwishOf(x);
    case 8: return clipOf(x, 0.0, 6.0);
  }
  return x;
}
