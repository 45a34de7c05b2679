#include <tenon/ops/activation.hpp>
#include <tenon/ops/elementwise.hpp>

#include "ops/activate.hpp"

namespace tenon {

void activate(Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::None: break;
    case Activation::Relu: relu(x, x); break;
    case Activation::Gelu: gelu(x, x); break;
    case Activation::GeluTanh: geluTanh(x, x); break;
    case Activation::Silu: silu(x, x); break;
    case Activation::Sigmoid: sigmoid(x, x); break;
    case Activation::Tanh: tanh(x, x); break;
    case Activation::HardSwish: hardSwish(x, x); break;
    case Activation::Relu6: clip(x, 0, 6, x); break;
  }
}

}  // namespace tenon
