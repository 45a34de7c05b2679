#include <tenon/kernels/elementwise.hpp>
#include <tenon/kernels/matmul.hpp>

#include "kernels/matmul_few_rows.hpp"
#include "kernels/matmul_small.hpp"
#include "kernels/matmul_tiles.hpp"
#include "primitives/elements.cuh"
#include "primitives/launch.cuh"
#include "vendor/cublas.hpp"

namespace tenon::cuda {
namespace {

constexpr int kSide = 16;

struct Matrices {
  explicit Matrices(const Tensor& x)
      : cells(x), rows(x.size(1)), columns(x.size(2)), strides{x.strides()[0], x.strides()[1], x.strides()[2]} {}

  __device__ bool holds(std::int64_t row, std::int64_t column) const { return row < rows && column < columns; }
  __device__ std::int64_t at(std::int64_t item, std::int64_t row, std::int64_t column) const {
    return item * strides[0] + row * strides[1] + column * strides[2];
  }

  DynamicElements cells;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t strides[3];
};

/// An Epilogue whose activation is relu or none.
struct ReluEpilogue {
  DynamicElements bias;
  DynamicElements residual;
  bool rectifies;
};

/// The products that cuBLASLt does not take, which are mostly those of integers, and the smallest. A block makes one
/// square.
template <class C>
__global__ void __launch_bounds__(kSide* kSide)
    multiply(const Matrices out, const Matrices a, const Matrices b, const ReluEpilogue ending) {
  __shared__ C left[kSide][kSide];
  __shared__ C right[kSide][kSide];
  const std::int64_t across = ceilDiv(out.columns, kSide);
  const std::int64_t down = ceilDiv(out.rows, kSide);
  const std::int64_t item = blockIdx.x / across / down;
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  const std::int64_t row = blockIdx.x / across % down * kSide + y;
  const std::int64_t column = blockIdx.x % across * kSide + x;
  C sum = 0;
  for (std::int64_t k = 0; k < a.columns; k += kSide) {
    left[y][x] = a.holds(row, k + x) ? a.cells.get<C>(a.at(item, row, k + x)) : 0;
    right[y][x] = b.holds(k + y, column) ? b.cells.get<C>(b.at(item, k + y, column)) : 0;
    __syncthreads();
    for (int i = 0; i < kSide; ++i) sum = kernels::Add::apply(sum, kernels::Multiply::apply(left[y][i], right[i][x]));
    __syncthreads();
  }
  if (!out.holds(row, column)) return;
  const std::int64_t at = out.at(item, row, column);
  if (ending.bias.data != nullptr) sum = kernels::Add::apply(sum, ending.bias.get<C>(column));
  if (ending.residual.data != nullptr) sum = kernels::Add::apply(sum, ending.residual.get<C>(at));
  out.cells.set(at, ending.rectifies ? kernels::Relu::apply(sum) : sum);
}

template <class C>
bool linear(Context& context, Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  if (multiplyFewRows(context, out, a, b, epilogue)) return true;
  // A thin product is bound by memory, where cuBLASLt has no edge. Nor does it have the other activations.
  const bool prefersTiles = std::min(a.size(2), out.size(2)) <= 256 || epilogue.activation > Activation::Relu;
  const bool fillsPipelines = out.size() >= queueOf(context).multiprocessors() * 128 * 128 && a.size(2) > 128;
  if (prefersTiles && fillsPipelines && multiplyInPipeline(context, out, a, b, epilogue)) return true;
  if (multiplyShallow(context, out, a, b, epilogue) || multiplySmall(context, out, a, b, epilogue)) return true;
  if (prefersTiles && multiplyTiles(context, out, a, b, epilogue)) return true;
  // cuBLASLt takes several launches' time over a shallow float32 product, and one is enough.
  const bool isTiny = out.dtype() == DType::Float32 && a.size(2) <= 4 * kSide && out.size() * a.size(2) <= 1 << 22;
  if (!isTiny && multiplyByCublas(context, out, a, b, epilogue)) return true;
  const bool rectifies = epilogue.activation == Activation::Relu;
  const std::int64_t blocks = out.size(0) * ceilDiv(out.size(1), kSide) * ceilDiv(out.size(2), kSide);
  if (blocks > INT32_MAX || (epilogue.activation != Activation::None && !rectifies)) return false;
  const auto elementsOf = [](const std::optional<Tensor>& x) { return x ? DynamicElements(*x) : DynamicElements(); };
  launch(streamOf(context), multiply<C>, blocks, dim3(kSide, kSide), Matrices(out), Matrices(a), Matrices(b),
         ReluEpilogue{elementsOf(epilogue.bias), elementsOf(epilogue.residual), rectifies});
  return true;
}

template <class C>
bool matmul(Context& context, Tensor& out, const Tensor& a, const Tensor& b) {
  return linear<C>(context, out, a, b, {});
}

const backend::Startup startup([] {
  kernels::registerEach<kernels::Matmul, kernels::Domain::Numbers>(
      kName, []<class T>() { return matmul<kernels::Compute<T>>; });
  kernels::registerEach<kernels::Linear, kernels::Domain::Floats>(
      kName, []<class T>() { return linear<kernels::Compute<T>>; });
});

}  // namespace
}  // namespace tenon::cuda
