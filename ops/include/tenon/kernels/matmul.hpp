#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/epilogue.hpp>

namespace tenon::kernels {

/// `out` is [batch, m, n] and row-major; `a` is [batch, m, k] and `b` is [batch, k, n]. None is empty, and all have
/// one dtype. In each input one of the last two strides is 1 and the other steps over it, even along an extent of 1.
/// A batch stride is not negative, and may be 0.
struct Matmul {
  static constexpr std::string_view name = "matmul";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& a, const Tensor& b);
};

/// An operand of Matmul, as BLAS takes it.
[[nodiscard]] inline bool isRowMajor(const Tensor& x) { return x.strides()[2] == 1 && x.strides()[1] >= x.shape()[2]; }
[[nodiscard]] inline std::int64_t leadingStride(const Tensor& x) {
  return isRowMajor(x) ? x.strides()[1] : std::max(x.strides()[2], x.shape()[1]);
}

/// Optional: Matmul and an epilogue in one pass.
struct Linear {
  static constexpr std::string_view name = "linear";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& a, const Tensor& b, const Epilogue& epilogue);
};

}  // namespace tenon::kernels
