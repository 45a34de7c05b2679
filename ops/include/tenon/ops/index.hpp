#pragma once

#include <tenon/operand.hpp>

// Indices have any integer dtype, and negative ones count from the end. One that is out of range throws IndexError:
// at once on the host, before anything is written; on a GPU at the stream's next wait, having been passed over.
namespace tenon {

/// Picks whole slices: the indices' shape takes the place of `axis`.
[[nodiscard]] TENON_API Tensor take(const Tensor& x, const Tensor& indices, int axis);

/// Picks single elements: along axis 0, `result[i][j] = x[indices[i][j]][j]`. The two have the same rank, and
/// broadcast along the other axes.
[[nodiscard]] TENON_API Tensor takeAlongAxis(const Tensor& x, const Tensor& indices, int axis);

/// A copy of `x` in which, along axis 0, `result[indices[i][j]][j] = updates[i][j]`. The indices broadcast to `x`
/// along the other axes, and `updates` to them. Of repeated indices the last wins. Pass `x` as `out` to work in place.
TENON_API Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis, Out out = {});

/// The same with `+=`. Repeated indices add up in their order, in float32 or wider.
TENON_API Tensor scatterAdd(const Tensor& x, const Tensor& indices, const Tensor& updates, int axis, Out out = {});

}  // namespace tenon
