#pragma once

#include <type_traits>

#include <tenon/kernels/elementwise.hpp>
#include <tenon/ops/activation.hpp>

namespace tenon::reference {

/// `x` as it is for a result of `dtype`: see `kernels::flushed`.
inline double flushedFor(DType dtype, double x) {
  return dtype == DType::Float64 ? kernels::flushed<double>(x) : kernels::flushed<float>(x);
}

/// For a result of `dtype`. Integers take relu alone.
template <class T>
T activated(T x, Activation activation, [[maybe_unused]] DType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    switch (activation) {
      case Activation::Gelu: return flushedFor(dtype, kernels::Gelu::apply(x));
      case Activation::GeluTanh: return flushedFor(dtype, kernels::GeluTanh::apply(x));
      case Activation::Silu: return flushedFor(dtype, kernels::Silu::apply(x));
      case Activation::Sigmoid: return flushedFor(dtype, kernels::Sigmoid::apply(x));
      case Activation::Tanh: return kernels::Tanh::apply(x);
      case Activation::HardSwish: return flushedFor(dtype, kernels::HardSwish::apply(x));
      case Activation::Relu6: return kernels::Clip::apply<T>(x, 0, 6);
      case Activation::None:
      case Activation::Relu: break;
    }
  }
  return activation == Activation::Relu ? kernels::Relu::apply(x) : x;
}

}  // namespace tenon::reference
