#pragma once

namespace tenon::cuda {

/// As in 90.
[[nodiscard]] int architectureOf(int device);

/// What kernels may count on, on the current device.
struct DeviceLimits {
  DeviceLimits();

  int architecture = 0;  ///< That which their code was compiled for, which may be older than the GPU.
  int sharedBytes = 0;   ///< The most that a block can have.
};

/// Throws DeviceError, with the reason and the remedy, unless the module has code that the GPU can run.
void requireCodeFor(int device);

}  // namespace tenon::cuda
