#include <tenon/backend/dispatch.hpp>
#include <tenon/stream.hpp>

#include "core/device_state.hpp"
#include "core/fail.hpp"

namespace tenon::backend {
namespace {

detail::StreamState* currentStream(Device device) {
  detail::StreamState* const fallback = device.state().defaultStream.get();
  if (fallback == nullptr) return nullptr;
  const Stream* scoped = StreamScope::find(device);
  return scoped != nullptr ? scoped->state() : fallback;
}

}  // namespace

Device Uses::commonDevice(std::string_view op) const {
  const Device device = begin()->tensor->device();
  for (const Use& use : *this) {
    if (use.tensor->device() != device) {
      fail<DeviceError>(op, "the operands are on {} and {}; move one with to()", device, use.tensor->device());
    }
  }
  return device;
}

Context::Context(Device device, std::span<const Uses::Use> uses)
    : device_(device), uses_(uses), stream_(currentStream(device)) {
  if (stream_ != nullptr) queue_ = &stream_->enter();
  try {
    for (const auto [tensor, writes] : uses) tensor->impl().storage().acquire(stream_, writes);
  } catch (...) {
    if (stream_ != nullptr) stream_->leave();
    throw;
  }
}

Context::~Context() {
  if (stream_ == nullptr) return;
  const detail::Stamp stamp = stream_->advance();
  for (const auto [tensor, writes] : uses_) tensor->impl().storage().stamp(stamp, writes);
  for (const auto& [tensor, writes] : held_) tensor.impl().storage().stamp(stamp, writes);
  stream_->leave();
}

Tensor& Context::hold(const Tensor& tensor, bool writes) {
  tensor.impl().storage().acquire(stream_, writes);
  return held_.emplace_front(tensor, writes).first;
}

void throwNoKernel(std::string_view op, Device device, DType dtype) {
  fail<UnsupportedError>(op, "the backend {} has no kernel for {}", device.backend(), dtype);
}

}  // namespace tenon::backend
