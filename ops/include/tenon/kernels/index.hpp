#pragma once

#include <cstdint>
#include <string_view>

#include <tenon/backend/dispatch.hpp>

// `indices` is int64 and has the shape of `items`, which is not empty; `table` differs from them along `axis` alone.
// Any strides occur, and what is written overlaps nothing that is read. `op` is the name for errors.
namespace tenon::kernels {

struct Gather {
  static constexpr std::string_view name = "gather";
  using Signature = bool(backend::Context&, Tensor& items, const Tensor& table, const Tensor& indices, int axis,
                         const char* op);
};

template <bool Adds>
struct ScatterOf {
  static constexpr std::string_view name = Adds ? "scatterAdd" : "scatter";
  using Signature = bool(backend::Context&, Tensor& table, const Tensor& items, const Tensor& indices, int axis);
};

using Scatter = ScatterOf<false>;
using ScatterAdd = ScatterOf<true>;

/// Walks the items (operand 0), the indices (1), and the start of each item's line in the table (2).
[[nodiscard]] inline backend::Loop<3> indexLoop(const Tensor& items, const Tensor& table, const Tensor& indices,
                                                int axis) {
  backend::Loop<3> loop{items.shape(), {items.strides(), indices.strides(), table.strides()}};
  loop.strides[2][axis] = 0;
  return loop.merge();
}

[[noreturn]] TENON_API void throwBadIndex(std::string_view op, std::int64_t index, std::int64_t extent);

/// For kernels on the host.
inline void requireInRange(std::string_view op, std::int64_t index, std::int64_t extent) {
  if (index < -extent || index >= extent) throwBadIndex(op, index, extent);
}

}  // namespace tenon::kernels
