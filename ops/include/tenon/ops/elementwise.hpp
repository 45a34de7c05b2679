#pragma once

#include <concepts>
#include <utility>

#include <tenon/operand.hpp>

// Operands broadcast, and their dtypes are promoted as docs/ops.md describes. One at least must be a tensor.
// With `out`, an op allocates nothing unless `out` partly overlaps an input. If `out` is itself an operand, it may
// have a narrower dtype of the result's kind.
namespace tenon {

/// Integers wrap.
TENON_API Tensor add(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor subtract(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor multiply(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor negative(const Tensor& x, Out out = {});
TENON_API Tensor abs(const Tensor& x, Out out = {});
TENON_API Tensor sign(const Tensor& x, Out out = {});

/// Integers give float32.
TENON_API Tensor divide(const Operand& a, const Operand& b, Out out = {});

/// The quotient rounds down, and the remainder has the divisor's sign. An integer divided by 0 gives 0 for both.
TENON_API Tensor floorDivide(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor remainder(const Operand& a, const Operand& b, Out out = {});

/// An integer to a negative power is truncated toward zero.
TENON_API Tensor pow(const Operand& base, const Operand& exponent, Out out = {});

/// NaN wins.
TENON_API Tensor minimum(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor maximum(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor clip(const Tensor& x, const Operand& low, const Operand& high, Out out = {});

/// `round` takes halves to even.
TENON_API Tensor floor(const Tensor& x, Out out = {});
TENON_API Tensor ceil(const Tensor& x, Out out = {});
TENON_API Tensor round(const Tensor& x, Out out = {});

/// Integers give float32.
TENON_API Tensor sqrt(const Tensor& x, Out out = {});
TENON_API Tensor rsqrt(const Tensor& x, Out out = {});
TENON_API Tensor reciprocal(const Tensor& x, Out out = {});
TENON_API Tensor exp(const Tensor& x, Out out = {});
TENON_API Tensor expm1(const Tensor& x, Out out = {});
TENON_API Tensor log(const Tensor& x, Out out = {});
TENON_API Tensor log1p(const Tensor& x, Out out = {});
TENON_API Tensor sin(const Tensor& x, Out out = {});
TENON_API Tensor cos(const Tensor& x, Out out = {});
TENON_API Tensor tanh(const Tensor& x, Out out = {});
TENON_API Tensor erf(const Tensor& x, Out out = {});

/// These give bool.
TENON_API Tensor equal(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor notEqual(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor less(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor lessEqual(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor greater(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor greaterEqual(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor isnan(const Tensor& x, Out out = {});
TENON_API Tensor isinf(const Tensor& x, Out out = {});

/// Anything but zero is true.
TENON_API Tensor logicalAnd(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor logicalOr(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor logicalXor(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor logicalNot(const Tensor& x, Out out = {});

/// `a` where the condition, which is bool, holds; and `b` elsewhere.
TENON_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b, Out out = {});

/// For bool and integers.
TENON_API Tensor bitwiseAnd(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor bitwiseOr(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor bitwiseXor(const Operand& a, const Operand& b, Out out = {});
TENON_API Tensor bitwiseInvert(const Tensor& x, Out out = {});

/// For integers. A count that is negative or too large shifts every bit out.
TENON_API Tensor bitwiseLeftShift(const Operand& x, const Operand& count, Out out = {});
TENON_API Tensor bitwiseRightShift(const Operand& x, const Operand& count, Out out = {});

/// `y = alpha * x + beta * y`, with `x` broadcast. If `beta` is 0, the old values of `y` do not matter.
TENON_API void axpby(Scalar alpha, const Tensor& x, Scalar beta, Tensor y);

namespace detail {

/// The other side of an operator: both sides are tensors or numbers, and one at least is a tensor.
template <class B, class A>
concept OperandFor = (std::same_as<A, Tensor> || std::same_as<B, Tensor>) && std::convertible_to<A, Operand> &&
                     std::convertible_to<B, Operand>;

/// A tensor, or a view made on the spot, as in `x[0] += 1`.
template <class T>
concept WritableTensor = std::same_as<std::remove_reference_t<T>, Tensor>;

}  // namespace detail

template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator+(const A& a, const B& b) {
  return add(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator-(const A& a, const B& b) {
  return subtract(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator*(const A& a, const B& b) {
  return multiply(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator/(const A& a, const B& b) {
  return divide(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator%(const A& a, const B& b) {
  return remainder(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator==(const A& a, const B& b) {
  return equal(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator!=(const A& a, const B& b) {
  return notEqual(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator<(const A& a, const B& b) {
  return less(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator<=(const A& a, const B& b) {
  return lessEqual(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator>(const A& a, const B& b) {
  return greater(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator>=(const A& a, const B& b) {
  return greaterEqual(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator&(const A& a, const B& b) {
  return bitwiseAnd(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator|(const A& a, const B& b) {
  return bitwiseOr(a, b);
}
template <class A, detail::OperandFor<A> B>
[[nodiscard]] Tensor operator^(const A& a, const B& b) {
  return bitwiseXor(a, b);
}
[[nodiscard]] inline Tensor operator-(const Tensor& x) { return negative(x); }
[[nodiscard]] inline Tensor operator~(const Tensor& x) { return bitwiseInvert(x); }

template <detail::WritableTensor T>
T&& operator+=(T&& a, const Operand& b) {
  add(a, b, a);
  return std::forward<T>(a);
}
template <detail::WritableTensor T>
T&& operator-=(T&& a, const Operand& b) {
  subtract(a, b, a);
  return std::forward<T>(a);
}
template <detail::WritableTensor T>
T&& operator*=(T&& a, const Operand& b) {
  multiply(a, b, a);
  return std::forward<T>(a);
}
template <detail::WritableTensor T>
T&& operator/=(T&& a, const Operand& b) {
  divide(a, b, a);
  return std::forward<T>(a);
}

}  // namespace tenon
