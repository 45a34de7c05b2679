#pragma once

#include <tenon/kernels/epilogue.hpp>

#include "runtime/queue.hpp"

namespace tenon::cuda {

/// `kernels::Linear` for a few rows, and weights whose depth is adjacent in memory. False for any other.
[[nodiscard]] bool multiplyFewRows(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                                   const kernels::Epilogue& epilogue);

}  // namespace tenon::cuda
