#include <algorithm>
#include <ranges>

#include "graph/passes.hpp"

namespace tenon::graph {

void dropDeadSteps(Recording& recording) {
  std::vector<bool> isLive;
  for (const Buffer& buffer : recording.buffers()) isLive.push_back(buffer.role != Buffer::Role::Temporary);
  for (Step& step : recording.steps | std::views::reverse) {
    bool writes = false;
    bool matters = step.isDraw;  // It moves its generator on.
    for (const auto& use : step.uses()) {
      writes |= use.writes;
      matters |= use.writes && isLive[Recording::indexOf(*use.tensor)];
    }
    if (writes && !matters) {  // An application's op that writes no tensor is there for some other effect.
      step.call.reset();
      continue;
    }
    for (const auto& use : step.uses()) isLive[Recording::indexOf(*use.tensor)] = true;
  }
  std::erase_if(recording.steps, [](const Step& step) { return !step.call; });
}

}  // namespace tenon::graph
