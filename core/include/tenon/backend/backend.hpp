#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/backends.hpp>
#include <tenon/export.hpp>
#include <tenon/memory.hpp>
#include <tenon/registry/registry.hpp>

namespace tenon::detail {
TENON_API void commit(registry::Local& local);
}

/// What a backend implements, and what its kernels may call.
namespace tenon::backend {

using registry::Registrar;

/// Calls a function when constructed: a static one makes a whole family of registrations, or does set-up that may
/// fail. If the function throws, the module is refused with that reason.
struct TENON_LOCAL Startup {
  explicit Startup(void (*start)()) noexcept {
    try {
      start();
    } catch (...) {
      registry::local().failure = std::current_exception();
    }
  }
};

/// Puts into effect what the calling program, or a shared library that it links, has registered since the last call:
/// all of it or, with a ValueError, none. A module does not call this; the loader commits for it.
TENON_LOCAL inline void commitRegistrations() { detail::commit(registry::local()); }

/// A point in a queue's work. It may outlive the queue. Any thread may call it.
class TENON_API Marker {
 public:
  virtual ~Marker() = default;

  [[nodiscard]] virtual bool isDone() const = 0;
  virtual void synchronize() const = 0;
};

class Queue;

/// Work that was captured once, and is queued as a whole. It may be destroyed while launches are under way.
class TENON_API Graph {
 public:
  virtual ~Graph() = default;

  /// Called between `enter` and `leave`. False, with nothing queued, if this graph cannot run on that queue.
  virtual bool launch(Queue& queue) = 0;
};

/// The backend's side of a Stream: work runs in the order in which it was queued.
/// One thread at a time queues work, between `enter` and `leave`. Any thread may call the rest, at any time.
class TENON_API Queue {
 public:
  virtual ~Queue() = default;

  /// Prepares the calling thread, and restores it. Pairs nest.
  virtual void enter() {}
  virtual void leave() noexcept {}

  [[nodiscard]] virtual std::shared_ptr<Marker> mark() = 0;

  /// Holds later work back until `marker`, which comes from any queue of the same backend.
  virtual void wait(const std::shared_ptr<Marker>& marker) = 0;

  [[nodiscard]] virtual bool isIdle() = 0;
  virtual void synchronize() = 0;

  /// Throws, once, a fault that finished work found in its input. Called after each of the application's waits.
  virtual void reportFault() {}

  /// For a backend with the trait `captures`. Calls `queueTask(i)` for each task in turn, and keeps the work that it
  /// queues instead of running it. In the graph, task `i` waits only for the earlier tasks that `after[i]` lists.
  [[nodiscard]] virtual std::unique_ptr<Graph> capture(std::span<const std::vector<std::size_t>> /*after*/,
                                                       const std::function<void(std::size_t)>& /*queueTask*/) {
    return nullptr;
  }
};

/// A backend's devices and their raw memory. Tenon caches allocations and orders their use.
class TENON_API Backend {
 public:
  struct Traits {
    bool hostMemory = false;  ///< The host can address the memory, and kernels have finished when they return.
    std::string_view base{};  ///< A backend over the same memory whose kernels replace missing ones.
    bool captures = false;    ///< Its queues have `capture`.
    bool strict = false;      ///< Its results are as accurate below 1 as above, and check mode holds it to that.
    bool exact = false;       ///< It keeps the rules of docs/exact.md.
  };

  virtual ~Backend() = default;

  [[nodiscard]] virtual Traits traits() const { return {}; }

  /// Throws DeviceError, with the reason and the remedy, if the backend cannot be used.
  [[nodiscard]] virtual int deviceCount() const { return 1; }

  [[nodiscard]] virtual std::string describe(int device) const = 0;

  /// For `backendInfo`: the device's memory, or 0 if that is unknown, and the libraries in use.
  [[nodiscard]] virtual std::int64_t memoryBytes(int /*device*/) const { return 0; }
  [[nodiscard]] virtual std::vector<LibraryInfo> libraries() const { return {}; }

  /// Memory that is aligned to 64 bytes or more, or null if there is none left.
  [[nodiscard]] virtual void* allocate(int device, MemoryKind kind, std::size_t bytes) = 0;

  /// No queued work uses `data` any more.
  virtual void release(int device, MemoryKind kind, void* data) noexcept = 0;

  /// A synchronous backend has no queues, and returns null.
  [[nodiscard]] virtual std::unique_ptr<Queue> makeQueue(int /*device*/) { return nullptr; }

  /// Whether the CPU only imitates this device. A list such as `vulkan,cpu` passes over one that it does.
  [[nodiscard]] virtual bool isSoftware(int /*device*/) const { return false; }
};

/// Called once, at the first use of the backend's name. The result is never destroyed.
struct MakeBackend {
  static constexpr std::string_view name = registry::kBackendSlot;
  using Signature = std::unique_ptr<Backend>();
};

/// The id under which the device's backend stands in the registry.
[[nodiscard]] TENON_API registry::BackendId backendId(Device device) noexcept;

/// The id of its base backend, or its own if it has none.
[[nodiscard]] TENON_API registry::BackendId baseBackendId(Device device) noexcept;

}  // namespace tenon::backend
