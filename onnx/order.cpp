#include "onnx/order.hpp"

#include <algorithm>
#include <queue>
#include <ranges>
#include <unordered_map>

namespace tenon::onnx {

void sortByNeeds(std::vector<Step>& steps) {
  std::unordered_map<Slot, std::size_t> makers;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const Slot output : steps[i].outputs) makers[output] = i;
  }
  makers.erase(kNoSlot);
  std::vector<std::size_t> waits(steps.size());
  std::vector<std::vector<std::size_t>> users(steps.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const Slot input : steps[i].inputs) {
      if (const auto maker = makers.find(input); maker != makers.end()) users[maker->second].push_back(i), ++waits[i];
    }
    if (waits[i] == 0) ready.push(i);
  }
  std::vector<Step> sorted;
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(steps[next]));
    for (const std::size_t user : users[next]) {
      if (--waits[user] == 0) ready.push(user);
    }
  }
  const auto stuck = std::ranges::find_if(waits, [](std::size_t count) { return count > 0; });
  if (stuck != waits.end())
    fail<FileError>("the graph has a cycle, on which {} waits", steps[stuck - waits.begin()].label);
  steps = std::move(sorted);
}

void noteLastUses(Graph& graph, Slot first) {
  std::set<Slot> needed(graph.outputs.begin(), graph.outputs.end());
  for (Step& step : std::views::reverse(graph.steps)) {
    for (const std::vector<Slot>* side : {&step.inputs, &step.outputs}) {
      for (const Slot slot : *side) {
        if (slot != kNoSlot && slot >= first && needed.insert(slot).second) step.lastUses.push_back(slot);
      }
    }
  }
}

}  // namespace tenon::onnx
