#include <algorithm>
#include <map>
#include <utility>

#include "core/checks.hpp"
#include "graph/fused_step.hpp"
#include "graph/passes.hpp"

namespace tenon::graph {
namespace {

using VectorClock = Branches::VectorClock;

/// Memory that temporaries take in turn. It grows to the largest of them.
struct Region {
  std::int64_t bytes = 0;
  VectorClock freed{};
  std::int64_t offset = 0;
};

class Regions {
 public:
  /// The smallest free region that is large enough or, failing that, the largest.
  std::size_t take(std::int64_t bytes, const VectorClock& now) {
    const auto above = free_.lower_bound(bytes);
    auto best = firstUsable(above, free_.end(), now);
    if (best == free_.end()) {
      const auto below = firstUsable(std::make_reverse_iterator(above), free_.rend(), now);
      if (below != free_.rend()) best = std::prev(below.base());
    }
    std::size_t index = all.size();
    if (best != free_.end()) {
      index = best->second;
      free_.erase(best);
    } else {
      all.emplace_back();
    }
    all[index].bytes = std::max(all[index].bytes, bytes);
    return index;
  }

  /// Of those of one size, the last to be released is taken first, since it may still be in the cache.
  void release(std::size_t index) { free_.emplace_hint(free_.lower_bound(all[index].bytes), all[index].bytes, index); }

  std::vector<Region> all;

 private:
  /// Another branch may still be using a free region. Only so many are tried, which keeps planning linear.
  template <class Iterator>
  [[nodiscard]] Iterator firstUsable(Iterator first, const Iterator& last, const VectorClock& now) const {
    constexpr int kMaxTries = 64;
    for (int tries = 0; first != last && tries < kMaxTries; ++first, ++tries) {
      if (now.covers(all[first->second].freed)) return first;
    }
    return last;
  }

  std::multimap<std::int64_t, std::size_t> free_;  // By size.
};

/// Whether the step could write its result over `buffer`, whose lines it has just brought into the cache.
bool worksInPlace(const Step& step, std::size_t buffer) {
  if (step.op == kCopy || (step.op != kFused && !isFusable(step))) return false;
  const Tensor& out = step.out();
  return fillsStorage(out) && std::ranges::all_of(step.uses(), [&](const auto& use) {
           const Tensor& x = *use.tensor;
           return Recording::indexOf(x) != buffer ||
                  (!use.writes && x.dtype() == out.dtype() && fillsStorage(x) && sameStrides(x.layout(), out.layout()));
         });
}

}  // namespace

MemoryPlan planMemory(const Recording& recording, const Branches& branches) {
  const auto users = recording.users();
  IndexLists starting(recording.steps.size());
  IndexLists ending(recording.steps.size());
  for (std::size_t buffer = 0; buffer < users.size(); ++buffer) {
    if (recording.buffers()[buffer].role != Buffer::Role::Temporary || users[buffer].empty()) continue;
    starting[users[buffer].front()].push_back(buffer);
    ending[users[buffer].back()].push_back(buffer);
  }

  Regions regions;
  constexpr std::size_t kNoHome = SIZE_MAX;
  std::vector<std::size_t> homes(users.size(), kNoHome);
  for (std::size_t step = 0; step < recording.steps.size(); ++step) {
    const auto mayBeOverwritten = [&](std::size_t buffer) {
      const auto isBefore = [&](std::size_t user) { return branches.done[step].covers(branches.done[user]); };
      return homes[buffer] != kNoHome && worksInPlace(recording.steps[step], buffer) &&
             std::ranges::all_of(users[buffer], isBefore);
    };
    const auto donor = std::ranges::find_if(ending[step], mayBeOverwritten);
    if (donor != ending[step].end()) {
      const std::size_t out = Recording::indexOf(recording.steps[step].out());
      if (std::erase(starting[step], out) > 0) {
        homes[out] = homes[*donor];
        ending[step].erase(donor);
      }
    }
    for (const std::size_t buffer : starting[step]) {
      homes[buffer] =
          regions.take(alignedBytes(bytesOfStorage(recording.buffers()[buffer].placeholder)), branches.done[step]);
    }
    for (const std::size_t buffer : ending[step]) {
      for (const std::size_t user : users[buffer]) regions.all[homes[buffer]].freed.join(branches.done[user]);
      regions.release(homes[buffer]);
    }
  }

  MemoryPlan plan{std::vector<std::int64_t>(users.size())};
  for (Region& region : regions.all) region.offset = std::exchange(plan.bytes, plan.bytes + region.bytes);
  std::ranges::transform(homes, plan.offsets.begin(),
                         [&](std::size_t home) { return home != kNoHome ? regions.all[home].offset : 0; });
  return plan;
}

}  // namespace tenon::graph
