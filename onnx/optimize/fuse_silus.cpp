// SiLU is `x * sigmoid(x)`, which is how PyTorch's exporters write it.

#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {

void fuseSilus(Program& program) {
  Rewriter graph(program);
  forEachNode(program.graph, [&](Node& node) {
    if (!node.is("Mul")) return;
    for (const auto& [gate, x] :
         {std::pair(node.inputs[0], node.inputs[1]), std::pair(node.inputs[1], node.inputs[0])}) {
      const Node* const sigmoid = graph.maker(gate, "Sigmoid");
      if (sigmoid != nullptr && sigmoid->inputs[0] == x) return graph.replace(node, "Swish", {x}, {}, 24);
    }
  });
}

}  // namespace tenon::onnx
