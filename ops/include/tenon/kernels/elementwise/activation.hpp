#pragma once

#include <cmath>
#include <numbers>
#include <string_view>

#include <tenon/kernels/elementwise/arithmetic.hpp>

namespace tenon::kernels {

template <class T>
inline constexpr T kMinNormal = T(sizeof(T) == sizeof(float) ? 0x1p-126 : 0x1p-1022);

/// `x`, or a zero of its sign if it is subnormal as a `Format`. An activation that decays to 0 would otherwise make
/// subnormals of ordinary inputs, and a CPU multiplies those several times more slowly.
template <class Format, class T>
TENON_HOST_DEVICE T flushed(T x) {
  return std::fabs(x) < kMinNormal<Format> ? std::copysign(T(0), x) : x;
}

/// An activation whose results are `flushed`.
struct Decaying : Elementwise<1, Domain::Floats> {};

/// `x * gate`, where a closed gate stops even an infinity.
template <class T>
TENON_HOST_DEVICE T gated(T x, T gate) {
  return gate == 0 ? std::copysign(gate, x) : flushed<T>(x * gate);
}

// (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2 is the sigmoid of this cubic, which does not cancel.
inline constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = kGeluLinear * 0.044715;

struct Relu : Elementwise<1, Domain::Numbers> {
  static constexpr std::string_view name = "relu";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return isNegative(x) ? 0 : x;
  }
};

struct LeakyRelu : Elementwise<2, Domain::Floats, 1> {
  static constexpr std::string_view name = "leakyRelu";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x, T slope) {
    return x < 0 ? x * slope : x;
  }
};

struct Prelu : Elementwise<2, Domain::Floats> {
  static constexpr std::string_view name = "prelu";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x, T slope) {
    return LeakyRelu::apply(x, slope);
  }
};

struct Elu : Elementwise<2, Domain::Floats, 1> {
  static constexpr std::string_view name = "elu";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x, T alpha) {
    return x < 0 ? alpha * std::expm1(x) : x;
  }
};

struct Sigmoid : Decaying {
  static constexpr std::string_view name = "sigmoid";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return flushed<T>(1 / (1 + std::exp(-x)));
  }
};

struct HardSigmoid : Elementwise<3, Domain::Floats, 2> {
  static constexpr std::string_view name = "hardSigmoid";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x, T slope, T offset) {
    return Clip::apply<T>(x * slope + offset, 0, 1);
  }
};

struct HardSwish : Decaying {
  static constexpr std::string_view name = "hardSwish";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, Clip::apply<T>(x + 3, 0, 6) / 6);
  }
};

struct Silu : Decaying {
  static constexpr std::string_view name = "silu";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, Sigmoid::apply(x));
  }
};

struct Gelu : Decaying {
  static constexpr std::string_view name = "gelu";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, std::erfc(x * -std::numbers::sqrt2_v<T> / 2) / 2);
  }
};

struct GeluTanh : Decaying {
  static constexpr std::string_view name = "geluTanh";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, Sigmoid::apply(x * (T(kGeluLinear) + T(kGeluCubic) * x * x)));
  }
};

struct Softplus : Decaying {
  static constexpr std::string_view name = "softplus";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return flushed<T>(Relu::apply(x) + std::log1p(std::exp(-std::fabs(x))));
  }
};

struct Mish : Decaying {
  static constexpr std::string_view name = "mish";
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, std::tanh(Softplus::apply(x)));
  }
};

using ActivationOps =
    TypeList<Relu, LeakyRelu, Prelu, Elu, Sigmoid, HardSigmoid, HardSwish, Silu, Gelu, GeluTanh, Softplus, Mish>;

}  // namespace tenon::kernels
