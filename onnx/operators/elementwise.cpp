#include <algorithm>
#include <limits>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

using Unary = Tensor (*)(const Tensor&, Out);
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

/// Toward zero.
Tensor quotient(const Tensor& a, const Tensor& b) {
  if (isFloat(a.dtype())) return a / b;
  const Tensor floored = floorDivide(a, b);
  return isSignedInteger(a.dtype()) ? floored + ((a % b != 0) & ((a < 0) ^ (b < 0))) : floored;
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
  const bool maySquare = in.isKnown(1) && (isFloat(base.dtype()) || !needsDouble);
  if (maySquare && exponent.size() == 1 && exponent.rank() <= base.rank() && in.value<double>(1) == 2)
    return base * base;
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

Kernel loadGelu(NodeInfo& node) {
  const Unary f = node.choice<bool>("approximate", {"none", "tanh"}) ? geluTanh : gelu;
  return [f](Call& in) { return f(in[0], {}); };
}

Kernel loadElu(NodeInfo& node) {
  return [alpha = node.number("alpha", 1)](Call& in) { return elu(in[0], alpha); };
}

Kernel loadLeakyRelu(NodeInfo& node) {
  return [alpha = node.number("alpha", 0.01F)](Call& in) { return leakyRelu(in[0], alpha); };
}

Kernel loadHardSigmoid(NodeInfo& node) {
  return [alpha = node.number("alpha", 0.2F), beta = node.number("beta", 0.5)](Call& in) {
    return hardSigmoid(in[0], alpha, beta);
  };
}

Kernel loadDropout(NodeInfo& node) {
  static constexpr const char* kRefusal = "it is set to train with a ratio above 0, and Tenon only infers";
  node.ignore("seed");
  if (node.opset < 12) node.ignore("ratio");
  const auto ratio = node.constantInput(1);
  if (const auto trains = node.constantInput(2); trains && ratio && trains->item<bool>() && ratio->item<double>() != 0)
    throw UnsupportedError(kRefusal);
  return [wantsMask = node.wants(1), masksByBool = node.opset >= 10](Call& in) -> Outputs {
    if (in.value(2) != 0 && in.value(1, 0.5) != 0) throw UnsupportedError(kRefusal);
    if (!wantsMask) return in[0];
    return {in[0], ones(in[0].shape(), {masksByBool ? DType::Bool : in[0].dtype(), in.device()})};
  };
}

}  // namespace

Operators elementwiseOperators() {
  return {
#include "plain_operators.inc"
      {"Clip", {6, 1, 3, loadClip}},
      {"Div", {7, 2, 2, plain([](Call& in) { return quotient(in[0], in[1]); })}},
      {"Dropout", {7, 1, 3, loadDropout, /*hostInputs=*/{1, 2}}},
      {"Elu", {6, 1, 1, loadElu}},
      {"Erf", {9, 1, 1, plain([](Call& in) { return asDType(erf(in[0]), in[0].dtype()); })}},
      {"Gelu", {20, 1, 1, loadGelu}},
      {"HardSigmoid", {6, 1, 1, loadHardSigmoid}},
      {"IsInf", {10, 1, 1, loadIsInf}},
      {"IsNaN",
       {9, 1, 1, plain([](Call& in) { return isnan(asDType(in[0], std::min(in[0].dtype(), DType::Float64))); })}},
      {"LeakyRelu", {6, 1, 1, loadLeakyRelu}},
      {"Max", variadic([](Call& in) { return foldInputs(in, in[0], maximum); })},
      {"Mean", variadic(meanOfInputs)},
      {"Min", variadic([](Call& in) { return foldInputs(in, in[0], minimum); })},
      {"Mod", {10, 2, 2, loadMod}},
      {"PRelu", {7, 2, 2, plain([](Call& in) {
                   return isFloat(in[0].dtype()) ? prelu(in[0], in[1]) : where(in[0] < 0, in[0] * in[1], in[0]);
                 })}},
      {"Pow", {7, 2, 2, plain(power)}},
      {"Sum", variadic(sumOfInputs)},
  };
}

}  // namespace tenon::onnx
