// `transformers` makes an encoder's mask from `arange(queries) >= 0`. Once that is known to be true, the mask has one
// row for all the queries, or is a single value.

#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {

void simplifyMasks(Program& program) {
  Rewriter graph(program);
  forEachNode(program.graph, [&](Node& node) {
    if (!node.is("GreaterOrEqual") || graph.integer(node.inputs[1]) != 0) return;
    ValueId places = node.inputs[0];
    for (int axes = 0; axes < kMaxRank && graph.anyMaker(places, "Unsqueeze") != nullptr; ++axes)
      places = graph.anyMaker(places, "Unsqueeze")->inputs[0];
    const Node* const range = graph.anyMaker(places, "Range");
    if (range != nullptr && graph.integer(range->inputs[0]) >= 0 && graph.integer(range->inputs[2]) > 0)
      graph.replace(node, "tenon.TrueLike", {node.inputs[0]}, {});
  });
}

}  // namespace tenon::onnx
