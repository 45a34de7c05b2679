#pragma once

#include <tenon/kernels/conv.hpp>

#include "backend.hpp"

namespace tenon::cpu {

/// The Conv slot, for channels-last float32 with one filter for each channel and up to two spatial axes. It declines
/// the rest. It is fastest if the weight's channels lie side by side.
[[nodiscard]] bool convolveDepthwise(Context& context, Tensor& out, const Tensor& x, const Tensor& weight,
                                     const kernels::Windows& windows, const kernels::Epilogue& epilogue);

}  // namespace tenon::cpu
