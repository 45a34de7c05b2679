#pragma once

#include <string_view>

#include <tenon/kernels/domain.hpp>
#include <tenon/tensor.hpp>

/// The dtype of a result, which never depends on the backend.
namespace tenon {

/// The dtype that holds both. Throws DTypeError if there is none.
[[nodiscard]] DType promote(std::string_view op, DType a, DType b);

/// The dtype in which an op over `domain` works on operands of `dtype`. Throws DTypeError if there is none.
[[nodiscard]] DType workingDType(std::string_view op, kernels::Domain domain, DType dtype);

/// The dtype in which sums of a float dtype are kept.
[[nodiscard]] inline DType wideDType(DType dtype) { return dtype == DType::Float64 ? dtype : DType::Float32; }

/// `x` if it has that dtype already.
[[nodiscard]] inline Tensor asDType(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : x.to(dtype); }

/// For indices and lengths: a huge unsigned one must stay out of range, rather than wrap to a negative one.
[[nodiscard]] Tensor saturatedToInt64(const Tensor& integers);

/// `x` in row-major order and that dtype, with one copy at most.
[[nodiscard]] inline Tensor asDense(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x.contiguous() : x.to(dtype);
}

}  // namespace tenon
