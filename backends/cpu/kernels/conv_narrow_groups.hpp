#pragma once

#include <tenon/kernels/conv.hpp>

// A convolution whose groups are so narrow that several fit a vector, and a product for each would leave lanes idle.
namespace tenon::cpu {

/// `weight` is the slot's.
[[nodiscard]] bool hasNarrowGroups(const Tensor& weight, std::int64_t groups);

/// The images are plain, and `filters` is a float32 row-major [1, channels of a group, kernel..., outputs]. Not for a
/// dry run.
void convolveNarrowGroups(const Tensor& out, const Tensor& x, const Tensor& filters, const kernels::Windows& windows,
                          const kernels::Epilogue& epilogue);

}  // namespace tenon::cpu
