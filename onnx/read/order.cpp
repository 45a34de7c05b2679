#include <algorithm>
#include <queue>
#include <unordered_map>

#include "onnx/program.hpp"

namespace tenon::onnx {

void sortByNeeds(std::vector<Node>& nodes) {
  std::unordered_map<ValueId, std::size_t> makers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId output : nodes[i].outputs) makers[output] = i;
  }
  makers.erase(kNoValue);
  std::vector<std::size_t> waits(nodes.size());
  std::vector<std::vector<std::size_t>> users(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    forEachUse(nodes[i], [&](ValueId input) {
      if (const auto maker = makers.find(input); maker != makers.end()) users[maker->second].push_back(i), ++waits[i];
    });
    if (waits[i] == 0) ready.push(i);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[next]));
    for (const std::size_t user : users[next]) {
      if (--waits[user] == 0) ready.push(user);
    }
  }
  const auto stuck = std::ranges::find_if(waits, [](std::size_t count) { return count > 0; });
  if (stuck != waits.end())
    fail<FileError>("the graph has a cycle, on which {} waits", nodes[stuck - waits.begin()].label->text);
  nodes = std::move(sorted);
}

}  // namespace tenon::onnx
