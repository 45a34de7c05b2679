#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

Kernel loadGemm(Node& node) {
  return [alpha = node.number("alpha", 1), beta = node.number("beta", 1), turnsA = node.flag("transA"),
          turnsB = node.flag("transB")](Call& in) {
    const auto scaled = [](const Tensor& x, double factor) {
      return factor == 1 ? x : (isFloat(x.dtype()) ? x : x.to(DType::Float64)) * factor;
    };
    const Tensor product = scaled(
        matmul(turnsA && in[0].rank() > 1 ? in[0].transpose() : in[0], turnsB ? in[1].transpose() : in[1]), alpha);
    return asDType(in.has(2) && beta != 0 ? product + scaled(in[2], beta) : product, in[0].dtype());
  };
}

}  // namespace

Operators matmulOperators() {
  return {
      {"Gemm", {7, 2, 3, loadGemm}},
      {"MatMul", {1, 2, 2, plain([](Call& in) { return matmul(in[0], in[1]); })}},
  };
}

}  // namespace tenon::onnx
