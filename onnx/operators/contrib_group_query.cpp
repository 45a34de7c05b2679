#include <algorithm>
#include <cmath>

#include "onnx/attention.hpp"

namespace tenon::onnx {
namespace {

/// Each item has its own length, which stays on the device. The cache may have room to spare.
class GroupQueryAttention {
 public:
  enum Input : std::size_t {
    kQueries,
    kKeys,
    kValues,
    kPastKeys,
    kPastValues,
    kLastPositions,
    kTotalLength,
    kCosines,
    kSines,
    kPositions,
    kAdded,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths,
  };

  explicit GroupQueryAttention(NodeInfo& node)
      : options_{contribScaleOf(node), node.number("softcap", 0), false, {}, node.wants(3)},
        heads_(node.count("num_heads", 1)),
        keyHeads_(node.count("kv_num_heads", 1)),
        window_(node.count("local_window_size", -1, -1)),
        queryEpsilon_(node.number("q_norm_epsilon", node.number("qk_norm_epsilon", 1e-6F))),
        keyEpsilon_(node.number("k_norm_epsilon", node.number("qk_norm_epsilon", 1e-6F))),
        isCausal_(node.flag("causal", true)),
        rotates_(node.flag("do_rotary")),
        interleaves_(node.flag("rotary_interleaved")),
        isSmooth_(node.integer("smooth_softmax", 0) == 1),
        showsWeights_(node.integer("qk_output", 0) == 2) {
    for (const char* const name : {"k_quant_type", "v_quant_type"}) static_cast<void>(node.choice<int>(name, {"NONE"}));
    node.ignore("kv_cache_bit_width");
    if (node.flag("sliding_window_cache")) throw UnsupportedError("it has a cache that slides");
  }

  Outputs operator()(Call& in) const {
    auto [queries, keys, values] = headsOf(in);
    const std::int64_t length = queries.size(2);
    const std::int64_t total = in.value(kTotalLength);
    const std::int64_t cached = in.has(kPastKeys) ? in[kPastKeys].size(2) : 0;
    if (total < 0 || total > cached + keys.size(2))
      fail<ValueError>("the total length is {}, with a cache of {} and {} new keys", total, cached, keys.size(2));
    const Tensor ends = asDType(in[kLastPositions], DType::Int64).reshape({queries.size(0)}) + 1;
    const bool isPrompt = total == length && !in.has(kQueryLengths);
    const Tensor starts = in.has(kQueryLengths) ? ends - in[kQueryLengths] : isPrompt ? ends * 0 : ends - length;
    const Tensor places = starts.unsqueeze(1) + iota(length, in.device());
    if (in.has(kQueryNorm)) queries = rmsNorm(queries, {in[kQueryNorm], {}, queryEpsilon_});
    if (in.has(kKeyNorm)) keys = rmsNorm(keys, {in[kKeyNorm], {}, keyEpsilon_});
    for (Tensor* const part : {&queries, &keys}) {
      if (rotates_)
        *part = rotatedAt(*part, in.has(kPositions) ? in[kPositions] : places, in[kCosines], in[kSines], interleaves_);
    }

    const auto appended = [&](Input past, const Tensor& fresh) {
      Tensor cache({fresh.size(0), keyHeads_, std::max(total, cached), fresh.size(3)}, fresh.dtype(), in.device());
      cache.slice(2, {.start = cached}).fill(0);
      if (in.has(past)) {  // What lies past an item's length may be NaN.
        requireShape("the cache", in[past], {fresh.size(0), keyHeads_, cached, fresh.size(3)});
        where(iota(cached, in.device()).unsqueeze(1) < alongAxis(starts, 0, 4), in[past], 0,
              cache.slice(2, {.stop = cached}));
      }
      return scatter(cache, withoutWrapping(places).unsqueeze(1).unsqueeze(3), fresh, 2, cache);
    };
    keys = appended(kPastKeys, keys);
    values = appended(kPastValues, values);

    AttentionBias bias(queries, total);
    const std::int64_t left = window_ > 0 ? window_ - 1 : -1;
    if (isPrompt || in.has(kQueryLengths)) {  // The queries may be padded, and so go past the last key in use.
      bias.add(bias.isBefore(ends));
      bias.addWindow(left, isCausal_ ? 0 : -1, isPrompt ? Operand(0) : Operand(starts));
    } else {
      bias.setLengths(ends);
      bias.addWindow(left, isCausal_ ? 0 : -1);
    }
    if (in.has(kAdded)) bias.add(in[kAdded].slice(-1, {.stop = total}));
    ScoreOptions options = options_;
    if (in.has(kSinks) || isSmooth_) options.sinks = in.has(kSinks) ? in[kSinks] : zeros({heads_}, like(queries));
    const Attended result = attend(queries, keys.slice(2, {0, total}), values.slice(2, {0, total}), bias, options);
    Outputs outputs{asDType(mergeHeads(result.output), queries.dtype()), keys, values};
    if (!options.showsScores) return outputs;
    const Tensor shown =
        showsWeights_ ? result.weights : where(bias.total().value_or(Tensor()) == -INFINITY, 0, result.scores.back());
    outputs.push_back(asDType(shown, queries.dtype()));
    return outputs;
  }

 private:
  [[nodiscard]] std::array<Tensor, 3> headsOf(Call& in) const {
    if (in.has(kKeys) && in[kKeys].size() > 0)
      return {splitHeads(in[kQueries], heads_), splitHeads(in[kKeys], keyHeads_), splitHeads(in[kValues], keyHeads_)};
    const auto parts = splitSizes(splitHeads(in[kQueries], heads_ + 2 * keyHeads_), {heads_, keyHeads_, keyHeads_}, 1);
    return {parts[0], parts[1], parts[2]};
  }

  ScoreOptions options_;
  std::int64_t heads_;
  std::int64_t keyHeads_;
  std::int64_t window_;
  double queryEpsilon_;
  double keyEpsilon_;
  bool isCausal_;
  bool rotates_;
  bool interleaves_;
  bool isSmooth_;
  bool showsWeights_;
};

}  // namespace

Operators contribGroupQueryOperators() {
  return {
      {"com.microsoft.GroupQueryAttention",
       {1, 1, 17, [](NodeInfo& node) { return GroupQueryAttention(node); }, {GroupQueryAttention::kTotalLength}}},
  };
}

}  // namespace tenon::onnx
