#include <tenon/kernels/elementwise_loop.hpp>

#include "fusion/program.hpp"

namespace tenon::vulkan {
namespace {

void applyOp(const Context& context, std::string_view op, DType compute, DType result, const Tensor& out,
             std::span<const Operand> inputs) {
  using enum kernels::FusedProgram::Kind;
  requireArithmetic(context, op, compute);
  kernels::FusedProgram program{.loop = programLoop(kernels::elementwiseLoop(out, inputs))};
  const auto add = [&values = program.values](kernels::FusedProgram::Value value) {
    values.push_back(std::move(value));
    return values.size() - 1;
  };
  const auto as = [&](DType dtype, std::size_t value) {
    return program.values[value].dtype == dtype ? value : add({.kind = Cast, .dtype = dtype, .operands = {value}});
  };
  std::vector<std::byte*> tensors{backend::data(out)};
  std::vector<std::size_t> operands;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].isTensor()) {
      const std::size_t loaded = add({Load, inputs[i].tensor().dtype(), tensors.size()});
      program.loop.strides[tensors.size()] = program.loop.strides[i + 1];
      tensors.push_back(backend::data(inputs[i].tensor()));
      operands.push_back(as(compute, loaded));
    } else {
      operands.push_back(add({.kind = Constant, .dtype = compute, .scalar = inputs[i].scalar()}));
    }
  }
  const std::size_t applied = add({.kind = Apply, .dtype = result, .op = op, .operands = std::move(operands)});
  program.stores = {as(out.dtype(), applied)};
  runProgram(context, program, tensors);
}

template <class Op, class T>
bool elementwise(Context& context, Tensor& out, std::span<const Operand> inputs) {
  applyOp(context, Op::name, kDTypeOf<T>, kernels::kGivesBool<Op> ? DType::Bool : kDTypeOf<T>, out, inputs);
  return true;
}

const backend::Startup elementwiseStartup([] {
  kernels::registerEach<kernels::RequiredElementwiseOps>(
      kName, []<class Op, class T>() { return elementwise<Op, kernels::Compute<T>>; });
});

}  // namespace
}  // namespace tenon::vulkan
