#pragma once

#include <tenon/kernels/epilogue.hpp>

#include "runtime/queue.hpp"

namespace tenon::cuda {

/// The Linear slot, for products of 16-bit floats that take a few microseconds. It declines the rest.
[[nodiscard]] bool multiplySmall(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                                 const kernels::Epilogue& epilogue);

}  // namespace tenon::cuda
