#include "primitives/pipeline.cuh"

#include "runtime/runtime.hpp"

namespace tenon::cuda {
namespace {

/// Its bound tells the host which target the driver has loaded.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__global__ void __launch_bounds__(kGroupThreads) probe() {}
#else
__global__ void probe() {}
#endif

}  // namespace

Pipelines::Pipelines() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, probe));
  areThere = attributes.maxThreadsPerBlock == kGroupThreads;
}

}  // namespace tenon::cuda
