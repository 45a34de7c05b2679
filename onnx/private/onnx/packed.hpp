#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include <tenon/kernels/integer.hpp>
#include <tenon/kernels/packed.hpp>
#include <tenon/ops/quantized_matrix.hpp>

namespace tenon::onnx {

/// A weight of [outputs, inputs, kernel...] that exists only in the form that its kernels read.
struct Packed {
  using Form = std::variant<kernels::PackedWeight, QuantizedMatrix, kernels::IntegerWeight>;

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::int64_t bytes() const;
  /// A copy, as a plain tensor.
  [[nodiscard]] Tensor unpacked() const;

  Form form;
  DType dtype;  ///< That of the model's own tensor.
};

/// For a matrix of floats, which may be quantised.
[[nodiscard]] Tensor linear(const Tensor& x, const Packed& weight, const std::optional<Tensor>& bias = {});

}  // namespace tenon::onnx
