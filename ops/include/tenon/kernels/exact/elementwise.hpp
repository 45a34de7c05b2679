#pragma once

#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/exact/functions.hpp>

// The element-wise ops as exact mode defines them. Any op that is not here is as it always is.
namespace tenon::kernels::exact {

using namespace tenon::kernels;

struct Exp : kernels::Exp {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return exp(x);
  }
};

struct Expm1 : kernels::Expm1 {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return static_cast<T>(expm1(x));
  }
};

struct Log : kernels::Log {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return static_cast<T>(log(x));
  }
};

struct Log1p : kernels::Log1p {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return static_cast<T>(log1p(x));
  }
};

struct Sin : kernels::Sin {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return static_cast<T>(sin(x));
  }
};

struct Cos : kernels::Cos {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return static_cast<T>(cos(x));
  }
};

struct Tanh : kernels::Tanh {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return tanh(x);
  }
};

struct Erf : kernels::Erf {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return erf(x);
  }
};

struct Sigmoid : kernels::Sigmoid {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return sigmoid(x);
  }
};

struct Silu : kernels::Silu {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, sigmoid(x));
  }
};

struct Gelu : kernels::Gelu {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, normalShare(x));
  }
};

struct GeluTanh : kernels::GeluTanh {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, sigmoid(x * (T(kGeluLinear) + T(kGeluCubic) * x * x)));
  }
};

struct Softplus : kernels::Softplus {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return flushed<T>(Relu::apply(x) + static_cast<T>(log1p(exp(-std::fabs(x)))));
  }
};

struct Mish : kernels::Mish {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x) {
    return gated(x, tanh(Softplus::apply(x)));
  }
};

struct Elu : kernels::Elu {
  template <class T>
  TENON_HOST_DEVICE static T apply(T x, T alpha) {
    return x < 0 ? alpha * static_cast<T>(expm1(x)) : x;
  }
};

struct Pow : kernels::Pow {
  template <class T>
  TENON_HOST_DEVICE static T apply(T base, T exponent) {
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(pow(base, exponent));
    } else {
      return kernels::Pow::apply(base, exponent);
    }
  }
};

/// Those that need an exact kernel for floats. The last six keep their definitions, from which a tuned or a contracted
/// kernel may stray.
using Ops = TypeList<Exp, Expm1, Log, Log1p, Sin, Cos, Tanh, Erf, Sigmoid, Silu, Gelu, GeluTanh, Softplus, Mish, Elu,
                     Pow, Axpby, Clip, FloorDivide, HardSigmoid, HardSwish, Remainder>;

}  // namespace tenon::kernels::exact
