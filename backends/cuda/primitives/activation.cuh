#pragma once

#include <cfloat>

#include <tenon/kernels/elementwise.hpp>
#include <tenon/ops/activation.hpp>

namespace tenon::cuda {

/// By the scalar definitions, for a kernel that has few results to a thread.
__device__ inline __noinline__ float activated(float x, Activation activation) {
  switch (activation) {
    case Activation::None: break;
    case Activation::Relu: return kernels::Relu::apply(x);
    case Activation::Gelu: return kernels::Gelu::apply(x);
    case Activation::GeluTanh: return kernels::GeluTanh::apply(x);
    case Activation::Silu: return kernels::Silu::apply(x);
    case Activation::Sigmoid: return kernels::Sigmoid::apply(x);
    case Activation::Tanh: return kernels::Tanh::apply(x);
    case Activation::HardSwish: return kernels::HardSwish::apply(x);
    case Activation::Relu6: return kernels::Clip::apply(x, 0.0F, 6.0F);
  }
  return x;
}

/// Within 2 units in the last place. A subnormal result is 0.
__device__ inline float fastExp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

__device__ inline float fastReciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// For results of type `T`. Those of 16 bits take cheaper formulas, whose error is below half their last place.
template <class T, int Count>
__device__ void activate(float (&values)[Count], Activation activation) {
  constexpr float kLog2E = 1.44269504F;
  const auto each = [&](const auto& f) {
#pragma unroll
    for (float& x : values) x = f(x);
  };
  const auto sigmoid = [](float x) { return fastReciprocal(1 + fastExp2(-kLog2E * x)); };
  const auto gated = [&](float x, float logit) { return fmaxf(x, -FLT_MAX) * sigmoid(logit); };
  if (activation == Activation::None) return;
  if (activation == Activation::Relu) return each([](float x) { return kernels::Relu::apply(x); });
  if (activation == Activation::Relu6) return each([](float x) { return kernels::Clip::apply(x, 0.0F, 6.0F); });
  if constexpr (sizeof(T) == 2) {
    if (activation == Activation::HardSwish)
      return each([](float x) { return x <= -3 ? -0.0F : x * __saturatef((x + 3) * (1.0F / 6)); });
    if (activation == Activation::Silu) return each([&](float x) { return gated(x, x); });
    if (activation == Activation::GeluTanh) {
      return each([&](float x) {
        return gated(x,
                     x * (static_cast<float>(kernels::kGeluCubic) * x * x + static_cast<float>(kernels::kGeluLinear)));
      });
    }
    if (activation == Activation::Sigmoid) return each(sigmoid);
    if (activation == Activation::Tanh) return each([](float x) { return kernels::Tanh::apply(x); });
    each([](float x) {  // GELU. The polynomial is a minimax fit to the base-2 logarithm of the normal distribution's
                        // tail.
      const float size = fminf(fabsf(x), 13.5F);
      float logarithm = -5.2464725e-07F;
#pragma unroll
      for (const float c : {2.68369126e-05F, -0.000571128546F, 0.00670256455F, -0.0494463693F, -0.463653276F,
                            -1.14909887F, -1.00013447F})
        logarithm = logarithm * size + c;
      return (x < 0 ? -0.0F : x) - size * fastExp2(logarithm);
    });
  } else {
    each([&](float x) { return activated(x, activation); });
  }
}

}  // namespace tenon::cuda
