#include <tenon/backend/dispatch.hpp>
#include <tenon/stream.hpp>

#include "core/checks.hpp"
#include "core/device_state.hpp"
#include "core/fail.hpp"
#include "core/storage.hpp"

namespace tenon::backend {
namespace {

detail::StreamState* currentStream(Device device) {
  detail::StreamState* const fallback = detail::stateOf(device).defaultStream.get();
  if (fallback == nullptr) return nullptr;
  const Stream* scoped = detail::scopedStream(device);
  return scoped != nullptr ? detail::stateOf(*scoped) : fallback;
}

}  // namespace

Device Uses::commonDevice(std::string_view op) const {
  const Tensor& first = *begin()->tensor;
  const Device device = first.device();
  for (const Use* use = begin() + 1; use < end(); ++use) {
    if (use->tensor->device() != device) requireSameDevice(op, first, *use->tensor);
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

Context::~Context() {  // NOLINT(bugprone-exception-escape): the constructor has seen that the tensors are defined.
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
  fail<UnsupportedError>(op, "the backend {} has no {}kernel for {}", device.backend(), isExact() ? "exact " : "",
                         dtype);
}

}  // namespace tenon::backend
