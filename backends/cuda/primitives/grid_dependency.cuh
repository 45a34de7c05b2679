#pragma once

// A kernel's side of programmatic dependent launch: on Hopper or later, it starts while the one before it drains.
namespace tenon::cuda {

/// Every thread of a kernel that may start early calls this, before it writes anything or reads what an earlier kernel
/// may have written. It must not read that by `Packet::loadConstant`, which may be moved ahead.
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

}  // namespace tenon::cuda
