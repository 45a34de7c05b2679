#pragma once

#include <tenon/kernels/reduce.hpp>

// The reductions that round, as exact mode composes them. Each takes row-major rows of float32 or float64, which are
// not empty, and gives a column. `divisor` is as a kernel gets it.
namespace tenon {

[[nodiscard]] Tensor reduceExactly(kernels::Sum op, const Tensor& rows, double divisor = 1);
[[nodiscard]] Tensor reduceExactly(kernels::Mean op, const Tensor& rows, double divisor);
[[nodiscard]] Tensor reduceExactly(kernels::Var op, const Tensor& rows, double divisor);
[[nodiscard]] Tensor reduceExactly(kernels::Std op, const Tensor& rows, double divisor);
[[nodiscard]] Tensor reduceExactly(kernels::LogSumExp op, const Tensor& rows, double divisor);
[[nodiscard]] Tensor reduceExactly(kernels::Prod op, const Tensor& rows, double divisor);

/// The greatest of 0 and -0 is either, by the order of the comparisons. So in exact mode this makes it 0, in place.
Tensor withOneZero(Tensor extremes);

}  // namespace tenon
