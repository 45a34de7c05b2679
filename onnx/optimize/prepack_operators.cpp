#include "onnx/weights.hpp"

namespace tenon::onnx {

std::int64_t prepackOperators(Program& program, Device device) {
  std::int64_t bytes = 0;
  forEachNode(program.graph, [&](Node& node) {
    const Operator& definition = *node.definition;
    if (!definition.prepack) return;
    NodeInfo info(node, program);
    try {
      const Kernel kernel = definition.prepack(info, device);
      if (!kernel) return;
      node.kernel = kernel;
    } catch (const ShapeError&) {  // The run that reaches the node reports it.
      return;
    } catch (const DTypeError&) {
      return;
    } catch (const ValueError&) {
      return;
    }
    std::vector<ValueId> rest = node.inputs;
    bool mayBeReplaced = false;
    for (std::size_t i = 0; i < rest.size(); ++i) {
      if (!definition.prepackedInputs.contains(i) || rest[i] == kNoValue) continue;
      const Constant& weight = *program.constants[rest[i]];
      bytes += weight.size() * itemSize(weight.dtype());
      mayBeReplaced |= program.isInput(std::exchange(rest[i], kNoValue));
    }
    if (!mayBeReplaced) node.inputs = std::move(rest);
  });
  return bytes;
}

}  // namespace tenon::onnx
