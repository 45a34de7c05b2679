#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::detail {

struct DeviceRequest {
  std::string backend;
  int index = 0;
};

/// The devices that a string lists, in its order and with `auto` spelt out. Throws DeviceError.
[[nodiscard]] std::vector<DeviceRequest> parseDevices(std::string_view text);

/// What `TENON_DEVICE` holds, or "cpu".
[[nodiscard]] std::string_view defaultDeviceString();

}  // namespace tenon::detail
