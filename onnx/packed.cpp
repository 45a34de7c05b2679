#include "onnx/packed.hpp"

#include "onnx/value.hpp"

namespace tenon::onnx {

using kernels::IntegerWeight;
using kernels::PackedWeight;

Shape Packed::shape() const {
  if (const auto* const matrix = std::get_if<QuantizedMatrix>(&form)) return matrix->shape();
  const auto* const floats = std::get_if<PackedWeight>(&form);
  return floats != nullptr ? floats->shape() : std::get<IntegerWeight>(form).shape;
}

std::int64_t Packed::bytes() const {
  if (const auto* const matrix = std::get_if<QuantizedMatrix>(&form)) return matrix->bytes();
  const auto* const floats = std::get_if<PackedWeight>(&form);
  return bytesOf(floats != nullptr ? floats->panels() : std::get<IntegerWeight>(form).panels);
}

Tensor Packed::unpacked() const {
  if (const auto* const matrix = std::get_if<QuantizedMatrix>(&form)) return matrix->dequantize(dtype);
  const auto* const floats = std::get_if<PackedWeight>(&form);
  return floats != nullptr ? floats->unpacked() : std::get<IntegerWeight>(form).unpacked();
}

Tensor linear(const Tensor& x, const Packed& weight, const std::optional<Tensor>& bias) {
  const auto* const matrix = std::get_if<QuantizedMatrix>(&weight.form);
  return matrix != nullptr ? linear(x, *matrix, {bias}) : linear(x, std::get<PackedWeight>(weight.form), bias);
}

}  // namespace tenon::onnx
