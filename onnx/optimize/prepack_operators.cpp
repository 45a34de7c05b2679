#include <unordered_map>

#include "onnx/weights.hpp"

namespace tenon::onnx {
namespace {

/// Nodes that share this may share a kernel, as the steps of an unrolled LSTM do.
std::string prepackingKeyOf(const Node& node) {
  std::vector<ValueId> weights = node.inputs;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (!node.definition->prepackedInputs.contains(i) && weights[i] != kNoValue) weights[i] = 0;
  }
  return fmt::format("{} {}", weights, behaviourOf(node));
}

/// A node with bad weights has no kernel, and the run that reaches it reports them.
Prepacked tryToPrepack(const Node& node, const Program& program, Device device) try {
  NodeInfo info(node, program);
  return node.definition->prepack(info, device);
} catch (const ShapeError&) {
  return {};
} catch (const DTypeError&) {
  return {};
} catch (const ValueError&) {
  return {};
}

void dropPrepackedInputs(Node& node, const Program& program) {
  std::vector<ValueId> rest = node.inputs;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    // A caller may replace a default, and the kernel then needs all its weights.
    if (node.definition->prepackedInputs.contains(i) && program.isInput(std::exchange(rest[i], kNoValue))) return;
  }
  node.inputs = std::move(rest);
}

}  // namespace

std::int64_t prepackOperators(Program& program, Device device, std::int64_t maxBytes) {
  std::int64_t bytes = 0;
  std::unordered_map<std::string, Prepacked> kernels;
  forEachNode(program.graph, [&](Node& node) {
    if (!node.definition->prepack) return;
    const auto [found, isNew] = kernels.try_emplace(prepackingKeyOf(node));
    Prepacked& prepacked = found->second;
    if (isNew) {
      prepacked = tryToPrepack(node, program, device);
      bytes += prepacked.bytes;
      if (bytes > maxBytes) fail<OutOfMemoryError>("its weights take more than its memory limit");
    }
    if (!prepacked.kernel) return;
    node.kernel = prepacked.kernel;
    dropPrepackedInputs(node, program);
  });
  return bytes;
}

}  // namespace tenon::onnx
