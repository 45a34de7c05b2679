#include <tenon/stream.hpp>

#include "core/device_state.hpp"

namespace tenon {
namespace {

thread_local StreamScope* innermostScope = nullptr;

/// Runs `f` as one op on the stream, and returns that op's stamp.
template <class F>
detail::Stamp asOp(detail::StreamState& stream, const F& f) {
  const auto leave = [](detail::StreamState* state) { state->leave(); };
  backend::Queue& queue = stream.enter();
  const std::unique_ptr<detail::StreamState, decltype(leave)> entered(&stream, leave);
  f(queue);
  return stream.advance();
}

std::unique_ptr<backend::Queue> makeQueue(const detail::DeviceState& device) {
  device.requireUsable();
  return device.backend.makeQueue(device.index);
}

}  // namespace

bool Event::isDone() const {
  if (!marker_) return true;
  stream_->origin().require();
  return marker_->isDone();
}

void Event::synchronize() const {
  if (!marker_) return;
  stream_->origin().require();
  marker_->synchronize();
  stream_->noteReached(tick_);
  stream_->reportFault();
}

Stream::Stream(Device device) : Stream(device, makeQueue(detail::stateOf(device))) {}

Stream::Stream(Device device, std::unique_ptr<backend::Queue> queue)
    : Stream(detail::stateOf(device).streams.open(std::move(queue)), device) {}

Stream Stream::current(Device device) {
  const Stream* scoped = detail::scopedStream(device);
  return scoped != nullptr ? *scoped : Stream(detail::stateOf(device).defaultStream, device);
}

void Stream::synchronize() const {
  if (!state_) return;
  state_->synchronize();
  state_->reportFault();
}

Event Stream::record() const {
  Event event;
  if (!state_) return event;
  // An event takes a tick of its own, because it also stands for work that the application queued itself.
  event.tick_ = asOp(*state_, [&](backend::Queue& queue) { event.marker_ = queue.mark(); }).tick;
  event.stream_ = state_.get();
  return event;
}

void Stream::wait(const Event& event) const {
  if (!state_) return event.synchronize();
  asOp(*state_, [&](backend::Queue&) { state_->waitFor({event.stream_, event.tick_}, event.marker_); });
}

StreamScope::StreamScope(Stream stream) noexcept : stream_(std::move(stream)), outer_(innermostScope) {
  innermostScope = this;
}

StreamScope::~StreamScope() {
  StreamScope** link = &innermostScope;  // Scopes that are not on the stack may end in any order.
  while (*link != nullptr && *link != this) link = &(*link)->outer_;
  if (*link != nullptr) *link = outer_;
}

detail::StreamState* detail::stateOf(const Stream& stream) noexcept { return stream.state_.get(); }

const Stream* detail::scopedStream(Device device) noexcept {
  const StreamScope* scope = innermostScope;
  while (scope != nullptr && scope->stream_.device() != device) scope = scope->outer_;
  return scope != nullptr ? &scope->stream_ : nullptr;
}

}  // namespace tenon
