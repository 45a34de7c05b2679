#include <tenon/backend/tensor_impl.hpp>
#include <tenon/backends.hpp>

#include "core/device_state.hpp"
#include "core/fail.hpp"
#include "registry/loader.hpp"

namespace tenon {

std::vector<std::string> backendNames() { return registry::knownBackends(); }

BackendInfo backendInfo(std::string_view name) {
  const detail::DeviceState& first = detail::openDevice(name, 0);
  BackendInfo info{.devices = {}, .dtypes = {}, .libraries = first.backend.libraries()};
  for (int index = 0; index < first.backend.deviceCount(); ++index) {
    info.devices.push_back({detail::deviceName(name, first.backend, index), first.backend.describe(index),
                            first.backend.memoryBytes(index)});
  }
  for (const DType dtype : kAllDTypes) {
    if (registry::find<backend::MakeTensorImpl>(first.backendId, dtype) != nullptr) info.dtypes.push_back(dtype);
  }
  return info;
}

void addBackendFolder(const std::filesystem::path& folder) { registry::addSearchFolder(folder); }

std::string_view version() noexcept { return TENON_VERSION; }

void detail::commit(registry::Local& local) {
  if (const auto failure = registry::commit(local)) fail<ValueError>("commitRegistrations", "{}", failure->message);
}

}  // namespace tenon
