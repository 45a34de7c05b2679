#pragma once

#include <cstdint>
#include <list>
#include <memory>

#include <tenon/backend/cache.hpp>
#include <tenon/backend/mutex.hpp>
#include <tenon/stream.hpp>

namespace tenon::graph {

/// The inside of an ArenaPool. Each arena stays with one stream, so that streams do not wait for each other's memory.
class Arenas {
  struct Arena {
    Device device;
    const detail::StreamState* stream;
    std::shared_ptr<backend::Cache<const Tensor>> cache;  ///< Where its memory is kept, under its address.
    bool isBusy = false;
    std::int64_t bytesInUse = 0;  ///< While it is busy.
  };

 public:
  /// An arena of the current stream, for one run alone.
  class Lease {
   public:
    /// `heldBytes` counts against the pool's limit.
    Lease(Arenas& arenas, Device device, std::int64_t heldBytes);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    /// The same in every lease of this arena, and in no other.
    [[nodiscard]] const void* identity() const noexcept { return arena_; }

    /// At least so many bytes. `besides` is what else the run takes, which counts against the pool's limit.
    [[nodiscard]] const Tensor& memory(std::int64_t bytes, std::int64_t besides);

   private:
    [[nodiscard]] std::int64_t claim(std::int64_t least, std::int64_t most, std::int64_t besides);

    Arenas& arenas_;
    std::int64_t heldBytes_;
    Arena* arena_;
    std::shared_ptr<const Tensor> memory_;
  };

  explicit Arenas(std::int64_t maxBytes = INT64_MAX) : maxBytes_(maxBytes) {}
  ~Arenas();
  Arenas(const Arenas&) = delete;
  Arenas& operator=(const Arenas&) = delete;

 private:
  std::int64_t maxBytes_;
  backend::Mutex mutex_;
  std::list<Arena> all_;
};

}  // namespace tenon::graph
