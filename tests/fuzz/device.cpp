#include "target.hpp"

void tenon::fuzz::tryInput(std::span<const std::byte> bytes) {
  const Device device(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  expect(device.backend() == "cpu" || device.backend() == "reference", "it opened a backend that the build lacks");
  expect(Device(toString(device)) == device, "a device's name is another's");
}
