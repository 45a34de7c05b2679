#pragma once

#include <string_view>

#include <tenon/backend/dispatch.hpp>

namespace tenon::kernels {

/// Optional. A scatter that folds each item into its entry, in the items' order, as `multiply`, `minimum` or `maximum`
/// would. 16-bit floats are narrowed once. The tensors are as index.hpp has them.
struct ScatterReduce {
  enum class Fold { Multiply, Minimum, Maximum };

  static constexpr std::string_view name = "scatterReduce";
  using Signature = bool(backend::Context&, Tensor& table, const Tensor& items, const Tensor& indices, int axis,
                         Fold fold);
};

}  // namespace tenon::kernels
