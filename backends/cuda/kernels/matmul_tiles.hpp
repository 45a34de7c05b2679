#pragma once

#include <tenon/kernels/conv.hpp>

#include "runtime/queue.hpp"

// Tenon's own product of large 16-bit matrices. It applies any epilogue, and makes no plan for a shape. Each gives
// false for operands that it does not take.
namespace tenon::cuda {

/// `kernels::Linear`.
[[nodiscard]] bool multiplyTiles(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                                 const kernels::Epilogue& epilogue);

/// The same for a depth of up to 256, where the memory's rate is the bound.
[[nodiscard]] bool multiplyShallow(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                                   const kernels::Epilogue& epilogue);

/// The same on Hopper, for a product that is bound by its arithmetic.
[[nodiscard]] bool multiplyInPipeline(Context& context, Tensor& out, const Tensor& a, const Tensor& b,
                                      const kernels::Epilogue& epilogue);

/// `kernels::Conv` for one group, one or two axes, and a channels-last image and result.
[[nodiscard]] bool convolveTiles(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                                 const kernels::Windows& windows, const kernels::Epilogue& epilogue);

}  // namespace tenon::cuda
