#pragma once

#include <string_view>

#include <tenon/backend/dispatch.hpp>

namespace tenon::kernels {

/// Optional: a softmax along the middle axis of [outer, count, inner], which is otherwise transposed into rows. `out`
/// and `x` are row-major, of one dtype and not empty.
template <bool Logarithm>
struct SoftmaxColumnsOf {
  static constexpr std::string_view name = Logarithm ? "logSoftmaxColumns" : "softmaxColumns";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x);
};

}  // namespace tenon::kernels
