#include "onnx/attention.hpp"

namespace tenon::onnx {
namespace {

class StandardAttention {
 public:
  explicit StandardAttention(NodeInfo& node)
      : options_{
            node.find<double>("scale"), node.number("softcap", 0), /*capsBias=*/node.opset < 25, {}, node.wants(3)},
        queryHeads_(node.count("q_num_heads", 0, 0)),
        keyHeads_(node.count("kv_num_heads", 0, 0)),
        left_(node.count("left_window_size", -1, -1)),
        right_(node.count("right_window_size", -1, -1)),
        shownStage_(node.count("qk_matmul_output_mode", 0, 0)) {
    if (node.flag("is_causal")) right_ = 0;
    node.ignore("softmax_precision");  // It is float32 or wider.
    if (shownStage_ > 3) fail<UnsupportedError>("qk_matmul_output_mode is {}", shownStage_);
    if (node.has(kPastKeys) != node.has(kPastValues)) throw UnsupportedError("it has only one of past keys and values");
  }

  Outputs operator()(Call& in) const {
    const bool isMerged = in[kQueries].rank() == 3;
    const auto headsOf = [&](Input input, std::int64_t count) {
      requireRank("an input", in[input], isMerged ? 3 : 4, isMerged ? 3 : 4);
      return isMerged ? splitHeads(in[input], count) : in[input];
    };
    const auto cached = [&](Input input, Input past) {
      return in.has(past) ? concat({in[past], headsOf(input, keyHeads_)}, 2) : headsOf(input, keyHeads_);
    };
    const Tensor queries = headsOf(kQueries, queryHeads_);
    const Tensor keys = cached(kKeys, kPastKeys);
    const Tensor values = cached(kValues, kPastValues);

    AttentionBias bias(queries, keys.size(2));
    if (in.has(kMask)) bias.add(in[kMask]);
    if (in.has(kLengths)) {
      bias.setLengths(in[kLengths]);
      bias.addWindow(left_, right_);
    } else {
      bias.addWindow(left_, right_, in.has(kPastKeys) ? in[kPastKeys].size(2) : 0);
    }
    const Attended result = attend(queries, keys, values, bias, options_);
    const DType dtype = queries.dtype();
    Outputs outputs{asDType(isMerged ? mergeHeads(result.output) : result.output, dtype), keys, values};
    if (options_.showsScores)
      outputs.push_back(asDType(shownStage_ < 3 ? result.scores.at(shownStage_) : result.weights, dtype));
    return outputs;
  }

 private:
  enum Input : std::size_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kLengths };

  ScoreOptions options_;
  std::int64_t queryHeads_;
  std::int64_t keyHeads_;
  std::int64_t left_;
  std::int64_t right_;
  std::int64_t shownStage_;
};

/// The two domains differ in the order of their inputs, and in what one position stands for.
Kernel loadRotary(NodeInfo& node, bool isContrib) {
  if (isContrib && (node.flag("is_packed_batching") || node.number("scale", 1) != 1))
    throw UnsupportedError("it has a packed batch, or a scale");
  return [=, interleaves = node.flag("interleaved"), heads = node.count("num_heads", 0, 0),
          width = node.count("rotary_embedding_dim", 0, 0)](Call& in) {
    const std::size_t tables = isContrib ? 2 : 1;
    const std::size_t places = isContrib ? 1 : 3;
    const Tensor& given = in[0];
    requireRank("the input", given, 3, 4);
    requireRank("the cosines", in[tables], in.has(places) ? 2 : 3, in.has(places) ? 2 : 3);
    const std::int64_t implied = given.size(2) / std::max<std::int64_t>(2 * in[tables].size(-1), 1);
    const Tensor x = given.rank() == 3 ? splitHeads(given, heads > 0 ? heads : implied) : given;
    const auto table = [&](std::size_t i) { return in[i].slice(-1, {.stop = (width > 0 ? width : x.size(3)) / 2}); };
    Tensor y;
    if (in.has(places)) {
      const bool isOffset = isContrib && in[places].rank() < 2;
      const Tensor positions = isOffset ? iota(x.size(2), in.device()) + in[places].reshape({1, 1}) : in[places];
      y = rotatedAt(x, positions, table(tables), table(tables + 1), interleaves);
    } else {
      y = rotated(x, table(tables), table(tables + 1), interleaves);
    }
    return given.rank() == 3 ? mergeHeads(y) : y;
  };
}

Kernel loadTensorScatter(NodeInfo& node) {
  return [given = node.axis(-2), wraps = node.choice<bool>("mode", {"linear", "circular"})](Call& in) {
    const Tensor& cache = in[0];
    const int axis = axisOf(given, cache.rank());
    Shape shape = cache.shape();
    shape[axis] = -1;
    requireShape("the update", in[1], shape);
    if (axis == 0) throw ShapeError("the axis is that of the batch");
    Tensor positions = alongAxis(iota(in[1].size(axis), in.device()), axis, cache.rank());
    if (in.has(2)) requireShape("the write indices", in[2], {cache.size(0)});
    positions = positions + alongAxis(in.has(2) ? in[2] : iota(1, in.device()), 0, cache.rank());
    return scatter(cache, wraps ? positions % cache.size(axis) : withoutWrapping(positions), in[1], axis);
  };
}

}  // namespace

Operators attentionOperators() {
  return {
      {"Attention", {23, 3, 7, [](NodeInfo& node) { return StandardAttention(node); }}},
      {"RotaryEmbedding", {23, 3, 4, [](NodeInfo& node) { return loadRotary(node, /*isContrib=*/false); }}},
      {"TensorScatter", {24, 2, 3, loadTensorScatter}},
      {"com.microsoft.RotaryEmbedding", {1, 4, 4, [](NodeInfo& node) { return loadRotary(node, /*isContrib=*/true); }}},
  };
}

}  // namespace tenon::onnx
