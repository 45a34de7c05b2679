#pragma once

#include <tenon/kernels/conv.hpp>

// Products that are bound by reading their operands, which they therefore do in the order of memory, with no packing:
// those of a few rows, of one column, and of tiny matrices. Each gives false unless its operands, which are those of
// the slots, are of that kind.
namespace tenon::cpu {

[[nodiscard]] bool multiplyFewRows(Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue);

/// A 1-D convolution that has a few places.
[[nodiscard]] bool convolveFewPlaces(Tensor& out, const Tensor& x, const Tensor& weight,
                                     const kernels::Windows& windows, const kernels::Epilogue& epilogue);

}  // namespace tenon::cpu
