#pragma once

#include <tenon/tenon.hpp>

// When a pass that works on constants must leave them as they are.
namespace tenon::onnx {

/// Whether working on it would turn a few stored values into many.
[[nodiscard]] inline bool isLargeBroadcast(const Tensor& x) {
  return x.size() > 1 << 16 && x.layout().overlapsItself();
}

/// For a layer's weight and bias, once a factor has been folded into them. A float32 model may yet be narrowed.
/// Weights that underflow beside normal ones lose no more than those do by rounding.
[[nodiscard]] inline bool fitFloat16(const Tensor& weight, const Tensor& bias) {
  constexpr double kLeastNormal = 0x1p-14;
  constexpr double kLargest = 65504;
  const auto largestIn = [](const Tensor& x) { return max(abs(x)).item<double>(); };
  const double largest = largestIn(weight);
  return largest >= kLeastNormal && largest <= kLargest && largestIn(bias) <= kLargest;
}

}  // namespace tenon::onnx
