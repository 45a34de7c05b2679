#include <algorithm>
#include <string>

#include <tenon/error.hpp>

#include "runtime/device_code.hpp"
#include "runtime/runtime.hpp"

namespace tenon::cuda {
namespace {

/// It is compiled for the same GPUs as every other kernel.
__global__ void probe() {}

std::string capabilityText(int architecture) {
  return std::to_string(architecture / 10) + "." + std::to_string(architecture % 10);
}

}  // namespace

int architectureOf(int device) {
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return major * 10 + minor;
}

DeviceLimits::DeviceLimits() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, probe));
  architecture = attributes.ptxVersion;
  int device = 0;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&sharedBytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  // Code for an older generation keeps to what the least of that has, so that a newer GPU can test it.
  if (architecture < 90 && architecture / 10 < architectureOf(device) / 10)
    sharedBytes = std::min(sharedBytes, architecture < 80 ? 64 << 10 : 99 << 10);
}

// The driver is asked, since only it knows whether it can compile the module's PTX.
void requireCodeFor(int device) {
  const DeviceScope scope(device);
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, probe);
  if (status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction &&
      status != cudaErrorUnsupportedPtxVersion && status != cudaErrorJitCompilerNotFound &&
      status != cudaErrorJitCompilationDisabled) {
    return check(status);
  }
  forgetLastError();
  std::string built;
  for (const int code : {__CUDA_ARCH_LIST__}) built += (built.empty() ? "" : ", ") + capabilityText(code / 10);
  const int own = architectureOf(device);
  throw DeviceError("cuda: the module has no code that GPU " + std::to_string(device) + " can run (" +
                    cudaGetErrorName(status) + "): its compute capability is " + capabilityText(own) +
                    ", and the module was built for " + built + "; build it with " + std::to_string(own) +
                    " in the Meson option gpu_archs, or use cpu");
}

}  // namespace tenon::cuda
