#pragma once

#include <tenon/kernels/resize.hpp>

namespace tenon::cpu {

/// `kernels::Resize` for taps that have no weights, and whose places are in range.
void resizeNearest(const Tensor& out, const Tensor& x, const kernels::ResizeTaps& down,
                   const kernels::ResizeTaps& across);

}  // namespace tenon::cpu
