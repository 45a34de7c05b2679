#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include <tenon/operand.hpp>

namespace tenon {

/// A row-major tensor for a kernel to fill: `out` itself where that is possible.
class DenseResult {
 public:
  DenseResult(std::string_view op, Out out, const Shape& shape, DType dtype, Device device,
              std::initializer_list<const Tensor*> inputs);

  [[nodiscard]] Tensor& tensor() noexcept { return dense_; }

  /// The result, in `out` if there is one.
  [[nodiscard]] Tensor finish();

 private:
  Out out_;
  Tensor dense_;
};

/// That of `linear`'s result, for a weight of any kind. Throws unless x, the weight and the bias fit.
[[nodiscard]] Shape checkedLinearShape(const Tensor& x, const Shape& weight, const std::optional<Tensor>& bias = {});

}  // namespace tenon
