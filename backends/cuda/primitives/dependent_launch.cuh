#pragma once

#include <array>
#include <set>

#include "primitives/grid_dependency.cuh"
#include "primitives/launch.cuh"
#include "runtime/device_code.hpp"

// Kernels that, in a graph, start early and fetch their weights while they wait.
namespace tenon::cuda {

/// This is safe before `awaitEarlierKernels`, since every write passes through L2.
__device__ inline void prefetchLine(const void* data) { asm volatile("prefetch.global.L2 [%0];" ::"l"(data)); }

/// Weights that a grid's threads bring into L2 between them, while they wait for the earlier kernels.
struct Prefetch {
  Prefetch() = default;
  explicit Prefetch(const Tensor& weights) {
    constexpr std::int64_t kMaxBytes = 8 << 20;  // A kernel with more runs for long enough to hide the latency.
    const auto [first, last] = weights.layout().span();
    const std::int64_t size = itemSize(weights.dtype());
    if (first != weights.layout().offset || (last - first) * size > kMaxBytes) return;
    data = backend::data(weights);
    bytes = static_cast<int>((last - first) * size);
  }

  __device__ void start() const {
    constexpr int kLineBytes = 128;
    const std::int64_t block = (std::int64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const std::int64_t step = std::int64_t{gridDim.x} * gridDim.y * gridDim.z * blockDim.x * kLineBytes;
#pragma unroll 1
    for (std::int64_t at = (block * blockDim.x + threadIdx.x) * kLineBytes; at < bytes; at += step)
      prefetchLine(data + at);
  }

  const std::byte* data = nullptr;
  int bytes = 0;
};

/// The kernels that have been given leave to take more than 48 KB of shared memory, their static part included.
struct WidenedKernels : std::set<const void*> {};

/// It may take as much shared memory as `DeviceLimits` says. Clusters of several blocks need Hopper or later.
template <class Job>
void launchEarly(CudaQueue& queue, void (*kernel)(Job), dim3 blocks, dim3 threads, int sharedBytes, const Job& job,
                 unsigned clusterBlocks = 1) {
  if (backend::isDryRun()) return;
  const auto* const function = reinterpret_cast<const void*>(kernel);
  const auto& limits = queue.local<DeviceLimits>();
  if (sharedBytes > 32 << 10 && queue.local<WidenedKernels>().insert(function).second) {
    cudaFuncAttributes known{};
    check(cudaFuncGetAttributes(&known, function));
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               limits.sharedBytes - static_cast<int>(known.sharedSizeBytes)));
  }
  std::array<cudaLaunchAttribute, 2> attributes{};
  cudaLaunchConfig_t configuration{blocks,         threads,           static_cast<std::size_t>(sharedBytes),
                                   queue.stream(), attributes.data(), 0};
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes[configuration.numAttrs].id = id;
    return attributes[configuration.numAttrs++].val;
  };
  if (queue.isCapturing() && limits.architecture >= 90)
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  if (clusterBlocks > 1) add(cudaLaunchAttributeClusterDimension).clusterDim = {clusterBlocks, 1, 1};
  void* parameter = const_cast<Job*>(&job);
  check(cudaLaunchKernelExC(&configuration, function, &parameter));
}

}  // namespace tenon::cuda
