#include <tenon/kernels/search.hpp>
#include <tenon/ops/reduce.hpp>

#include "primitives/launch.cuh"

namespace tenon::cuda {
namespace {

struct WritePosition {
  __device__ void operator()(std::int64_t i) const {
    if (mask[i] != 0) positions[counts[i] - 1] = i;
  }
  std::int64_t* positions;
  const std::uint8_t* mask;
  const std::int64_t* counts;  ///< Of the true ones up to each.
};

bool nonzero(Context& context, Tensor& positions, const Tensor& mask) {
  const Tensor& counts = context.read(cumulativeSum(mask, 0));
  launchEach(streamOf(context), mask.size(),
             WritePosition{backend::data<std::int64_t>(positions), backend::data<std::uint8_t>(mask),
                           backend::data<std::int64_t>(counts)});
  return true;
}

/// A block takes a list, a tile of boxes at a time. It settles the tile in shared memory, and the boxes that are kept
/// there then suppress later ones.
template <class T>
__global__ void __launch_bounds__(kBlock) suppress(std::uint8_t* isKept, const kernels::Box<T>* boxes,
                                                   std::int64_t count, T threshold, std::int64_t maxCount) {
  __shared__ kernels::Box<T> tile[kBlock];
  __shared__ bool isLeft[kBlock];
  isKept += blockIdx.x * count;
  boxes += blockIdx.x * count;
  const auto own = static_cast<int>(threadIdx.x);
  std::int64_t kept = 0;
  for (std::int64_t first = 0; first < count; first += kBlock) {
    const bool isInside = first + own < count;
    isLeft[own] = isInside && kept < maxCount && isKept[first + own] != 0;
    if (isInside) tile[own] = boxes[first + own];
    __syncthreads();
    for (int i = 0; i < kBlock; ++i) {
      if (!isLeft[i]) continue;  // It is final, and so the same for every thread.
      ++kept;
      if (own > i && isLeft[own] && (kept == maxCount || tile[i].suppresses(tile[own], threshold))) isLeft[own] = false;
      __syncthreads();
    }
    if (isInside) isKept[first + own] = isLeft[own];
    for (std::int64_t later = first + kBlock + own; later < count && kept < maxCount; later += kBlock) {
      const kernels::Box<T> box = boxes[later];
      bool stays = isKept[later] != 0;
      for (int i = 0; i < kBlock && stays; ++i) stays = !(isLeft[i] && tile[i].suppresses(box, threshold));
      isKept[later] = stays;
    }
    __syncthreads();
  }
}

template <class T>
bool nms(Context& context, Tensor& isKept, const Tensor& boxes, double threshold, std::int64_t maxCount) {
  launch(streamOf(context), suppress<T>, boxes.size(0), kBlock, backend::data<std::uint8_t>(isKept),
         backend::data<kernels::Box<T>>(boxes), boxes.size(1), static_cast<T>(threshold), maxCount);
  return true;
}

const backend::Registrar<kernels::Nonzero> nonzeroRegistrar(kName, {DType::Bool}, nonzero);
const backend::Registrar<kernels::Nms> floatRegistrar(kName, {DType::Float32}, nms<float>);
const backend::Registrar<kernels::Nms> doubleRegistrar(kName, {DType::Float64}, nms<double>);

}  // namespace
}  // namespace tenon::cuda
