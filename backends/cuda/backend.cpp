#include <cublasLt.h>
#include <fmt/format.h>

#include <tenon/error.hpp>
#include <tenon/registry/module.hpp>

#include "runtime/device_code.hpp"
#include "runtime/queue.hpp"
#include "vendor/cudnn_access.hpp"

namespace tenon::cuda {
namespace {

std::string cudaVersionText(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::string libraryVersionText(std::size_t version) {
  return fmt::format("{}.{}.{}", version / 10000, version % 10000 / 100, version % 100);
}

cudaDeviceProp propertiesOf(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device));
  return properties;
}

std::string whyUnusable(cudaError_t status) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0 || status == cudaErrorStubLibrary) return "no NVIDIA driver is installed; install one, or use cpu";
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver supports CUDA {}, and this module needs {}; update the driver",
                       cudaVersionText(driver), CUDART_VERSION / 1000);
  }
  if (status == cudaErrorNoDevice) return "the NVIDIA driver finds no GPU; check CUDA_VISIBLE_DEVICES, or use cpu";
  return fmt::format("CUDA did not start: {}", cudaGetErrorString(status));
}

class CudaBackend final : public backend::Backend {
 public:
  [[nodiscard]] Traits traits() const override { return {.captures = true, .strict = true, .exact = true}; }

  [[nodiscard]] int deviceCount() const override {
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
      throw DeviceError("cuda: " + whyUnusable(status));
    }
    return count;
  }

  [[nodiscard]] std::string describe(int device) const override { return propertiesOf(device).name; }

  [[nodiscard]] std::int64_t memoryBytes(int device) const override {
    return static_cast<std::int64_t>(propertiesOf(device).totalGlobalMem);
  }

  [[nodiscard]] std::vector<LibraryInfo> libraries() const override {
    int driver = 0;
    int runtime = 0;
    check(cudaDriverGetVersion(&driver));
    check(cudaRuntimeGetVersion(&runtime));
    std::vector<LibraryInfo> libraries{{"CUDA driver", cudaVersionText(driver)},
                                       {"CUDA runtime", cudaVersionText(runtime)},
                                       {"cuBLASLt", libraryVersionText(cublasLtGetVersion())}};
    if (const auto version = cudnnVersion()) libraries.push_back({"cuDNN", libraryVersionText(*version)});
    return libraries;
  }

  [[nodiscard]] void* allocate(int device, MemoryKind kind, std::size_t bytes) override {
    const DeviceScope scope(device);
    try {
      if (kind == MemoryKind::Pinned) return makeMappedMemory(bytes).release();
      void* data = nullptr;
      check(cudaMalloc(&data, bytes));
      return data;
    } catch (const OutOfMemoryError&) {
      return nullptr;
    }
  }

  void release(int device, MemoryKind kind, void* data) noexcept override {
    cleanUpOn(device, [&] { check(kind == MemoryKind::Pinned ? cudaFreeHost(data) : cudaFree(data)); });
  }

  [[nodiscard]] std::unique_ptr<backend::Queue> makeQueue(int device) override {
    requireCodeFor(device);  // Opening a device makes its default queue, so such a one never opens.
    return std::make_unique<CudaQueue>(device);
  }
};

std::unique_ptr<backend::Backend> makeBackend() { return std::make_unique<CudaBackend>(); }

const Registrar<backend::MakeBackend> backendRegistrar(kName, makeBackend);

}  // namespace
}  // namespace tenon::cuda

const tenon::registry::Module* tenonBackendModule() { return tenon::registry::localModule({.supportsDryRun = true}); }
