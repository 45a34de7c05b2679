// `transformers` makes an encoder's mask from `arange(queries) >= 0`. Once that is known to be true, the mask has one
// row for all the queries, or is a single value.

#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {

void simplifyMasks(Program& program) {
  Rewriter graph(program);
  const auto makerOf = [&](ValueId id, std::string_view op) { return graph.maker(id, op, graph.usesOf(id)); };
  forEachNode(program.graph, [&](Node& node) {
    if (!node.is("GreaterOrEqual") || graph.integer(node.inputs[1]) != 0) return;
    ValueId places = node.inputs[0];
    for (int axes = 0; axes < kMaxRank && makerOf(places, "Unsqueeze") != nullptr; ++axes)
      places = makerOf(places, "Unsqueeze")->inputs[0];
    const Node* const range = makerOf(places, "Range");
    if (range != nullptr && graph.integer(range->inputs[0]) >= 0 && graph.integer(range->inputs[2]) > 0)
      graph.replace(node, "tenon.TrueLike", {node.inputs[0]}, {});
  });
}

}  // namespace tenon::onnx
