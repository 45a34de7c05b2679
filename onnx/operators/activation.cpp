#include <algorithm>
#include <cctype>
#include <cmath>

#include "onnx/activations.hpp"

namespace tenon::onnx {
namespace {

using X = const Tensor&;

constexpr double kSeluAlpha = 1.67326319217681884765625;
constexpr double kSeluGamma = 1.05070102214813232421875;

double pop(Numbers& values, double otherwise) {
  if (values.empty()) return otherwise;
  const double first = values.front();
  values.erase(values.begin());
  return first;
}

Tensor swish(X x, double alpha) { return alpha == 1 ? silu(x) : x * sigmoid(x * alpha); }

ActivationFunction geluOf(NodeInfo& node) {
  return [f = node.choice<bool>("approximate", {"none", "tanh"}) ? geluTanh : gelu](X x) { return f(x, {}); };
}

/// One that is a single op, which rounds once by itself.
Operator single(std::int64_t since, ActivationFunction (*load)(NodeInfo&)) {
  return {since, 1, 1, [load](NodeInfo& node) -> Kernel { return [f = load(node)](Call& in) { return f(in[0]); }; }};
}

/// One that takes several ops. A second input is added first or, if it `gates`, multiplies the result.
Operator composed(std::int64_t since, ActivationFunction (*load)(NodeInfo&), std::size_t minInputs = 1,
                  std::size_t maxInputs = 1, bool gates = false) {
  return {since, minInputs, maxInputs, [=](NodeInfo& node) -> Kernel {
            return [f = load(node), gates](Call& in) {
              const Tensor x = widened(in[0]);
              return asDType(!in.has(1) ? f(x) : gates ? f(x) * in[1] : f(x + in[1]), in[0].dtype());
            };
          }};
}

ActivationFunction loadElu(NodeInfo& node) { return Activations({node.number("alpha", 1)}, {}).next("Elu"); }
ActivationFunction loadLeakyRelu(NodeInfo& node) {
  return Activations({node.number("alpha", 0.01F)}, {}).next("LeakyRelu");
}
ActivationFunction loadHardSigmoid(NodeInfo& node) {
  return Activations({node.number("alpha", 0.2F)}, {node.number("beta", 0.5)}).next("HardSigmoid");
}
ActivationFunction loadSelu(NodeInfo& node) {
  return Activations({node.number("alpha", kSeluAlpha)}, {node.number("gamma", kSeluGamma)}).next("Selu");
}
ActivationFunction loadSoftsign(NodeInfo& /*node*/) { return Activations({}, {}).next("Softsign"); }
ActivationFunction loadThresholdedRelu(NodeInfo& node) {
  return Activations({node.number("alpha", 1)}, {}).next("ThresholdedRelu");
}
ActivationFunction loadCelu(NodeInfo& node) {
  return [alpha = node.number("alpha", 1)](X x) { return where(x > 0, x, expm1(x / alpha) * alpha); };
}
ActivationFunction loadShrink(NodeInfo& node) {
  return [bias = node.number("bias", 0), bound = node.number("lambd", 0.5)](X given) {
    const Tensor x = isFloat(given.dtype()) ? given : given.to(DType::Float64);
    return where(x < -bound, x + bias, where(x > bound, x - bias, 0));
  };
}
ActivationFunction loadSwish(NodeInfo& node) {
  return [alpha = node.number("alpha", 1)](X x) { return swish(x, alpha); };
}
Kernel loadSiluOrSwish(NodeInfo& node) {
  return (node.number("alpha", 1) == 1 ? single(24, loadSwish) : composed(24, loadSwish)).load(node);
}
ActivationFunction loadQuickGelu(NodeInfo& node) {
  return [alpha = node.number("alpha", 1.702F)](X x) { return swish(x, alpha); };
}
ActivationFunction loadExactGelu(NodeInfo& /*node*/) {
  return [](X x) { return gelu(x); };
}
ActivationFunction loadFastGelu(NodeInfo& /*node*/) {
  return [](X x) { return geluTanh(x); };
}

Outputs parametricRelu(Call& in) {
  return isFloat(in[0].dtype()) ? prelu(in[0], in[1]) : where(in[0] < 0, in[0] * in[1], in[0]);
}

}  // namespace

ActivationFunction Activations::next(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto alpha = [&](double otherwise) { return pop(alphas_, otherwise); };
  const auto beta = [&](double otherwise) { return pop(betas_, otherwise); };
  if (name == "relu") return [](X x) { return relu(x); };
  if (name == "tanh") return [](X x) { return tanh(x); };
  if (name == "sigmoid") return [](X x) { return sigmoid(x); };
  if (name == "softsign") return [](X x) { return x / (abs(x) + 1); };
  if (name == "softplus") return [](X x) { return softplus(x); };
  if (name == "hardswish") return [](X x) { return hardSwish(x); };
  if (name == "affine") return [a = alpha(1), b = beta(0)](X x) { return x * a + b; };
  if (name == "clip") return [a = alpha(-INFINITY), b = beta(INFINITY)](X x) { return clip(x, a, b); };
  if (name == "leakyrelu") return [a = alpha(0.01)](X x) { return leakyRelu(x, a); };
  if (name == "thresholdedrelu") return [a = alpha(1)](X x) { return where(x > a, x, 0); };
  if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](X x) { return tanh(x * b) * a; };
  if (name == "parametricsoftplus") return [a = alpha(1), b = beta(1)](X x) { return softplus(x * b) * a; };
  if (name == "hardsigmoid") return [a = alpha(0.2), b = beta(0.5)](X x) { return hardSigmoid(x, a, b); };
  if (name == "elu") return [a = alpha(1)](X x) { return elu(x, a); };
  if (name == "selu") return [a = alpha(kSeluAlpha), b = beta(kSeluGamma)](X x) { return elu(x, a) * b; };
  fail<UnsupportedError>("the activation {:?} is unknown", name);
}

Operators activationOperators() {
  return {
      {"Celu", composed(12, loadCelu)},
      {"Elu", single(6, loadElu)},
      {"GeGLU", composed(29, geluOf, 2, 2, /*gates=*/true)},
      {"Gelu", single(20, geluOf)},
      {"HardSigmoid", single(6, loadHardSigmoid)},
      {"LeakyRelu", single(6, loadLeakyRelu)},
      {"PRelu", {7, 2, 2, plain(parametricRelu)}},
      {"Selu", composed(6, loadSelu)},
      {"Shrink", composed(9, loadShrink)},
      {"Softsign", composed(1, loadSoftsign)},
      {"SwiGLU", composed(28, loadSwish, 2, 2, /*gates=*/true)},
      {"Swish", {24, 1, 1, loadSiluOrSwish}},
      {"ThresholdedRelu", composed(10, loadThresholdedRelu)},
      {"com.microsoft.BiasGelu", composed(1, loadExactGelu, 2, 2)},
      {"com.microsoft.FastGelu", composed(1, loadFastGelu, 1, 2)},
      {"com.microsoft.Gelu", single(1, loadExactGelu)},
      {"com.microsoft.QuickGelu", composed(1, loadQuickGelu)},
  };
}

}  // namespace tenon::onnx
