#include <tenon/kernels/matmul.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/matmul.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/activate.hpp"
#include "ops/promotion.hpp"
#include "ops/results.hpp"

namespace tenon {
namespace {

Shape batchOf(const Tensor& matrices) { return {matrices.shape().begin(), matrices.shape().end() - 2}; }

/// `x`, of rank 3, with the strides that the kernels are promised, if its memory allows them.
std::optional<Tensor> withKernelStrides(const Tensor& x) {
  Layout layout = x.layout();
  const Shape& shape = layout.shape;
  if (shape[0] == 1) layout.strides[0] = 0;
  if (layout.strides[0] < 0) return std::nullopt;
  for (const auto& [inner, outer] : {std::pair{2, 1}, std::pair{1, 2}}) {
    if (shape[inner] > 1 && layout.strides[inner] != 1) continue;
    if (shape[outer] > 1 && layout.strides[outer] < shape[inner]) continue;
    layout.strides[inner] = 1;
    if (shape[outer] == 1) layout.strides[outer] = shape[inner];
    return x.withLayout(layout);
  }
  return std::nullopt;
}

Tensor kernelOperand(const Tensor& x, const Shape& shape) {
  const Tensor stack = x.reshape(shape);
  if (auto ready = withKernelStrides(stack)) return *ready;
  const Tensor distinct = stack.strides()[0] == 0 ? stack.slice(0, {.stop = 1}) : stack;
  return withKernelStrides(distinct.clone().expand(shape)).value();  // NOLINT(bugprone-unchecked-optional-access)
}

struct Product {
  Tensor out;
  Tensor a;
  Tensor b;
};

/// Makes one batch of products out of matrices whose leading axes broadcast to `batch`.
Product asProduct(const Tensor& out, const Tensor& a, const Tensor& b, const Shape& batch) {
  const std::int64_t count = batch.product();
  const std::int64_t m = a.size(-2);
  const std::int64_t k = a.size(-1);
  const std::int64_t n = b.size(-1);
  // One tall product beats a batch of short ones, unless stacking them takes a copy that the batch would not.
  const bool stacks = a.rank() == 2 || m == 1 || a.strides()[-3] == m * a.strides()[-2];
  if (b.size() == k * n && (stacks || !withKernelStrides(a.reshape({count, m, k})))) {
    return {out.view({1, count * m, n}), kernelOperand(a, {1, count * m, k}), kernelOperand(b, {1, k, n})};
  }
  const auto stacked = [&](const Tensor& x) {
    Shape shape = batch;
    shape.append(x.size(-2));
    shape.append(x.size(-1));
    return kernelOperand(x.expand(shape), {count, x.size(-2), x.size(-1)});
  };
  return {out.view({count, m, n}), stacked(a), stacked(b)};
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Out out) {
  constexpr std::string_view kOp = "matmul";
  requireSameDevice(kOp, a, b);
  if (a.rank() == 0 || b.rank() == 0)
    fail<ShapeError>(kOp, "an operand has no axes: a is {}, b is {}", a.shape(), b.shape());
  const Tensor left = a.rank() == 1 ? a.unsqueeze(0) : a;
  const Tensor right = b.rank() == 1 ? b.unsqueeze(1) : b;
  if (left.size(-1) != right.size(-2)) {
    fail<ShapeError>(kOp, "inner sizes differ: a is {}, b is {}", a.shape(), b.shape());
  }
  const DType dtype = workingDType(kOp, kernels::Domain::Numbers, promote(kOp, a.dtype(), b.dtype()));
  const Shape batch = broadcastShapes(kOp, batchOf(left), batchOf(right));
  Shape shape = batch;
  if (a.rank() > 1) shape.append(a.size(-2));
  if (b.rank() > 1) shape.append(b.size(-1));

  DenseResult result(kOp, out, shape, dtype, a.device(), {&a, &b});
  if (a.size() == 0 || b.size() == 0) {
    result.tensor().fill(0);
  } else {
    Product product = asProduct(result.tensor(), asDType(left, dtype), asDType(right, dtype), batch);
    backend::dispatch<kernels::Matmul>(dtype, product.out, product.a, product.b);
  }
  return result.finish();
}

Shape checkedLinearShape(const Tensor& x, const Shape& weight, const std::optional<Tensor>& bias) {
  constexpr std::string_view kOp = "linear";
  if (x.rank() == 0 || weight.size() != 2 || x.size(-1) != weight[1])
    fail<ShapeError>(kOp, "x is {} and the weight {}; they must be [..., inputs] and [outputs, inputs]", x.shape(),
                     weight);
  if (bias) requireSameDevice(kOp, x, *bias);
  if (bias && bias->shape() != Shape{weight[0]})
    fail<ShapeError>(kOp, "the bias is {} but the weight is {}", bias->shape(), weight);
  Shape shape = x.shape();
  shape[-1] = weight[0];
  return shape;
}

Tensor linear(const Tensor& x, const Tensor& weight, const LinearOptions& options, Out out) {
  constexpr std::string_view kOp = "linear";
  const auto& [bias, activation] = options;
  requireSameDevice(kOp, x, weight);
  const Shape shape = checkedLinearShape(x, weight.shape(), bias);
  DType dtype = promote(kOp, x.dtype(), weight.dtype());
  if (bias) dtype = promote(kOp, dtype, bias->dtype());
  const bool keepsIntegers = activation == Activation::None || activation == Activation::Relu;
  dtype = workingDType(kOp, keepsIntegers ? kernels::Domain::Numbers : kernels::Domain::Floats, dtype);

  DenseResult result(kOp, out, shape, dtype, x.device(), {&x, &weight, bias ? &*bias : nullptr});
  Tensor& y = result.tensor();
  const Tensor a = asDType(x, dtype);
  const Tensor b = asDType(weight, dtype).transpose();
  if (bias && a.size() > 0 && b.size() > 0) {
    const Tensor rows = a.rank() == 1 ? a.unsqueeze(0) : a;
    Product product = asProduct(y, rows, b, batchOf(rows));
    const Tensor offsets = asDense(*bias, dtype);
    const auto fuse = [&](Activation part) {
      return backend::tryDispatch<kernels::Linear>(dtype, product.out, product.a, product.b, {offsets, part});
    };
    if (fuse(activation)) return result.finish();
    if (activation == Activation::None || !fuse(Activation::None)) {
      if (isFloat(dtype) && itemSize(dtype) == 2) {  // Adding the bias to the product would round twice.
        y.copyCast(linear(a.to(DType::Float32), weight, options));
        return result.finish();
      }
      backend::dispatch<kernels::Matmul>(dtype, product.out, product.a, product.b);
      y += offsets;
    }
  } else {
    matmul(a, b, y);
    if (bias) y += *bias;
  }
  activate(y, activation);
  return result.finish();
}

}  // namespace tenon
