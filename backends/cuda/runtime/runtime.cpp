#include "runtime/runtime.hpp"

#include <fmt/format.h>

#include <array>
#include <atomic>

#include <tenon/error.hpp>

#include "runtime/driver.hpp"

namespace tenon::cuda {
namespace {

struct ContextApi {
  PFN_cuCtxGetCurrent_v4000 getCurrent = driverFunction<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent");
  PFN_cuCtxSetCurrent_v4000 setCurrent = driverFunction<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent");
};

const ContextApi& contextApi() {
  static const ContextApi kApi;
  return kApi;
}

/// Retained for the life of the process.
CUcontext primaryContext(int device) {
  static constinit std::array<std::atomic<CUcontext>, 256> known{};
  CUcontext context = known.at(device);
  if (context != nullptr) return context;
  CUdevice handle = 0;
  checkDriver(driverFunction<PFN_cuDeviceGet_v2000>("cuDeviceGet")(&handle, device));
  checkDriver(driverFunction<PFN_cuDevicePrimaryCtxRetain_v7000>("cuDevicePrimaryCtxRetain")(&context, handle));
  return known.at(device) = context;
}

}  // namespace

DeviceScope::DeviceScope(int device) {
  CUcontext wanted = primaryContext(device);
  checkDriver(contextApi().getCurrent(&previous_));
  if (previous_ == wanted) return;
  checkDriver(contextApi().setCurrent(wanted));
  restores_ = previous_ != nullptr || device != 0;  // To the runtime, a thread with no context is on GPU 0 already.
}

DeviceScope::~DeviceScope() {  // NOLINT(bugprone-exception-escape): the constructor has looked the function up.
  if (restores_) contextApi().setCurrent(previous_);
}

void throwStatus(cudaError_t status) {
  forgetLastError();
  const std::string message = fmt::format("cuda: {} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemoryError(message);
  throw BackendError(message);
}

bool isReady(cudaError_t status) {
  if (status != cudaErrorNotReady) check(status);
  return status == cudaSuccess;
}

OwnedStream makeStream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return OwnedStream(stream);
}

OwnedEvent makeEvent() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return OwnedEvent(event);
}

MappedMemory makeMappedMemory(std::size_t bytes) {
  void* data = nullptr;
  check(cudaHostAlloc(&data, bytes, cudaHostAllocPortable | cudaHostAllocMapped));
  return MappedMemory(static_cast<std::byte*>(data));
}

}  // namespace tenon::cuda
