#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include <tenon/operand.hpp>

#include "primitives/tiles.hpp"

namespace tenon::cpu {

/// An element-wise op over adjacent values. `out` may be one of the inputs.
struct RowFunction {
  void (*apply)(std::byte* out, const std::byte* const* inputs, std::int64_t count);
  DType inputType;
  DType resultType;
};

using RowFunctions = std::map<std::pair<std::string_view, DType>, RowFunction>;

/// Every op's, by its name and input type. Filled while the library loads.
[[nodiscard]] inline RowFunctions& rowFunctions() {
  static auto& all = *new RowFunctions;
  return all;
}

/// Those that take their place in exact mode.
[[nodiscard]] inline RowFunctions& exactRowFunctions() {
  static auto& all = *new RowFunctions;
  return all;
}

/// Not inline, since each op and type would get a copy of the map's code.
void addRowFunction(RowFunctions& functions, std::string_view op, const RowFunction& function);

/// A binary op over rows of float32, however many and long. The elements of a row are adjacent, but one of the inputs
/// may have a stride of 0.
using BroadcastFunction = void (*)(const Plane& out, const Plane& a, const Plane& b, Tile tile);

/// Runs an op over operands of any strides and dtypes: by `broadcast` if it is given and takes them, or else by `row`.
void map(RowFunction row, Tensor& out, std::span<const Operand> inputs, BroadcastFunction broadcast = nullptr);

}  // namespace tenon::cpu
