#pragma once

#include <optional>
#include <tuple>

#include <tenon/ops/activation.hpp>

namespace tenon::kernels {

/// What a product or a convolution does to its sums before it stores them: `activation(sum + bias + residual)`.
/// The tensors have the result's dtype, and do not overlap it.
struct Epilogue {
  std::optional<Tensor> bias{};  ///< One value for each output feature, contiguous.
  Activation activation = Activation::None;
  std::optional<Tensor> residual{};  ///< With the result's shape and strides.

  [[nodiscard]] auto tensors() const { return std::tie(bias, residual); }
};

}  // namespace tenon::kernels
