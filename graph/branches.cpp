#include <algorithm>

#include "graph/passes.hpp"

namespace tenon::graph {
namespace {

using VectorClock = Branches::VectorClock;

/// The branch that makes a step wait least. `ends` has each branch's last step so far.
std::size_t branchFor(const VectorClock& needed, const VectorClock& ends, std::size_t count) {
  std::size_t best = 0;
  const auto rank = [&](std::size_t branch) {
    const bool isFree = ends[branch] <= needed[branch];
    const auto end = static_cast<std::int64_t>(ends[branch]);
    return std::pair(isFree, isFree ? end : -end);
  };
  for (std::size_t branch = 1; branch < count; ++branch) {
    if (rank(branch) > rank(best)) best = branch;
  }
  return best;
}

}  // namespace

void VectorClock::join(const VectorClock& other) {
  std::ranges::transform(*this, other, begin(), [](std::size_t a, std::size_t b) { return std::max(a, b); });
}

bool VectorClock::covers(const VectorClock& other) const {
  return std::ranges::equal(*this, other, std::greater_equal());
}

Branches splitIntoBranches(const Recording& recording, std::size_t count) {
  Branches result;
  std::vector<VectorClock> written(recording.buffers().size());
  std::vector<VectorClock> used(recording.buffers().size());
  VectorClock ends{};
  for (std::size_t i = 0; i < recording.steps.size(); ++i) {
    const backend::Uses& uses = recording.steps[i].uses();
    VectorClock clock{};
    for (const auto [tensor, writes] : uses) clock.join((writes ? used : written)[Recording::indexOf(*tensor)]);
    // A step that reads weights alone, to dequantise them say, could run far ahead, and its result would be kept long.
    const auto readsInput = [&](const auto& use) {
      return !use.writes && recording.bufferOf(*use.tensor).role != Buffer::Role::Captured;
    };
    if (i > 0 && std::ranges::none_of(uses, readsInput)) clock.join(result.done.back());
    const std::size_t branch = branchFor(clock, ends, count);
    if (ends[branch] > 0) clock.join(result.done[ends[branch] - 1]);

    std::vector<std::size_t>& after = result.after.emplace_back();
    for (const std::size_t end : std::span(clock).first(count > 1 ? count : 0)) {
      const auto impliesIt = [&](std::size_t other) {
        return other > end && result.done[other - 1].covers(result.done[end - 1]);
      };
      if (end > 0 && std::ranges::none_of(clock, impliesIt)) after.push_back(end - 1);
    }
    clock[branch] = ends[branch] = i + 1;
    result.branch.push_back(branch);
    result.done.push_back(clock);
    for (const auto [tensor, writes] : uses) {
      used[Recording::indexOf(*tensor)].join(clock);
      if (writes) written[Recording::indexOf(*tensor)] = clock;
    }
  }
  return result;
}

}  // namespace tenon::graph
