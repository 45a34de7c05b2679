#pragma once

#include <cstdint>

#include <tenon/kernels/conv.hpp>
#include <tenon/ops/rnn.hpp>

// What other kernels call of the vector code that is compiled without contraction.
namespace tenon::cpu {

/// Some units of one sequence at one step.
struct ExactUnits {
  std::int64_t count;
  const float* inputs;
  std::int64_t gateStride;  ///< Of the inputs.
  std::array<const float*, 4> recurrent;
  const float* resetBias;
  const float* previous;
  float* hidden;
  float* cell;
};

struct ExactKernels {
  void (*advance)(Cell, const ExactUnits&);
  /// For plain images, and float32 row-major filters of [taps..., channels].
  void (*convolveDepthwise)(const Tensor& sums, const Tensor& x, const Tensor& filters, const kernels::Windows&);
};

/// Filled while the library loads.
[[nodiscard]] inline ExactKernels& exactKernels() {
  static constinit ExactKernels instance{};
  return instance;
}

}  // namespace tenon::cpu
