#pragma once

#include <optional>
#include <string_view>
#include <tuple>

#include <tenon/kernels/conv.hpp>

// Optional slots for layers in a row, whose intermediate result is large and need not exist whole. `compile` asks for
// them, and runs the layers one by one if a kernel declines.
namespace tenon::kernels {

/// What happens to attention's scores before their softmax: they are scaled, and then the mask is added.
struct ScoreSteps {
  double scale = 1;
  std::optional<Tensor> scaleTensor{};  ///< One value, in the place of `scale`.
  bool divides = false;                 ///< Whether the scale is a divisor.
  std::optional<Tensor> mask{};         ///< The scores' values in row-major order, as [..., n]. Its last stride is 1.

  [[nodiscard]] auto tensors() const { return std::tie(scaleTensor, mask); }
};

/// `out = softmax(steps(q @ k)) @ v`, with the operands as Matmul has them.
struct FusedAttention {
  static constexpr std::string_view name = "fusedAttention";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& q, const Tensor& k, const ScoreSteps& steps,
                         const Tensor& v);
};

/// A PackedConv with one tap, no stride and no padding, and then a Conv with one filter for each channel. That is how
/// an inverted residual block begins. Neither has a residual.
struct PointwiseDepthwise {
  static constexpr std::string_view name = "pointwiseDepthwise";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const Tensor& panels, const Epilogue& first,
                         const Tensor& weight, const Windows& windows, const Epilogue& second);
};

}  // namespace tenon::kernels
