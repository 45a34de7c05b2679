#pragma once

#include <memory>
#include <string>

#include <tenon/device.hpp>

#include "runtime/runtime.hpp"

namespace tenon::cuda {

/// Compiled source, loaded for one GPU.
class Library {
 public:
  /// False for a GPU that is newer than NVRTC.
  [[nodiscard]] static bool compilesFor(int device);

  /// The source may include "fusion/nvrtc/fused.cuh". Its functions are for the device unless they say otherwise, and a
  /// product is never contracted with a sum. The libraries that were used last are kept, and their code is cached on
  /// disk.
  [[nodiscard]] static std::shared_ptr<const Library> compile(Device device, const std::string& source);

  Library(int device, const std::string& image);
  /// Waits for the device, which may still be running its kernels.
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  /// One that is `extern "C"`.
  [[nodiscard]] cudaKernel_t kernel(const char* name) const;

 private:
  int device_;
  Owned<cudaLibrary_t, cudaLibraryUnload> handle_;
};

}  // namespace tenon::cuda
