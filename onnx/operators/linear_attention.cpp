// The layers of recurrent language models, which carry a state from call to call.

#include <cmath>

#include "onnx/attention.hpp"

namespace tenon::onnx {
namespace {

Kernel loadCausalConv(NodeInfo& node) {
  return [activates = node.choice<int>("activation", {"none", "silu", "swish"}) != 0,
          dilation = node.count("dilation", 1, 1)](Call& in) -> Outputs {
    const Tensor& x = in[0];
    requireRank("the input", x, 3, 3);
    requireShape("the weight", in[1], {x.size(1), 1, -1});
    const Shape history{x.size(0), x.size(1), (in[1].size(2) - 1) * dilation};
    if (in.has(3)) requireShape("the past state", in[3], history);
    const Tensor all = concat({in.has(3) ? in[3] : zeros(history, like(x)), x}, 2);
    const Tensor state = all.slice(2, {.start = x.size(2)});
    if (x.size() == 0) return {x, state};
    const Tensor y = conv(widened(all), in[1], {.bias = in.optional(2), .dilation = dilation, .groups = x.size(1)});
    return {asDType(activates ? silu(y) : y, x.dtype()), state};
  };
}

/// `x`, of [batch, heads, ...], with each head repeated so that there are `count`.
Tensor withHeads(const Tensor& x, std::int64_t count) {
  if (count % x.size(1) != 0) fail<ShapeError>("{} heads cannot share {}", count, x.size(1));
  return count == x.size(1) ? x : take(x, floorDivide(iota(count, x.device()), count / x.size(1)), 1);
}

/// It goes a token at a time.
Kernel loadLinearAttention(NodeInfo& node) {
  enum Input : std::size_t { kQueries, kKeys, kValues, kPast, kDecay, kRates };
  enum class Rule { GatedDelta, Linear, Gated, Delta };
  node.ignore("chunk_size");
  const auto rule = node.choice<Rule>("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const std::int64_t keyHeads = node.count("kv_num_heads", 1);
  const std::int64_t given = node.count("v_num_heads", 0, 0);
  return [=, queryHeads = node.count("q_num_heads", 1), heads = given > 0 ? given : keyHeads,
          scale = node.number("scale", 0), wantsStates = node.wants(2)](Call& in) -> Outputs {
    const auto headsOf = [&](Input input, std::int64_t count) { return splitHeads(widened(in[input]), count); };
    const Tensor queries = withHeads(headsOf(kQueries, queryHeads), std::max(queryHeads, heads));
    const Tensor keys = withHeads(headsOf(kKeys, keyHeads), heads);
    const Tensor values = headsOf(kValues, heads);
    const Tensor decay = rule == Rule::Gated || rule == Rule::GatedDelta ? exp(headsOf(kDecay, heads)) : Tensor();
    const Tensor rates =
        rule == Rule::Delta || rule == Rule::GatedDelta ? headsOf(kRates, in[kRates].size(-1)) : Tensor();
    const Shape shape{keys.size(0), heads, keys.size(3), values.size(3)};
    if (in.has(kPast)) requireShape("the past state", in[kPast], shape);
    const DType stateDType = in[in.has(kPast) ? kPast : kQueries].dtype();
    const std::int64_t length = queries.size(2);

    Tensor state = in.has(kPast) ? widened(in[kPast]) : zeros(shape, like(keys));
    const Tensor output({shape[0], length, queries.size(1), shape[3]}, keys.dtype(), in.device());
    const Tensor states({shape[0], wantsStates ? length : 0, heads, shape[2], shape[3]}, stateDType, in.device());
    for (std::int64_t t = 0; t < length; ++t) {
      const auto rowOf = [&](const Tensor& x) { return x.slice(2, {t, t + 1}); };
      if (decay.defined()) state = state * rowOf(decay).transpose();
      const Tensor update =
          rates.defined() ? (rowOf(values) - matmul(rowOf(keys), state)) * rowOf(rates) : rowOf(values);
      state = state + rowOf(keys).transpose() * update;
      output.select(1, t).copyCast(matmul(rowOf(queries), withHeads(state, queries.size(1))).squeeze(2));
      if (wantsStates) states.select(1, t).copyCast(state);
    }
    const Tensor scaled = output * (scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(shape[2])));
    return {asDType(mergeHeads(scaled.transpose(1, 2)), in[kQueries].dtype()), asDType(state, stateDType), states};
  };
}

}  // namespace

Operators linearAttentionOperators() {
  return {
      {"CausalConvWithState", {27, 2, 4, loadCausalConv}},
      {"LinearAttention", {27, 3, 6, loadLinearAttention}},
  };
}

}  // namespace tenon::onnx
