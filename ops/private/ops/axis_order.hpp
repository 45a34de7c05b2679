#pragma once

#include <tenon/tensor.hpp>

/// The order in which axes lie in memory, which never depends on the backend.
namespace tenon {

/// `x` with one axis moved, and the others in their order. Both positions count from the front.
[[nodiscard]] Tensor moveAxis(const Tensor& x, int from, int to);

/// Whether `x`, as [batch, channels, ...], has its channels side by side rather than its last axis.
[[nodiscard]] bool isChannelsLast(const Tensor& x);

[[nodiscard]] Tensor makeChannelsLast(const Shape& shape, DType dtype, Device device);

/// That, or a row-major tensor.
[[nodiscard]] inline Tensor makeInOrder(const Shape& shape, DType dtype, Device device, bool channelsLast) {
  return channelsLast ? makeChannelsLast(shape, dtype, device) : Tensor(shape, dtype, device);
}

/// [batch, channels, lengths...]
[[nodiscard]] inline Shape imageShape(std::int64_t batch, std::int64_t channels, Shape lengths) {
  lengths.insert(0, channels);
  lengths.insert(0, batch);
  return lengths;
}

}  // namespace tenon
