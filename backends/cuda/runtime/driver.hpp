#pragma once

#include <cudaTypedefs.h>

#include "runtime/runtime.hpp"

namespace tenon::cuda {

/// The module does not link the driver, so that it loads without one and can say so.
template <class Function>
Function driverFunction(const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, 13000, cudaEnableDefault));
  if (address == nullptr) throwStatus(cudaErrorInsufficientDriver);
  return reinterpret_cast<Function>(address);
}

/// The runtime's statuses have the driver's numbers.
inline void checkDriver(CUresult status) { check(static_cast<cudaError_t>(status)); }

}  // namespace tenon::cuda
