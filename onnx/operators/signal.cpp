// Windows and filter banks. They follow from their sizes alone, so the host works them out in float64, once for a plan.

#include <array>
#include <cmath>
#include <numbers>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

DType outputDTypeOf(NodeInfo& node) { return node.dtype("output_datatype").value_or(DType::Float32); }

std::int64_t sizeFrom(Call& in, std::size_t input, std::string_view name) {
  const std::int64_t size = in.value(input);
  if (size < 0 || size > INT32_MAX) fail<ValueError>("the {} is {}", name, size);
  return size;
}

/// `a - b cos(x) + c cos(2x)`.
Kernel cosineWindow(NodeInfo& node, double a, double b, double c) {
  return [=, dtype = outputDTypeOf(node), isPeriodic = node.flag("periodic", true)](Call& in) {
    const std::int64_t size = sizeFrom(in, 0, "size");
    return Call::precomputed([&] {
      const Tensor x =
          iota(size, hostDevice(), DType::Float64) * (2 * std::numbers::pi) / (isPeriodic ? size : size - 1);
      return in.constant(a - cos(x) * b + cos(x * 2) * c, dtype);
    });
  };
}

Kernel loadHamming(NodeInfo& node) {
  if (node.opset < 29) return cosineWindow(node, 25.0 / 46, 21.0 / 46, 0);
  return cosineWindow(node, node.number("alpha", 0.54F), node.number("beta", 0.46F), 0);
}

/// Each band is a triangle between whole bins, whose corners are evenly spaced in mels.
Kernel loadMelWeights(NodeInfo& node) {
  return [dtype = outputDTypeOf(node)](Call& in) {
    const std::int64_t bands = sizeFrom(in, 0, "number of bands");
    const std::int64_t length = sizeFrom(in, 1, "length");
    const auto [rate, low, high] = std::array{in.value<double>(2), in.value<double>(3), in.value<double>(4)};
    if (!(rate > 0 && low >= 0 && low <= high && std::isfinite(high)))
      fail<ValueError>("from {} to {} Hz is no range at a rate of {}", low, high, rate);
    const auto melsOf = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
    return Call::precomputed([&] {
      const Tensor mels = iota(bands + 2, hostDevice(), DType::Float64) *
                              ((melsOf(high) - melsOf(low)) / static_cast<double>(bands + 2)) +
                          melsOf(low);
      const Tensor corners = floor((pow(10.0, mels / 2595) - 1) * 700 * (length + 1) / rate);
      const Tensor left = corners.slice(0, {.stop = -2});
      const Tensor peak = corners.slice(0, {1, -1});
      const Tensor right = corners.slice(0, {.start = 2});
      const Tensor bins = iota(length / 2 + 1, hostDevice(), DType::Float64).unsqueeze(1);
      const Tensor slopes = where(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak));
      return in.constant(where(bins == peak, 1, maximum(slopes, 0)), dtype);
    });
  };
}

Operator window(const std::function<Kernel(NodeInfo&)>& load) {
  return {.since = 17, .minInputs = 1, .maxInputs = 1, .load = load, .hostInputs = {0}, .grows = true};
}

}  // namespace

Operators signalOperators() {
  return {
      {"BlackmanWindow", window([](NodeInfo& node) { return cosineWindow(node, 0.42, 0.5, 0.08); })},
      {"HammingWindow", window(loadHamming)},
      {"HannWindow", window([](NodeInfo& node) { return cosineWindow(node, 0.5, 0.5, 0); })},
      {"MelWeightMatrix",
       {.since = 17,
        .minInputs = 5,
        .maxInputs = 5,
        .load = loadMelWeights,
        .hostInputs = {0, 1, 2, 3, 4},
        .grows = true}},
  };
}

}  // namespace tenon::onnx
