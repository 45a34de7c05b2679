#pragma once

#include <cstdint>
#include <memory>

#include <tenon/device.hpp>
#include <tenon/export.hpp>

namespace tenon {

namespace backend {
class Marker;
class Queue;
}  // namespace backend

class Stream;

namespace detail {

class StreamState;

/// Null on a synchronous backend.
StreamState* stateOf(const Stream& stream) noexcept;

/// This thread's innermost scope's stream for `device`, or null.
const Stream* scopedStream(Device device) noexcept;

}  // namespace detail

/// A point in a stream's work.
class TENON_API Event {
 public:
  /// An event that has already happened.
  Event() = default;

  [[nodiscard]] bool isDone() const;
  void synchronize() const;

 private:
  friend class Stream;

  detail::StreamState* stream_ = nullptr;
  std::uint64_t tick_ = 0;
  std::shared_ptr<backend::Marker> marker_;
};

/// A sequence of work on one device. Tenon orders the uses of a tensor across streams by itself.
/// Copies name the same stream, and the last one to go waits for its work. Threads may share a stream.
/// On a synchronous backend, such as `cpu`, a stream is always idle.
class TENON_API Stream {
 public:
  /// A new stream.
  explicit Stream(Device device);

  /// For backends: a stream over one of their queues, which is how an application's own stream comes in.
  Stream(Device device, std::unique_ptr<backend::Queue> queue);

  /// This thread's innermost scope for `device`, or else the device's default stream.
  [[nodiscard]] static Stream current(Device device);

  [[nodiscard]] Device device() const noexcept { return device_; }

  void synchronize() const;

  /// The point after everything queued so far.
  [[nodiscard]] Event record() const;

  /// Holds later work on this stream back until `event`.
  void wait(const Event& event) const;

  friend bool operator==(const Stream& a, const Stream& b) noexcept = default;

 private:
  friend detail::StreamState* detail::stateOf(const Stream& stream) noexcept;

  Stream(std::shared_ptr<detail::StreamState> state, Device device) : device_(device), state_(std::move(state)) {}

  Device device_;
  std::shared_ptr<detail::StreamState> state_;
};

/// While it lives, this thread's work on the stream's device goes to that stream. Scopes nest.
class TENON_API StreamScope {
 public:
  explicit StreamScope(Stream stream) noexcept;
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  friend const Stream* detail::scopedStream(Device device) noexcept;

  Stream stream_;
  StreamScope* outer_;
};

}  // namespace tenon
