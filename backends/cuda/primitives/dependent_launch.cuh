#pragma once

#include <set>

#include "primitives/launch.cuh"
#include "runtime/device_code.hpp"

// Programmatic dependent launch: in a graph on Hopper or later, a kernel starts while the one before it drains.
namespace tenon::cuda {

/// Every thread of a kernel that `launchEarly` starts calls this, before it writes anything or reads what an earlier
/// kernel may have written. It must not read that by `Packet::loadConstant`, which may be moved ahead.
__device__ inline void awaitEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// The next kernel may start once every block has called this.
__device__ inline void admitNextKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// The kernels that have been given leave to take more than 48 KB of shared memory.
struct WidenedKernels : std::set<const void*> {};

/// It may take as much shared memory as `DeviceLimits` says.
template <class Job>
void launchEarly(CudaQueue& queue, void (*kernel)(Job), dim3 blocks, dim3 threads, int sharedBytes, const Job& job) {
  if (backend::isDryRun()) return;
  const auto* const function = reinterpret_cast<const void*>(kernel);
  const auto& limits = queue.local<DeviceLimits>();
  if (sharedBytes > 48 << 10 && queue.local<WidenedKernels>().insert(function).second)
    check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, limits.sharedBytes));
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const bool isEarly = queue.isCapturing() && limits.architecture >= 90 && !getenv("TE");  // TUNE
  const cudaLaunchConfig_t configuration{blocks,         threads, static_cast<std::size_t>(sharedBytes),
                                         queue.stream(), &early,  isEarly ? 1U : 0U};
  void* parameter = const_cast<Job*>(&job);
  check(cudaLaunchKernelExC(&configuration, function, &parameter));
}

}  // namespace tenon::cuda
