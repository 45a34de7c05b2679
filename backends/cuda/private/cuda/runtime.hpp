#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

// The CUDA runtime, with its statuses checked and its handles owned.
namespace tenon::cuda {

inline constexpr const char* kName = "cuda";

/// Throws OutOfMemoryError or BackendError, and clears the runtime's last error.
[[noreturn]] void throwStatus(cudaError_t status);

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throwStatus(status);
}

/// CUB, and so Thrust, reports the thread's last error as its own, even one that the application has dealt with.
inline void forgetLastError() noexcept { cudaGetLastError(); }

/// The answer to a query of a stream or an event.
[[nodiscard]] bool isReady(cudaError_t status);

/// Owns a handle, which is a pointer. A failure to destroy it is ignored, since the process may be ending.
template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const noexcept { Destroy(handle); }
};
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;
using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;
/// Host memory that every GPU reaches at the same address.
using MappedMemory = Owned<std::byte*, cudaFreeHost>;

// On the current device.
[[nodiscard]] OwnedStream makeStream();
[[nodiscard]] OwnedEvent makeEvent();
[[nodiscard]] MappedMemory makeMappedMemory(std::size_t bytes);

/// Makes a device current, and then restores the application's.
class DeviceScope {
 public:
  explicit DeviceScope(int device) : device_(device) {
    check(cudaGetDevice(&previous_));
    if (previous_ != device_) check(cudaSetDevice(device_));
  }
  ~DeviceScope() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int device_;
  int previous_ = 0;
};

}  // namespace tenon::cuda
