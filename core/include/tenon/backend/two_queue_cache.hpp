#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <variant>

#include <tenon/backend/cache.hpp>

namespace tenon::backend {

/// A Cache for what is made for each shape, where shapes that never come again are common. It follows 2Q (Johnson and
/// Shasha, 1994): a new value stays only while it is among the latest few, and for long only once its key has missed a
/// second time.
template <class T>
class TwoQueueCache {
 public:
  using Key = typename Cache<T>::Key;

  /// It remembers so many of the keys that have missed.
  TwoQueueCache(std::int64_t recentBytes, std::int64_t frequentBytes, std::size_t misses = 4096)
      : recent_({.maxBytes = recentBytes}), frequent_({.maxBytes = frequentBytes}), missed_({.maxEntries = misses}) {}

  /// Null if there is none. It does not allocate.
  [[nodiscard]] std::shared_ptr<T> find(Key key) {
    std::shared_ptr<T> found = recent_.find(key);
    return found ? found : frequent_.find(key);
  }

  /// As `Cache::get`.
  template <class Make>
  [[nodiscard]] std::shared_ptr<T> get(Device device, Key key, const Make& make) {
    if (std::shared_ptr<T> found = find(key)) return found;
    const Sized<T> fresh = make();
    const std::array hash{static_cast<std::int64_t>(
        std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), key.size_bytes()}))};
    if (missed_.find(hash)) return frequent_.insert(device, key, fresh);
    missed_.insert(device, hash, {std::make_shared<std::monostate>(), 0});
    return recent_.insert(device, key, fresh);
  }

 private:
  Cache<T> recent_;
  Cache<T> frequent_;
  Cache<std::monostate> missed_;
};

}  // namespace tenon::backend
