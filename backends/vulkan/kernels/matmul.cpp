#include <tenon/kernels/domain.hpp>
#include <tenon/kernels/matmul.hpp>

#include "kernels/product.hpp"
#include "kernels/project.hpp"

namespace tenon::vulkan {
namespace {

constexpr std::int64_t kFewRows = 8;

/// For `x` of [batch, rows, depth].
shaders::ProductOperand operandOf(Context& context, Tensor x) {
  const bool isShared = x.strides()[0] == 0 || x.size(0) == 1;
  if (isShared) x = x.slice(0, {.stop = 1});
  if (usesMatrices(context, x.dtype()))
    x = x.strides()[2] == 1 ? inPackets(context, x) : inPackets(context, x.transpose()).transpose();
  return {x, isShared ? 0 : x.strides()[0], x.strides()[1], x.strides()[2]};
}

bool linear(Context& context, Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  const DType dtype = out.dtype();
  requireArithmetic(context, kernels::Matmul::name, dtype);
  if (arithmeticOf(dtype) == Arithmetic::Float32 && out.size(0) == 1 && out.size(1) <= kFewRows &&
      a.strides()[2] == 1 && b.strides()[1] == 1) {
    return project(context, out, a[0],
                   {.count = 1,
                    .weights = {b[0].transpose()},
                    .biases = {epilogue.bias},
                    .residual = epilogue.residual,
                    .activation = epilogue.activation});
  }
  (usesMatrices(context, dtype) ? multiplyOnMatrices : multiplyScalars)(
      context, {.dtype = dtype,
                .activation = epilogue.activation,
                .batch = out.size(0),
                .arguments = {.left = operandOf(context, a),
                              .right = operandOf(context, b.transpose()),
                              .results = out,
                              .bias = epilogue.bias,
                              .residual = epilogue.residual,
                              .batchStride = out.size(1) * out.size(2),
                              .itemStride = out.size(2),
                              .columnStride = 1,
                              .rows = out.size(1),
                              .columns = out.size(2),
                              .depth = a.size(2)}});
  return true;
}

bool matmul(Context& context, Tensor& out, const Tensor& a, const Tensor& b) { return linear(context, out, a, b, {}); }

const Registrar<kernels::Matmul> matmulRegistrar(kName, dtypesOf(kernels::Domain::Numbers), matmul);
const Registrar<kernels::Linear> linearRegistrar(kName, kPacketDTypes, linear);

}  // namespace
}  // namespace tenon::vulkan
