#include <malloc.h>

#include <tenon/backend/cache.hpp>
#include <tenon/memory.hpp>

#include "core/device_state.hpp"
#include "core/eviction.hpp"
#include "core/fail.hpp"

namespace tenon {
namespace {

// Where jemalloc or a sanitizer has replaced malloc, glibc sets its own heap up in the first trim, and without a lock.
[[maybe_unused]] const int kFirstTrim = malloc_trim(0);

}  // namespace

MemoryStats memoryStats(Device device, MemoryKind kind) { return detail::stateOf(device).allocator(kind).stats(); }

void backend::releaseFreeBlocks(Device device) noexcept {
  for (const MemoryKind kind : {MemoryKind::Device, MemoryKind::Pinned})
    detail::stateOf(device).allocator(kind).releaseCache();
  detail::stateOf(device).memory.noteSettled();
  if (device.isHost()) malloc_trim(0);  // Or the heap would keep it.
}

void releaseCachedMemory(Device device) {
  detail::evictCaches(detail::stateOf(device));
  backend::releaseFreeBlocks(device);
  for (const MemoryKind kind : {MemoryKind::Device, MemoryKind::Pinned})
    detail::stateOf(device).allocator(kind).resetPeak();
}

void setMemoryLimit(Device device, std::optional<std::int64_t> bytes, MemoryKind kind) {
  if (bytes && *bytes < 0) fail<ValueError>("setMemoryLimit", "the limit {} is negative", *bytes);
  detail::stateOf(device).allocator(kind).setLimit(bytes);
}

}  // namespace tenon
