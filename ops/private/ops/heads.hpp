#pragma once

#include <string_view>

#include "core/fail.hpp"
#include "ops/promotion.hpp"

// What the ops of attention.hpp share.
namespace tenon {

inline void requireHeads(std::string_view op, std::string_view role, const Tensor& x) {
  if (x.rank() != 4) fail<ShapeError>(op, "{} {}, not [batch, heads, length, width]", role, x.shape());
}

/// In that dtype and with a last stride of 1. Where that takes a copy, repeats along the other axes stay repeats.
[[nodiscard]] inline Tensor withDenseRows(const Tensor& x, DType dtype) {
  Layout layout = x.layout();
  if (layout.shape[-1] == 1) layout.strides[-1] = 1;
  if (x.dtype() == dtype && layout.strides[-1] == 1) return x.withLayout(layout);
  for (int axis = 0; axis + 1 < x.rank(); ++axis) {
    if (layout.strides[axis] == 0) layout.shape[axis] = 1;
  }
  return x.withLayout(layout).to(dtype).expand(x.shape());
}

/// Integers with one value, or one for each of `count` items, as int64 [count].
[[nodiscard]] inline Tensor checkedPerItem(std::string_view op, std::string_view role, const Tensor& given,
                                           std::int64_t count) {
  if (!isInteger(given.dtype())) fail<DTypeError>(op, "the {} must be integers, not {}", role, given.dtype());
  if (given.rank() > 1 || (given.size() != 1 && given.size() != count))
    fail<ShapeError>(op, "the {} must have one value, or one for each of {} items, not {}", role, count, given.shape());
  return saturatedToInt64(given).expand({count});
}

}  // namespace tenon
