// Ops that allocate their results hide an overrun in the allocator's rounding, so their kernels are called directly.

#include <tenon/kernels/conv.hpp>
#include <tenon/kernels/index.hpp>
#include <tenon/kernels/random.hpp>
#include <tenon/kernels/reduce.hpp>
#include <tenon/kernels/sort.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using backend::dispatch;
using backend::tryDispatch;

constexpr auto kOrBase = backend::Otherwise::BaseOrCompose;

void expectContained(const Shape& shape, DType dtype, const std::function<void(Tensor&)>& write,
                     Location where = Location::current()) {
  for (const Arrangement arrangement : {Arrangement::Contiguous, Arrangement::Offset}) {
    Guarded out(shape, dtype, arrangement);
    write(out.view);
    out.expectIntact(where);
  }
}

TEST_CASE("kernels write nothing outside their results", "[guards]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const int n = GENERATE(1, 13, 72);
  CAPTURE(dtype, n);
  const Tensor x = sample({3, n}, dtype);
  const Tensor indices = zeros({3, n}, like(Int64));
  for (const Tensor& folded : {x.view({3, n, 1}), x.view({1, 3, n})}) {
    const Shape shape{folded.size(0), folded.size(2)};
    kernels::Reductions::forEach([&]<class Op>(Op) {
      const DType result = Op::name.starts_with("arg")              ? Int64
                           : Op::name == "any" || Op::name == "all" ? DType::Bool
                                                                    : dtype;
      const Tensor center = zeros(shape, like(dtype == Float64 ? Float64 : Float32));
      expectContained(shape, result, [&](Tensor& out) { dispatch<Op>(dtype, out, folded, center, 1); });
    });
    expectContained(folded.shape(), dtype,
                    [&](Tensor& out) { tryDispatch<kernels::Cumsum, kOrBase>(dtype, out, folded); });
  }
  expectContained({3, 1}, Int64, [&](Tensor& out) { tryDispatch<kernels::Argsort, kOrBase>(dtype, out, x, false); });
  expectContained({3, n}, dtype, [&](Tensor& out) {
    dispatch<kernels::Gather>(dtype, out, x, indices, 1, "gather");
    tryDispatch<kernels::Normal, kOrBase>(dtype, out, kernels::Normal{{}, 0, 1}, 1, 0);
    scatterAdd(x, indices - 1, x, 1, out);
    softmax(x, -1, out);
    logSoftmax(x, -1, out);
    layerNorm(x, {}, out);
    rmsNorm(x, {}, out);
    matmul(x, sample({n, n}, dtype), out);
    linear(x, sample({n, n}, dtype), {x[0], Activation::Relu}, out);
  });
}

TEST_CASE("a convolution writes nothing outside its result", "[guards][conv]") {
  const DType dtype = GENERATE(from_range(kFloats));
  const int n = GENERATE(1, 13, 72);
  CAPTURE(dtype, n);
  const Tensor x = sample({3, n}, dtype);
  expectContained({1, 3, n}, dtype, [&](Tensor& out) {
    const kernels::Windows same{.kernel = {3}, .stride = {1}, .dilation = {1}, .before = {1}, .after = {1}};
    tryDispatch<kernels::Conv>(dtype, out, x.unsqueeze(0), sample({3, 3, 3}, dtype), same, 1, {});
  });
}

}  // namespace
}  // namespace tenon::test
