// The operators whose results have a size that depends on the values.

#include <algorithm>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

std::optional<int> optionalAxis(NodeInfo& node) {
  return node.find<std::int64_t>("axis") ? std::optional(node.axis(0)) : std::nullopt;
}

Kernel loadNonZero(NodeInfo& node) {
  node.setDataDependent();
  return [](Call& in) { return nonzero(in[0].rank() == 0 ? in[0].unsqueeze(0) : in[0]); };
}

Kernel loadCompress(NodeInfo& node) {
  node.setDataDependent();
  return [axis = optionalAxis(node)](Call& in) {
    requireRank("the condition", in[1], 1, 1);
    const Tensor x = axis ? in[0] : in[0].reshape({in[0].size()});
    const int along = axisOf(axis.value_or(0), x.rank());
    return take(x, nonzero(in[1].slice(0, {.stop = x.size(along)}))[0], along);
  };
}

Kernel loadUnique(NodeInfo& node) {
  node.setDataDependent();
  return [axis = optionalAxis(node), isSorted = node.flag("sorted", true)](Call& in) -> Outputs {
    const auto [values, indices, inverse, counts] = unique(in[0], axis);
    const Tensor places = inverse.view({inverse.size()});
    if (isSorted) return {values, indices, places, counts};
    const Tensor order = argsort(indices);
    return {take(values, order, axis.value_or(0)), take(indices, order, 0), take(argsort(order), places, 0),
            take(counts, order, 0)};
  };
}

Kernel loadNonMaxSuppression(NodeInfo& node) {
  node.setDataDependent();
  return [hasCentres = node.flag("center_point_box")](Call& in) {
    const Tensor& scores = in[1];
    requireRank("the scores", scores, 3, 3);
    requireShape("the boxes", in[0], {scores.size(0), scores.size(2), 4});
    Tensor boxes = widened(in[0]).unsqueeze(1);
    if (hasCentres) {
      const Tensor centres = boxes.slice(-1, {.stop = 2});
      const Tensor halves = boxes.slice(-1, {.start = 2}) / 2;
      boxes = concat({centres - halves, centres + halves}, -1);
    }
    NmsOptions options{.maxCount = std::max<std::int64_t>(in.value(2), 0)};
    if (in.has(4)) options.scoreThreshold = in.value<double>(4);
    const Tensor kept = nms(boxes, scores, in.value<double>(3), options);
    const Tensor lists = floorDivide(kept, scores.size(2));
    return stack({floorDivide(lists, scores.size(1)), lists % scores.size(1), kept % scores.size(2)}, 1);
  };
}

}  // namespace

Operators searchOperators() {
  return {
      {"Compress", {9, 2, 2, loadCompress}},
      {"NonMaxSuppression", {10, 2, 5, loadNonMaxSuppression, /*hostInputs=*/{2, 3, 4}}},
      {"NonZero", {9, 1, 1, loadNonZero}},
      {"Unique", {11, 1, 1, loadUnique}},
  };
}

}  // namespace tenon::onnx
