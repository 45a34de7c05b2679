// The element-wise ops and the sums of exact mode.

#include <tenon/kernels/exact/elementwise.hpp>
#include <tenon/kernels/exact/sums.hpp>

#include "kernels/elementwise.cuh"

namespace tenon::cuda {
namespace {

using backend::Exact;
using kernels::exact::BlockSums;

/// Keeps an op's kernels apart from those that are compiled with contraction, which would otherwise share their names.
template <class Op>
struct Uncontracted : Op {};

/// A warp takes a block.
template <class T>
struct SumBlock {
  __device__ void operator()(std::int64_t thread) const {
    static_assert(BlockSums::kLanes == 32);
    const std::int64_t block = thread / 32;
    const std::int64_t first = block % blocks * BlockSums::kLength;
    const T* const terms = x + block / blocks * count + first;
    const auto length = static_cast<int>(std::min(count - first, std::int64_t{BlockSums::kLength}));
    T sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x % 32; i < length; i += 32) sum += terms[i];
#pragma unroll
    for (int half = 16; half > 0; half /= 2) sum += __shfl_down_sync(~0U, sum, half);
    if (threadIdx.x % 32 == 0) out[block] = sum;
  }

  T* out;
  const T* x;
  std::int64_t count;
  std::int64_t blocks;
};

template <class T>
bool blockSums(Context& context, Tensor& out, const Tensor& x) {
  launchEach(streamOf(context), 32 * out.size(),
             SumBlock<T>{backend::data<T>(out), backend::data<T>(x), x.size(1), out.size(1)});
  return true;
}

template <class Op>
void registerOp() {
  kernels::registerEach<Exact<Op>, kernels::Domain::Floats>(
      kName, []<class T>() { return map<Uncontracted<Op>, T, /*HasPackets=*/false>; });
}

const backend::Startup startup([] { kernels::exact::Ops::forEach([]<class Op>(Op) { registerOp<Op>(); }); });
const Registrar<Exact<BlockSums>> floatSums(kName, {DType::Float32}, blockSums<float>);
const Registrar<Exact<BlockSums>> doubleSums(kName, {DType::Float64}, blockSums<double>);

}  // namespace
}  // namespace tenon::cuda
