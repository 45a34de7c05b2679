#pragma once

#include <tenon/kernels/exact/elementwise.hpp>

#include "fusion/fused_arguments.hpp"
#include "primitives/grid_dependency.cuh"
#include "primitives/packet.cuh"

// What the source of a fused kernel is written in. A thread takes `N` neighbouring elements through the program.
namespace tenon::cuda {

template <class T, int N>
struct Values {
  T each[N];
};

template <int N>
class FusedStep {
 public:
  explicit FusedStep(const FusedArguments& arguments, std::uint32_t index) : arguments_(arguments), outermost_(index) {
#pragma unroll
    for (int axis = 0; axis < FusedArguments::kMaxInnerAxes; ++axis) {
      if (axis == arguments.innerAxes) break;
      const std::uint32_t outer = arguments.extents[axis].divide(outermost_);
      indices_[axis] = outermost_ - outer * arguments.extents[axis].value;
      outermost_ = outer;
    }
  }

  template <class T>
  Values<T, N> load(int tensor) const {
    if (N == 1 || (arguments_.advancing >> tensor & 1) == 0) return repeated(*address<T>(tensor));
    using Loaded = Values<T, N>;
    return __builtin_bit_cast(Loaded, Packet<T, N>::load(address<T>(tensor)));
  }

  template <class T>
  Values<T, N> constant(int index) const {
    return repeated(*reinterpret_cast<const T*>(&arguments_.scalars[index]));
  }

  template <class To, class From>
  Values<To, N> cast(const Values<From, N>& x) const {
    Values<To, N> results;
#pragma unroll
    for (int i = 0; i < N; ++i) results.each[i] = tenon::cast<To>(x.each[i]);
    return results;
  }

  template <class Op, class To, class... Ts>
  Values<To, N> apply(const Values<Ts, N>&... operands) const {
    Values<To, N> results;
#pragma unroll
    for (int i = 0; i < N; ++i) results.each[i] = tenon::cast<To>(Op::apply(operands.each[i]...));
    return results;
  }

  template <class T>
  void store(int tensor, const Values<T, N>& x) const {
    using Stored = Packet<T, N>;
    __builtin_bit_cast(Stored, x).store(address<T>(tensor));
  }

 private:
  template <class T>
  static Values<T, N> repeated(T x) {
    Values<T, N> results;
#pragma unroll
    for (int i = 0; i < N; ++i) results.each[i] = x;
    return results;
  }

  template <class T>
  T* address(int tensor) const {
    const FusedArguments::Strided& operand = arguments_.tensors[tensor];
    std::int64_t offset = outermost_ * operand.outermostStride;
#pragma unroll
    for (int axis = 0; axis < FusedArguments::kMaxInnerAxes; ++axis) {
      if (axis == arguments_.innerAxes) break;
      offset += indices_[axis] * operand.strides[axis];
    }
    return static_cast<T*>(operand.data) + offset;
  }

  const FusedArguments& arguments_;
  std::uint32_t indices_[FusedArguments::kMaxInnerAxes]{};
  std::uint32_t outermost_;
};

}  // namespace tenon::cuda
