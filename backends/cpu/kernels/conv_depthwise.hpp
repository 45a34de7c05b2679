#pragma once

#include <tenon/kernels/conv.hpp>

namespace tenon::cpu {

/// For float32 channels-last images of one or two spatial axes, and a filter for each channel, as a row-major
/// [taps..., channels]. Not for a dry run.
void convolveDepthwise(const Tensor& out, const Tensor& x, const Tensor& filters, const kernels::Windows& windows,
                       const kernels::Epilogue& epilogue);

}  // namespace tenon::cpu
