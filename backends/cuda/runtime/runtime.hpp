#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <exception>
#include <memory>

struct CUctx_st;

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
  // NOLINTNEXTLINE(bugprone-exception-escape): a cuDNN that has made a handle has the function to destroy it.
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

/// Makes a device's primary context current, and then restores the thread's own. Unlike `cudaSetDevice`, restoring
/// starts no context on a GPU that the thread has never used.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  CUctx_st* previous_ = nullptr;
  bool restores_ = false;
};

/// Calls `f` with the device current, for a destructor: on a thread with no context, the runtime would start one on
/// GPU 0. Errors are ignored. A failed device says so at its next use, and the process may be ending.
template <class F>
void cleanUpOn(int device, const F& f) noexcept {
  try {
    const DeviceScope scope(device);
    f();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace tenon::cuda
