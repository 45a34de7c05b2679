#pragma once

#include <tenon/kernels/conv.hpp>

#include "runtime/queue.hpp"

namespace tenon::cuda {

/// `kernels::Conv` with one filter for each channel of channels-last images. False unless the kernel is 3, 5 or 7 wide,
/// with a stride of 1 or 2 and no dilation that way, and the channels come in fours.
[[nodiscard]] bool convolveDepthwise(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                                     const kernels::Windows& windows, const kernels::Epilogue& epilogue);

}  // namespace tenon::cuda
