#pragma once

#include <tenon/kernels/epilogue.hpp>

#include "runtime/launch.hpp"

namespace tenon::vulkan {

/// A batch of matrix products or a convolution, as product.glsl describes it, but for its tiles.
struct Product {
  DType dtype;
  Activation activation;
  int axes;
  std::int64_t batch;
  shaders::ProductArguments arguments;
};

/// Whether such products run on cooperative matrices. Their operands must then come from `inPackets`.
[[nodiscard]] bool usesMatrices(const Context& context, DType dtype);

/// `x`, or else a row-major copy, in which the last axis is whole packets of 16 bytes, padded with zeros.
[[nodiscard]] Tensor inPackets(Context& context, const Tensor& x);

void multiplyOnMatrices(const Context& context, Product product);
void multiplyScalars(const Context& context, Product product);

}  // namespace tenon::vulkan
