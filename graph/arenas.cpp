#include "graph/arenas.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/device_state.hpp"
#include "core/fail.hpp"
#include "core/touch.hpp"

namespace tenon::graph {
namespace {

using MemoryCache = backend::Cache<const Tensor>;

constexpr std::int64_t kLargeArenaBytes = std::int64_t{4} << 20;

std::array<std::int64_t, 1> keyOf(const void* address) { return {reinterpret_cast<std::int64_t>(address)}; }

/// All the arenas on a device may take a quarter of its memory.
std::shared_ptr<MemoryCache> arenaCacheOf(Device device) {
  constexpr std::int64_t kIfUnknown = std::int64_t{16} << 30;
  const backend::ForkGuard guard;
  static auto& byDevice = *new backend::Cache<MemoryCache>({.yields = false});
  const detail::DeviceState& state = detail::stateOf(device);
  return byDevice.get(device, keyOf(&state), [&] {
    const std::int64_t memory = state.backend.memoryBytes(state.index);
    return backend::Sized{std::make_shared<MemoryCache>(backend::CacheOptions{(memory > 0 ? memory : kIfUnknown) / 4}),
                          0};
  });
}

std::shared_ptr<const Tensor> allocated(std::int64_t bytes, Device device) {
  auto memory = std::make_shared<const Tensor>(Shape{bytes}, DType::UInt8, device);
  detail::touch(*memory, /*writes=*/true);
  return memory;
}

}  // namespace

Arenas::~Arenas() {
  for (const Arena& arena : all_) arena.cache->erase(keyOf(&arena));
}

Arenas::Lease::Lease(Arenas& arenas, Device device, std::int64_t heldBytes) : arenas_(arenas), heldBytes_(heldBytes) {
  const detail::StreamState* const stream = detail::stateOf(Stream::current(device));
  const std::scoped_lock lock(arenas.mutex_);
  const auto idle = std::ranges::find_if(arenas.all_, [&](const Arena& arena) {
    return !arena.isBusy && arena.device == device && arena.stream == stream;
  });
  arena_ = idle != arenas.all_.end() ? &*idle : &arenas.all_.emplace_back(device, stream, arenaCacheOf(device));
  arena_->isBusy = true;
}

Arenas::Lease::~Lease() {
  const std::scoped_lock lock(arenas_.mutex_);
  arena_->isBusy = false;
  arena_->bytesInUse = 0;
}

const Tensor& Arenas::Lease::memory(std::int64_t bytes, std::int64_t besides) {
  MemoryCache& cache = *arena_->cache;
  memory_ = cache.find(keyOf(arena_));
  const std::int64_t held = memory_ ? memory_->size() : 0;
  // Room to spare keeps a shape that grows a little at each run from moving the arena at each run.
  const std::int64_t size = claim(bytes, bytes <= held ? held : std::max(bytes, held + held / 4), heldBytes_ + besides);
  if (memory_ && size == held) return *memory_;

  cache.erase(keyOf(arena_));
  memory_.reset();
  if (held > kLargeArenaBytes && arena_->device.isHost())
    backend::releaseFreeBlocks(arena_->device);  // Or the heap would keep each size.
  try {
    memory_ = allocated(size, arena_->device);
  } catch (const OutOfMemoryError&) {
    memory_ = allocated(bytes, arena_->device);
  }
  cache.insert(arena_->device, keyOf(arena_), {memory_, memory_->size()});
  return *memory_;
}

/// The size, from `least` to `most`, that the limit leaves for this arena. Idle ones give up their memory for it.
std::int64_t Arenas::Lease::claim(std::int64_t least, std::int64_t most, std::int64_t besides) {
  if (arenas_.maxBytes_ == INT64_MAX) return most;
  const std::scoped_lock lock(arenas_.mutex_);
  std::int64_t room = arenas_.maxBytes_;
  for (const Arena& other : arenas_.all_) room -= other.bytesInUse;
  if (least > room - besides) {
    fail<OutOfMemoryError>("run",
                           "it needs {} bytes for its temporaries and {} for its results, and the model's "
                           "memory limit leaves {}",
                           least, besides, room);
  }
  const std::int64_t size = std::min(most, room - besides);
  arena_->bytesInUse = size + besides;
  room -= arena_->bytesInUse;
  for (const Arena& other : arenas_.all_) {
    const std::shared_ptr<const Tensor> kept = other.isBusy ? nullptr : other.cache->find(keyOf(&other));
    if (kept && kept->size() > room) other.cache->erase(keyOf(&other));
    if (kept && kept->size() <= room) room -= kept->size();
  }
  return size;
}

}  // namespace tenon::graph
