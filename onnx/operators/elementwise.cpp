#include <algorithm>
#include <limits>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

using Binary = Tensor (*)(const Operand&, const Operand&, Out);

Tensor foldInputs(Call& in, Tensor first, Binary f) {
  for (std::size_t i = 1; i < in.count(); ++i) first = f(first, in[i], {});
  return first;
}

Operator variadic(const Kernel& kernel) { return {6, 1, Operator::kAny, plain(kernel)}; }

Outputs sumOfInputs(Call& in) {
  return asDType(foldInputs(in, in.count() > 2 ? widened(in[0]) : in[0], add), in[0].dtype());
}

Outputs meanOfInputs(Call& in) { return asDType(foldInputs(in, widened(in[0]), add) / in.count(), in[0].dtype()); }

/// An input as a number, if it is one known float and the other input gives the result its dtype and its rank. The
/// passes over a plan can then tell a scale or a mask for what it is.
Operand operandOf(Call& in, std::size_t input, std::size_t other) {
  const Tensor& x = in.like(input);
  const bool isNumber = in.isKnown(input) && !in.isKnown(other) && x.size() == 1 && isFloat(x.dtype()) &&
                        x.dtype() == in[other].dtype() && x.rank() <= in[other].rank();
  return isNumber ? Operand(in.value<double>(input)) : Operand(in[input]);
}

Outputs productOfInputs(Call& in) { return multiply(operandOf(in, 0, 1), operandOf(in, 1, 0)); }
Outputs choice(Call& in) { return where(in[0], operandOf(in, 1, 2), operandOf(in, 2, 1)); }

/// Of integers, toward zero.
Tensor quotient(const Tensor& a, const Tensor& b) {
  const Tensor floored = floorDivide(a, b);
  return isSignedInteger(a.dtype()) ? floored + ((floored < 0) & (floored * b != a)) : floored;
}

Outputs quotientOfInputs(Call& in) {
  return isFloat(in[0].dtype()) ? divide(in[0], operandOf(in, 1, 0)) : quotient(in[0], in[1]);
}

Kernel loadMod(NodeInfo& node) {
  return [hasSignOfDividend = node.flag("fmod")](Call& in) {
    const Tensor& a = in[0];
    const Tensor& b = in[1];
    if (!hasSignOfDividend) return a % b;
    return isFloat(a.dtype()) ? (abs(a) % abs(b)) * sign(a) : a - quotient(a, b) * b;
  };
}

/// The result has the base's dtype, whatever the exponent's is.
Outputs power(Call& in) {
  const Tensor& base = in[0];
  const Tensor& exponent = in.like(1);
  const bool needsDouble = base.dtype() != exponent.dtype() && (isFloat(base.dtype()) || isFloat(exponent.dtype()));
  // A product of integers would wrap where their power in float64 saturates.
  const bool mayBeNumber = in.isKnown(1) && (isFloat(base.dtype()) || !needsDouble);
  if (mayBeNumber && exponent.size() == 1 && exponent.rank() <= base.rank()) {
    const auto number = in.value<double>(1);
    if (number == 2) return base * base;
    if (isFloat(base.dtype()) && Scalar(number).castTo(base.dtype()).to<double>() == number) return pow(base, number);
  }
  const DType working = needsDouble ? DType::Float64 : base.dtype();
  return asDType(pow(asDType(base, working), asDType(in[1], working)), base.dtype());
}

Kernel loadClip(NodeInfo& node) {
  if (node.opset < 11) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return [low = node.number("min", -kLargest), high = node.number("max", kLargest)](Call& in) {
      return clip(in[0], low, high);
    };
  }
  return [](Call& in) {
    // As numbers, the bounds of a ReLU6 can join the layer before it.
    const auto isNumber = [&](std::size_t i) { return in.has(i) && in.isConstant(i) && in.like(i).rank() == 0; };
    if (isFloat(in[0].dtype()) && isNumber(1) && isNumber(2))
      return clip(in[0], in.value<double>(1), in.value<double>(2));
    if (in.has(1) && in.has(2)) return clip(in[0], in[1], in[2]);
    return in.has(1) ? maximum(in[0], in[1]) : in.has(2) ? minimum(in[0], in[2]) : in[0];
  };
}

Kernel loadIsInf(NodeInfo& node) {
  return [negative = node.flag("detect_negative", true), positive = node.flag("detect_positive", true)](Call& in) {
    const Tensor x = asDType(in[0], std::min(in[0].dtype(), DType::Float64));
    return isinf(x) & where(x > 0, positive, negative);
  };
}

}  // namespace

Operators elementwiseOperators() {
  return {
#include "plain_operators.inc"
      {"Clip", {6, 1, 3, loadClip}},
      {"Div", {7, 2, 2, plain(quotientOfInputs)}},
      {"Erf", {9, 1, 1, plain([](Call& in) { return asDType(erf(in[0]), in[0].dtype()); })}},
      {"IsInf", {10, 1, 1, loadIsInf}},
      {"IsNaN",
       {9, 1, 1, plain([](Call& in) { return isnan(asDType(in[0], std::min(in[0].dtype(), DType::Float64))); })}},
      {"Max", variadic([](Call& in) { return foldInputs(in, in[0], maximum); })},
      {"Mean", variadic(meanOfInputs)},
      {"Min", variadic([](Call& in) { return foldInputs(in, in[0], minimum); })},
      {"Mod", {10, 2, 2, loadMod}},
      {"Mul", {7, 2, 2, plain(productOfInputs)}},
      {"Pow", {7, 2, 2, plain(power)}},
      {"Sum", variadic(sumOfInputs)},
      {"Where", {9, 3, 3, plain(choice)}},
  };
}

}  // namespace tenon::onnx
