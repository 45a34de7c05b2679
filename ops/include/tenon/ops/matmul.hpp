#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <tenon/operand.hpp>
#include <tenon/ops/activation.hpp>

namespace tenon {

/// NumPy's `matmul`: the leading axes broadcast, and a vector counts as a row or a column. A transposed view costs
/// no copy. Floats accumulate in float32 or wider, never TF32; integers wrap.
TENON_API Tensor matmul(const Tensor& a, const Tensor& b, Out out = {});

struct LinearOptions {
  std::optional<Tensor> bias{};  ///< [outputs]
  Activation activation = Activation::None;
};

/// `activation(x @ weight^T + bias)`, for `x` of [..., inputs] and `weight` of [outputs, inputs].
TENON_API Tensor linear(const Tensor& x, const Tensor& weight, const LinearOptions& options = {}, Out out = {});

/// Sums of products in NumPy's notation, as in "bij,bjk->bik" or "...ii". Axes of extent 1 broadcast. It contracts two
/// operands at a time, in the order that keeps the products small. The result is row-major, and never a view.
[[nodiscard]] TENON_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace tenon
