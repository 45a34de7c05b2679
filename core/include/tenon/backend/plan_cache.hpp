#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <utility>
#include <vector>

#include <tenon/tensor.hpp>

namespace tenon::backend {

/// All that a plan depends on.
using PlanKey = std::vector<std::int64_t>;

/// Adds a view's dtype, shape and strides.
inline void extend(PlanKey& key, const Tensor& view) {
  key.insert(key.end(), {static_cast<std::int64_t>(view.dtype()), view.rank()});
  key.insert(key.end(), view.shape().begin(), view.shape().end());
  key.insert(key.end(), view.strides().begin(), view.strides().end());
}

/// Keeps the plans that were used last. It does no locking.
template <class Plan>
class PlanCache {
 public:
  explicit PlanCache(std::size_t capacity = 256) : capacity_(capacity) {}

  /// Null if there is none. The pointer lasts until the next `get`.
  [[nodiscard]] Plan* find(const PlanKey& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &entries_.front().second;
  }

  /// The plan for `key`, which `make()` gives if there is none. The reference lasts until the next call.
  template <class Make>
  Plan& get(const PlanKey& key, const Make& make) {
    if (Plan* const found = find(key)) return *found;
    Entries fresh;
    fresh.emplace_back(key, make());
    index_.emplace(key, fresh.begin());
    entries_.splice(entries_.begin(), fresh);
    if (entries_.size() > capacity_) {
      index_.erase(entries_.back().first);
      entries_.pop_back();
    }
    return entries_.front().second;
  }

 private:
  using Entries = std::list<std::pair<PlanKey, Plan>>;

  std::size_t capacity_;
  Entries entries_;  // The latest first.
  std::map<PlanKey, typename Entries::iterator> index_;
};

}  // namespace tenon::backend
