#pragma once

#include <cstdint>
#include <optional>

#include <tenon/tensor.hpp>

// The sizes of these results depend on the values. So each op waits for a count, which is all that it reads on the
// host, and a compiled function cannot call it. Indices are int64.
namespace tenon {

/// The indices of the elements that are not zero, in row-major order, as [rank, count].
[[nodiscard]] TENON_API Tensor nonzero(const Tensor& x);

struct UniqueResult {
  Tensor values;   ///< In ascending order.
  Tensor indices;  ///< Where each first occurs.
  Tensor inverse;  ///< For each element or slice of `x`, its place among the values.
  Tensor counts;
};

/// The distinct elements or, given an axis, the distinct slices along it, which are ordered as words are. No NaN equals
/// another. Without an axis, `inverse` has the shape of `x`.
[[nodiscard]] TENON_API UniqueResult unique(const Tensor& x, std::optional<int> axis = {});

struct NmsOptions {
  std::optional<double> scoreThreshold{};  ///< Only scores above it count.
  std::optional<std::int64_t> maxCount{};  ///< For each list.
};

/// Non-maximum suppression. It goes through the boxes by falling score, and keeps each unless its intersection over
/// union with a kept one is above `iouThreshold`. `boxes` is [..., count, 4], with two opposite corners for each, and
/// broadcasts to `scores`, of [..., count]. Each list along the leading axes stands alone, and NaN scores do not count.
/// Gives positions in the flattened `scores`, list by list and best first.
[[nodiscard]] TENON_API Tensor nms(const Tensor& boxes, const Tensor& scores, double iouThreshold,
                                   const NmsOptions& options = {});

}  // namespace tenon
