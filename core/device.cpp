#include <map>
#include <mutex>
#include <ostream>

#include <tenon/backend/mutex.hpp>
#include <tenon/device.hpp>

#include "core/debug.hpp"
#include "core/device_state.hpp"
#include "core/device_string.hpp"
#include "core/fail.hpp"
#include "registry/loader.hpp"

namespace tenon {
namespace {

using detail::DeviceRequest;
using detail::DeviceState;

registry::BackendId resolve(std::string_view name) {
  const auto result = registry::resolve(name);
  if (const auto* failure = std::get_if<registry::Failure>(&result)) throw DeviceError(failure->message);
  return std::get<registry::BackendId>(result);
}

std::atomic<DeviceState*> lastOpened = nullptr;

/// The backends and devices that have been opened.
class Devices {
 public:
  static DeviceState& open(const DeviceRequest& request, bool isInList = false) {
    const backend::ForkGuard guard;
    static Devices& devices = *new Devices;
    const std::scoped_lock lock(devices.mutex_);
    std::unique_ptr<DeviceState>& state = devices.states_[{request.backend, request.index}];
    if (!state) state = devices.make(request);
    state->requireUsable();
    if (isInList && state->backend.isSoftware(request.index))
      fail<DeviceError>(state->name, "a list passes over a software device; name it alone to use it");
    return *state;
  }

 private:
  std::unique_ptr<DeviceState> make(const DeviceRequest& request) try {
    const registry::BackendId id = resolve(request.backend);
    std::unique_ptr<backend::Backend>& backend = backends_[id];
    if (!backend) backend = registry::find<backend::MakeBackend>(id)();
    if (!backend) fail<DeviceError>(request.backend, "its factory returned null");
    const int count = backend->deviceCount();
    if (count == 0) fail<DeviceError>(request.backend, "it finds no device; connect one, or use cpu");
    if (request.index >= count) {
      fail<DeviceError>(request.backend, "there is no device {}; the backend has {}", request.index, count);
    }
    const backend::Backend::Traits traits = backend->traits();
    const registry::BackendId base = traits.base.empty() ? id : resolve(traits.base);
    std::unique_ptr<DeviceState> state(new DeviceState{*backend, id, base, traits.hostMemory, request.index,
                                                       request.backend,
                                                       detail::deviceName(request.backend, *backend, request.index)});
    state->defaultStream = state->streams.open(backend->makeQueue(request.index));
    state->openedBefore = lastOpened.exchange(state.get());
    return state;
  } catch (const DeviceError&) {
    throw;
  } catch (...) {
    fail<DeviceError>(request.backend, "it failed to start: {}", registry::currentExceptionText());
  }

  backend::RecursiveMutex mutex_;  // A backend may open another while it starts.
  std::map<registry::BackendId, std::unique_ptr<backend::Backend>> backends_;
  std::map<std::pair<std::string, int>, std::unique_ptr<DeviceState>> states_;
};

DeviceState& openFirstUsable(std::string_view text) {
  detail::applyDebugEnvironment();
  std::vector<std::string> reasons;
  const std::vector<DeviceRequest> requests = detail::parseDevices(text);
  for (const DeviceRequest& request : requests) {
    try {
      return Devices::open(request, requests.size() > 1);
    } catch (const Error& error) {
      reasons.emplace_back(error.what());
    }
  }
  fail<DeviceError>("Device", "{}", fmt::format("{}", fmt::join(reasons, "; and ")));
}

DeviceState& openDefault() {
  try {
    return openFirstUsable(detail::defaultDeviceString());
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("{} (from TENON_DEVICE)", error.what()));
  }
}

/// Opens a device at the first call. A guarded static could be caught by `fork`; opening one twice does no harm.
template <class Open>
DeviceState& openOnce(Open open) {
  static constinit std::atomic<DeviceState*> known = nullptr;
  if (known == nullptr) known = &open();
  return *known;
}

}  // namespace

Device::Device() : state_(&openOnce([]() -> DeviceState& { return openDefault(); })) {}

Device::Device(std::string_view text) : state_(&openFirstUsable(text)) {}

std::string_view Device::backend() const noexcept { return state_->backendName; }
int Device::index() const noexcept { return state_->index; }
std::string Device::description() const { return state_->backend.describe(state_->index); }
bool Device::isHost() const noexcept { return state_->isHost; }
void Device::synchronize() const { state_->streams.synchronize(); }

std::string_view toString(Device device) noexcept { return detail::stateOf(device).name; }
std::ostream& operator<<(std::ostream& out, Device device) { return out << toString(device); }

DeviceState& detail::openDevice(std::string_view backend, int index) {
  return Devices::open({std::string(backend), index});
}

std::string detail::deviceName(std::string_view name, const backend::Backend& backend, int index) {
  const bool needsIndex = !backend.traits().hostMemory || backend.deviceCount() > 1;
  return needsIndex ? fmt::format("{}:{}", name, index) : std::string(name);
}

DeviceState* detail::lastOpenedDevice() noexcept { return lastOpened; }

Device detail::referenceDevice() {
  return deviceOf(openOnce([]() -> DeviceState& { return openFirstUsable("reference"); }));
}

Device detail::hostDevice() {
  return deviceOf(openOnce([]() -> DeviceState& { return openFirstUsable("cpu"); }));
}

registry::BackendId backend::backendId(Device device) noexcept { return detail::stateOf(device).backendId; }
registry::BackendId backend::baseBackendId(Device device) noexcept { return detail::stateOf(device).baseBackendId; }

}  // namespace tenon
