#include <algorithm>
#include <set>
#include <utility>

#include "onnx/file.hpp"

namespace tenon::onnx::file {
namespace {

void countUses(const Graph& graph, std::multiset<std::string>& uses) {
  for (const Port& output : graph.outputs) uses.insert(output.name);
  for (const Node& node : graph.nodes) {
    uses.insert(node.inputs.begin(), node.inputs.end());
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* const nested = std::get_if<std::shared_ptr<Graph>>(&attribute)) countUses(**nested, uses);
    }
  }
}

bool isInferenceNorm(const Node& node) {
  const auto mode = node.attributes.find("training_mode");
  const auto* const trains = mode != node.attributes.end() ? std::get_if<std::int64_t>(&mode->second) : nullptr;
  return node.op == "BatchNormalization" && node.inputs.size() == 5 && node.outputs.size() == 1 &&
         (trains == nullptr || *trains == 0);
}

}  // namespace

void foldBatchNorms(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, isInferenceNorm)) return;
  std::multiset<std::string> uses;
  countUses(graph, uses);
  std::map<std::string, Node*> convolutions;
  for (Node& node : graph.nodes) {
    const bool isConv =
        node.op == "Conv" && node.inputs.size() >= 2 && node.inputs.size() <= 3 && node.outputs.size() == 1;
    if (isConv && uses.count(node.outputs[0]) == 1) convolutions[node.outputs[0]] = &node;
  }
  for (Node& norm : graph.nodes) {
    const auto found = isInferenceNorm(norm) ? convolutions.find(norm.inputs[0]) : convolutions.end();
    if (found == convolutions.end()) continue;
    Node& conv = *found->second;
    conv.inputs.resize(3);
    if (norm.name.empty()) norm.name = norm.outputs[0];
    const std::string stem = conv.outputs[0] + '\0';  // No exporter's name has that in it.
    conv.outputs = std::exchange(norm.outputs, {stem + "weight", stem + "bias"});
    norm.op = kFoldedWeights;
    norm.inputs[0] = std::exchange(conv.inputs[1], norm.outputs[0]);
    norm.inputs.push_back(std::exchange(conv.inputs[2], norm.outputs[1]));
  }
}

}  // namespace tenon::onnx::file
