#pragma once

#include <string_view>

#include <tenon/tensor.hpp>

namespace tenon {

/// Indices into `x`, as int64.
[[nodiscard]] Tensor checkedIndices(std::string_view op, const Tensor& x, const Tensor& indices);

}  // namespace tenon
