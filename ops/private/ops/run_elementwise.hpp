#pragma once

#include <array>
#include <span>
#include <string_view>

#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/elementwise.hpp>

namespace tenon {

/// An element-wise slot, as values.
struct ElementwiseOp {
  std::string_view name;
  kernels::Domain domain;
  std::size_t conditions;
  std::size_t parameters;
  bool givesBool;
  void (*dispatch)(DType, Tensor& out, std::span<const Operand> inputs);
};

/// Broadcasts, promotes, makes or checks the output, and dispatches.
Tensor runElementwise(const ElementwiseOp& op, std::span<Operand> inputs, Out out);

template <class Op>
Tensor run(std::array<Operand, Op::kArity> inputs, Out out) {
  static constexpr ElementwiseOp kOp{Op::name,
                                     Op::kDomain,
                                     Op::kConditions,
                                     Op::kParameters,
                                     kernels::kGivesBool<Op>,
                                     [](DType dtype, Tensor& result, std::span<const Operand> operands) {
                                       backend::dispatch<Op>(dtype, result, operands);
                                     }};
  return runElementwise(kOp, inputs, out);
}

}  // namespace tenon
