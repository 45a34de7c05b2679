#pragma once

#include <tenon/kernels/conv.hpp>

namespace tenon::cpu {

/// For a float32 channels-last result, with panels of [groups, panels, depth, width]. False if it does not suit or
/// would not pay, and if a result is not finite, since it may then be NaN where the plain sum is infinite. Not for a
/// dry run.
[[nodiscard]] bool convolveByWinograd(const Tensor& out, const Tensor& x, const Tensor& panels,
                                      const kernels::Windows& windows, const kernels::Epilogue& epilogue);

}  // namespace tenon::cpu
