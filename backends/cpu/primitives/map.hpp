#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include <tenon/operand.hpp>

namespace tenon::cpu {

/// An element-wise op over adjacent values. `out` may be one of the inputs.
struct RowFunction {
  void (*apply)(std::byte* out, const std::byte* const* inputs, std::int64_t count);
  DType inputType;
  DType resultType;
};

/// Every op's, by its name and input type. Filled while the library loads.
[[nodiscard]] inline std::map<std::pair<std::string_view, DType>, RowFunction>& rowFunctions() {
  static auto& all = *new std::map<std::pair<std::string_view, DType>, RowFunction>;
  return all;
}

/// Runs one over operands of any strides and dtypes.
void map(RowFunction row, Tensor& out, std::span<const Operand> inputs);

}  // namespace tenon::cpu
