#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenon/tensor.hpp>

namespace tenon::backend {

/// All that a cached value depends on.
using CacheKey = std::vector<std::int64_t>;

/// Adds a view's dtype, shape and strides.
inline void extend(CacheKey& key, const Tensor& view) {
  key.insert(key.end(), {static_cast<std::int64_t>(view.dtype()), view.rank()});
  key.insert(key.end(), view.shape().begin(), view.shape().end());
  key.insert(key.end(), view.strides().begin(), view.strides().end());
}

struct CacheOptions {
  /// The entry that was used last stays, whatever these two say.
  std::int64_t maxBytes = INT64_MAX;
  std::size_t maxEntries = SIZE_MAX;
  /// Whether a device's entries are evicted by `releaseCachedMemory`, and before an allocation on it fails.
  bool yields = true;
};

/// Gives the device's free blocks back to the system. Unlike `releaseCachedMemory`, it evicts nothing. What is in use
/// then counts as lasting, and earns the allocator no room for free blocks.
TENON_API void releaseFreeBlocks(Device device) noexcept;

/// A value for a Cache, with the memory that it holds.
template <class T>
struct Sized {
  std::shared_ptr<T> value;
  std::int64_t bytes;
};

}  // namespace tenon::backend

namespace tenon::detail {

class TENON_API UntypedCache {
 public:
  class Entries;

  explicit UntypedCache(const backend::CacheOptions& options);
  ~UntypedCache();
  UntypedCache(const UntypedCache&) = delete;
  UntypedCache& operator=(const UntypedCache&) = delete;

  [[nodiscard]] std::shared_ptr<void> find(std::span<const std::int64_t> key);
  std::shared_ptr<void> insert(Device device, std::span<const std::int64_t> key, backend::Sized<void> fresh);
  void erase(std::span<const std::int64_t> prefix) noexcept;

 private:
  std::unique_ptr<Entries> entries_;
};

}  // namespace tenon::detail

namespace tenon::backend {

/// A least-recently-used cache of plans, compiled kernels or packed weights. Threads may share it. No value is made or
/// destroyed under its lock, and an evicted one lives on while a caller holds it. Any thread may be the one to evict.
template <class T>
class Cache {
 public:
  using Key = std::span<const std::int64_t>;

  explicit Cache(const CacheOptions& options) : entries_(options) {}

  /// Null if there is none. It does not allocate.
  [[nodiscard]] std::shared_ptr<T> find(Key key) { return std::static_pointer_cast<T>(entries_.find(key)); }

  /// Gives the value that is there afterwards, which is the earlier one if there was one.
  std::shared_ptr<T> insert(Device device, Key key, Sized<T> fresh) {
    auto value = std::const_pointer_cast<std::remove_const_t<T>>(std::move(fresh.value));
    return std::static_pointer_cast<T>(entries_.insert(device, key, {std::move(value), fresh.bytes}));
  }

  /// The value for `key`, which `make()` gives, as a Sized, if there is none. Threads that miss at once each call it.
  template <class Make>
  [[nodiscard]] std::shared_ptr<T> get(Device device, Key key, const Make& make) {
    if (std::shared_ptr<T> found = find(key)) return found;
    return insert(device, key, make());
  }

  /// Evicts the entries whose keys start with `prefix`.
  void erase(Key prefix) noexcept { entries_.erase(prefix); }

 private:
  detail::UntypedCache entries_;
};

}  // namespace tenon::backend
