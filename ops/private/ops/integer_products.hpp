#pragma once

#include <string_view>

#include <tenon/tensor.hpp>

namespace tenon {

/// Throws DTypeError, which calls the tensor `name`, unless it is int8 or uint8.
void requireCodes(std::string_view op, std::string_view name, const Tensor& x);

/// `matmul`, as int32, of float32 whole numbers whose magnitudes are below 256.
[[nodiscard]] Tensor matmulAsInt32(const Tensor& a, const Tensor& b);

}  // namespace tenon
