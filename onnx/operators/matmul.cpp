#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// Whether `c` is the same for every row of the product.
bool isBias(const Tensor& c) { return c.rank() < 2 || (c.rank() == 2 && c.size(0) == 1); }

Outputs product(Call& in) { return in.packed(1) != nullptr ? linear(in[0], *in.packed(1)) : matmul(in[0], in[1]); }

Kernel loadGemm(NodeInfo& node) {
  return [alpha = node.number("alpha", 1), beta = node.number("beta", 1), turnsA = node.flag("transA"),
          turnsB = node.flag("transB")](Call& in) {
    const Tensor a = turnsA && in[0].rank() > 1 ? in[0].transpose() : in[0];
    const kernels::PackedWeight* const packed = in.packed(1);
    const Tensor b = packed != nullptr ? Tensor() : turnsB ? in[1].transpose() : in[1];
    const bool adds = in.has(2) && beta != 0;
    if (alpha == 1 && !adds) return asDType(packed != nullptr ? linear(a, *packed) : matmul(a, b), a.dtype());
    if (alpha == 1 && beta == 1 && (packed != nullptr || b.rank() == 2) && isBias(in[2])) {
      const Tensor bias = in[2].reshape({in[2].size()}).expand({packed != nullptr ? packed->shape()[0] : b.size(1)});
      return asDType(packed != nullptr ? linear(a, *packed, bias) : linear(a, b.transpose(), {bias}), a.dtype());
    }

    const auto scaled = [](const Tensor& x, double factor) {
      return factor == 1 ? x : (isFloat(x.dtype()) ? x : x.to(DType::Float64)) * factor;
    };
    const Tensor sums = scaled(packed != nullptr ? linear(widened(a), *packed) : matmul(widened(a), widened(b)), alpha);
    return asDType(adds ? sums + scaled(widened(in[2]), beta) : sums, a.dtype());
  };
}

}  // namespace

Operators matmulOperators() {
  return {
      {"Gemm", {7, 2, 3, loadGemm}},
      {"MatMul", {1, 2, 2, plain(product)}},
  };
}

}  // namespace tenon::onnx
