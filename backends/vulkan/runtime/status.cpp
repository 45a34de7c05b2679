#include "runtime/status.hpp"

#include <fmt/format.h>

#include <tenon/error.hpp>

#include "runtime/shader.hpp"

namespace tenon::vulkan {

void throwResult(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: throw OutOfMemoryError("vulkan: the driver has run out of host memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: throw OutOfMemoryError("vulkan: the device has run out of memory");
    case VK_ERROR_DEVICE_LOST:
      throw DeviceError("vulkan: the device was lost, and its tensors with it; go on with another, or start again");
    default: throw BackendError(fmt::format("vulkan: a call failed with VkResult {}", static_cast<int>(result)));
  }
}

void throwTooLarge(std::int64_t count) {
  throw UnsupportedError(fmt::format("vulkan: this op counts to {}, and the call needs {}", kMaxCount, count));
}

}  // namespace tenon::vulkan
