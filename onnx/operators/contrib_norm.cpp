// The norms that ONNX Runtime's optimisers write.

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// With `isCentered` it is a layer norm and has a shift as well as a scale, and otherwise an RMS norm.
Kernel loadSkipNorm(NodeInfo& node, bool isCentered) {
  return [=, epsilon = node.number("epsilon", 1e-12F), wantsStatistics = node.wants(1) || node.wants(2)](Call& in) {
    const std::size_t bias = isCentered ? 4 : 3;
    const DType dtype = in[0].dtype();
    const Tensor total = (in.has(bias) ? widened(in[0]) + in[bias] : widened(in[0])) + in[1];
    const Tensor y =
        isCentered ? layerNorm(total, {in[2], in.optional(3), epsilon}) : rmsNorm(total, {in[2], {}, epsilon});
    Outputs outputs{asDType(y, dtype), {}, {}, asDType(total, dtype)};
    if (!wantsStatistics) return outputs;
    outputs[1] = mean(total, {-1, true}) * (isCentered ? 1 : 0);
    outputs[2] = rsqrt((isCentered ? var(total, {-1, true}) : mean(total * total, {-1, true})) + epsilon);
    return outputs;
  };
}

Kernel loadEmbedNorm(NodeInfo& node) {
  enum Input : std::size_t {
    kWords,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kScale,
    kShift,
    kMask,
    kPositions
  };
  node.ignore("mask_index_type");
  return [epsilon = node.number("epsilon", 1e-12F)](Call& in) -> Outputs {
    const Tensor& words = in[kWords];
    requireRank("the words", words, 2, 2);
    const auto embedded = [&](Input table, const Tensor& ids) {
      return widened(take(in[table], withoutWrapping(ids), 0));
    };
    Tensor total = embedded(kWordTable, words) +
                   embedded(kPositionTable, in.has(kPositions) ? in[kPositions] : iota(words.size(1), in.device()));
    if (in.has(kSegments)) total = total + embedded(kSegmentTable, in[kSegments]);
    const DType dtype = in[kWordTable].dtype();
    const Tensor lengths = in.has(kMask) ? sum(in[kMask] == 1, {-1}) : zeros({words.size(0)}, like(words));
    return {asDType(layerNorm(total, {in[kScale], in[kShift], epsilon}), dtype), asDType(lengths, DType::Int32),
            asDType(total, dtype)};
  };
}

}  // namespace

Operators contribNormOperators() {
  return {
      {"com.microsoft.EmbedLayerNormalization", {1, 1, 9, loadEmbedNorm}},
      {"com.microsoft.SkipLayerNormalization",
       {1, 3, 5, [](NodeInfo& node) { return loadSkipNorm(node, /*isCentered=*/true); }}},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       {1, 3, 4, [](NodeInfo& node) { return loadSkipNorm(node, /*isCentered=*/false); }}},
  };
}

}  // namespace tenon::onnx
