#pragma once

#include <tenon/tensor.hpp>

/// The order in which axes lie in memory, which never depends on the backend.
namespace tenon {

/// `x` with one axis moved, and the others in their order. Both positions count from the front.
[[nodiscard]] Tensor moveAxis(const Tensor& x, int from, int to);

/// Whether `x`, as [batch, channels, ...], has its channels side by side rather than its last axis.
[[nodiscard]] bool isChannelsLast(const Tensor& x);

[[nodiscard]] Tensor makeChannelsLast(const Shape& shape, DType dtype, Device device);

}  // namespace tenon
