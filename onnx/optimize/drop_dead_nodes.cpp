#include <algorithm>
#include <ranges>

#include "onnx/passes.hpp"

namespace tenon::onnx {
namespace {

void dropFrom(Graph& graph, std::vector<bool>& isLive) {
  for (const ValueId id : graph.outputs) isLive[id] = true;
  for (Node& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return id != kNoValue && isLive[id]; })) {
      node.definition = nullptr;
      continue;
    }
    for (Graph& region : node.regions) dropFrom(region, isLive);
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) isLive[id] = true;
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.definition == nullptr; });
}

}  // namespace

void dropDeadNodes(Program& program) {
  std::vector<bool> isLive(program.constants.size());
  dropFrom(program.graph, isLive);
  for (ValueId id = 0; id < isLive.size(); ++id) {
    if (!isLive[id]) program.constants[id].reset();
  }
}

}  // namespace tenon::onnx
