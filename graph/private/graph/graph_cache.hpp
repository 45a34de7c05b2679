#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include <tenon/backend/backend.hpp>

namespace tenon::graph {

/// The captured graphs of one replay. A graph's addresses are fixed, so the usual one works on copies of the inputs and
/// the results. A caller who keeps coming back with the same tensors earns one that works on those.
class GraphCache {
 public:
  /// Empty for the graph that works on copies.
  using Addresses = std::vector<const std::byte*>;

  /// Whether a run at these addresses should have a graph of its own. It notes them for the next time.
  [[nodiscard]] bool earnsGraph(const Addresses& addresses) {
    if (graphs_.contains(addresses)) return true;
    return graphs_.size() <= kMaxDirect && hasComeBefore(addresses, kMaxDirect);
  }

  /// The same where no graph can work on copies. New addresses then take the place of the old, which have mostly gone.
  [[nodiscard]] bool earnsGraphInPlace(const Addresses& addresses) {
    if (graphs_.contains(addresses)) return true;
    if (!hasComeBefore(addresses, kMaxInPlace)) return false;
    if (graphs_.size() >= kMaxInPlace) graphs_.clear();
    return true;
  }

  /// Null until it is set.
  [[nodiscard]] std::unique_ptr<backend::Graph>& operator[](const Addresses& addresses) { return graphs_[addresses]; }

  void clear() noexcept { graphs_.clear(); }

 private:
  static constexpr std::size_t kMaxDirect = 4;
  static constexpr std::size_t kMaxInPlace = 16;

  [[nodiscard]] bool hasComeBefore(const Addresses& addresses, std::size_t remembered) {
    if (std::ranges::find(latest_, addresses) != latest_.end()) return true;
    latest_.insert(latest_.begin(), addresses);
    latest_.resize(std::min(latest_.size(), remembered));
    return false;
  }

  std::map<Addresses, std::unique_ptr<backend::Graph>> graphs_;
  std::vector<Addresses> latest_;
};

}  // namespace tenon::graph
