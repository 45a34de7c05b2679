#pragma once

#include <functional>
#include <string>

#include "onnx/operator.hpp"

namespace tenon::onnx {

using ActivationFunction = std::function<Tensor(const Tensor&)>;

/// The activations that a node names. They take their parameters from two lists, as far as each needs one and the list
/// goes.
class Activations {
 public:
  Activations(Numbers alphas, Numbers betas) : alphas_(std::move(alphas)), betas_(std::move(betas)) {}

  /// The name may be in either case. Throws UnsupportedError.
  [[nodiscard]] ActivationFunction next(std::string name);

 private:
  Numbers alphas_;
  Numbers betas_;
};

}  // namespace tenon::onnx
