#pragma once

#include <tenon/kernels/exact/functions.hpp>
#include <tenon/kernels/exact/sums.hpp>
#include <tenon/kernels/rnn.hpp>

// A recurrent layer's step with the bits of its composition, for kernels that do a whole sequence at once.
namespace tenon::kernels::exact {

/// Whether each step is one product of one block.
[[nodiscard]] inline bool hasSimpleSteps(const RnnLayer& layer) {
  return layer.cell != Cell::GruResetBefore && layer.units() <= kDotBlock;
}

/// A unit's next hidden value. `input(g)` is the input's part in gate `g`, and `recurrent(g)` the hidden state's.
template <Cell C, class Input, class Recurrent>
TENON_HOST_DEVICE float advance(const Input& input, const Recurrent& recurrent, float resetBias, float hidden,
                                float& cell) {
  const auto gate = [&](int g) { return input(g) + recurrent(g); };
  if constexpr (C == Cell::Lstm) {
    cell = sigmoid(gate(1)) * cell + sigmoid(gate(0)) * tanh(gate(2));
    return sigmoid(gate(3)) * tanh(cell);
  } else if constexpr (C == Cell::Gru) {
    const float fresh = tanh(input(2) + sigmoid(gate(0)) * (0.0F + recurrent(2) + resetBias));
    return fresh + sigmoid(gate(1)) * (hidden - fresh);
  } else {
    return C == Cell::Tanh ? tanh(gate(0)) : Relu::apply(gate(0));
  }
}

}  // namespace tenon::kernels::exact
