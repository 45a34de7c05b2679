// The attention operators of ONNX Runtime's own domain, com.microsoft.

#include "onnx/attention.hpp"

namespace tenon::onnx {
namespace {

/// A scale of 0 stands for the default.
std::optional<double> scaleOf(NodeInfo& node) {
  const double scale = node.number("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

/// What Attention and MultiHeadAttention share.
class MaskedAttention {
 public:
  explicit MaskedAttention(NodeInfo& node)
      : heads(node.count("num_heads", 1)),
        scale_(scaleOf(node)),
        masking_(node.number("mask_filter_value", -10000)),
        isCausal_(node.flag("unidirectional")) {}

  /// The first `past` of the keys come before the queries.
  [[nodiscard]] Tensor operator()(const Tensor& queries, const Tensor& keys, const Tensor& values, std::int64_t past,
                                  const std::optional<Tensor>& mask, const std::optional<Tensor>& added) const {
    requireRank("the keys", keys, 4, 4);
    AttentionBias bias(queries, keys.size(2));
    if (mask) bias.add(where(isSeen(*mask, bias, queries, past, keys.size(2)), 0.0, masking_));
    if (added) bias.add(*added);
    if (isCausal_ && queries.size(2) > 1) bias.addWindow(past, -1, 0);
    return asDType(mergeHeads(attend(queries, keys, values, bias, {scale_}).output), queries.dtype());
  }

  std::int64_t heads;

 private:
  static Tensor isSeen(const Tensor& mask, const AttentionBias& bias, const Tensor& queries, std::int64_t past,
                       std::int64_t keys) {
    const std::int64_t batch = queries.size(0);
    requireRank("the mask", mask, 1, 4);
    if (mask.rank() == 2) return mask.unsqueeze(1).unsqueeze(1) > 0;
    if (mask.rank() == 3) return mask.unsqueeze(1) > 0;
    if (mask.rank() == 4) return mask.slice(2, {past, past + queries.size(2)}).slice(3, {.stop = keys}) > 0;
    // A vector has the ends. The starts may follow, or else offsets that say nothing more.
    const bool hasMore = mask.size() == 2 * batch || mask.size() == 3 * batch + 2;
    const Tensor isBeforeEnd = bias.isBefore(hasMore ? mask.slice(0, {.stop = batch}) : mask);
    return mask.size() == 2 * batch ? isBeforeEnd & ~bias.isBefore(mask.slice(0, {.start = batch})) : isBeforeEnd;
  }

  std::optional<double> scale_;
  double masking_;
  bool isCausal_;
};

/// It has the input's projection too, and keeps its past keys and values in one tensor.
Kernel loadPackedAttention(NodeInfo& node) {
  enum Input : std::size_t { kX, kWeights, kBias, kMask, kPast, kAdded };
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer"))
    throw UnsupportedError("it has do_rotary or past_present_share_buffer");
  node.ignore("rotary_embedding_dim");
  const Ints widths = node.integers("qkv_hidden_sizes");
  if (!widths.empty() && widths.size() != 3) fail<UnsupportedError>("qkv_hidden_sizes is {}", widths);
  return [attention = MaskedAttention(node), widths, wantsPresent = node.wants(1)](Call& in) -> Outputs {
    const kernels::PackedWeight* const packed = in.packed(kWeights);
    const Tensor projected = packed != nullptr ? linear(in[kX], *packed, in.optional(kBias))
                                               : linear(in[kX], in[kWeights].transpose(), {in.optional(kBias)});
    std::vector<Tensor> parts = widths.empty() ? split(projected, 3, -1) : splitSizes(projected, widths, -1);
    for (Tensor& part : parts) part = splitHeads(part, attention.heads);
    Tensor present;
    if (in.has(kPast) || wantsPresent) present = stack({parts[1], parts[2]});
    if (in.has(kPast)) present = concat({in[kPast], present}, 3);
    return {attention(parts[0], in.has(kPast) ? present[0] : parts[1], in.has(kPast) ? present[1] : parts[2],
                      in.has(kPast) ? in[kPast].size(3) : 0, in.optional(kMask), in.optional(kAdded)),
            present};
  };
}

Kernel loadMultiHeadAttention(NodeInfo& node) {
  enum Input : std::size_t { kQueries, kKeys, kValues, kBias, kMask, kAdded, kPastKeys, kPastValues, kPastLength };
  if (node.has(kPastLength) || node.has(kPastLength + 1) || node.wants(3))
    throw UnsupportedError("it shares its cache's buffer, follows beams, or gives its scores");
  return [attention = MaskedAttention(node)](Call& in) -> Outputs {
    // The queries may hold all three, and the keys the values too, as [batch, length, heads, parts, width].
    std::vector<Tensor> parts;
    std::int64_t start = 0;
    for (std::size_t input = kQueries; parts.size() < 3; ++input) {
      const Tensor& given = in[input];
      requireRank("an input", given, 3, 5);
      for (std::int64_t k = 0; k < (given.rank() == 5 ? given.size(3) : 1) && parts.size() < 3; ++k) {
        Tensor& part = parts.emplace_back(given.rank() == 3   ? splitHeads(given, attention.heads)
                                          : given.rank() == 4 ? given
                                                              : given.select(3, k).transpose(1, 2));
        const Slice own{start, start + part.size(1) * part.size(3)};
        if (in.has(kBias) && given.rank() != 4)
          part = part + in[kBias].slice(0, own).reshape({part.size(1), 1, part.size(3)});
        start = own.stop.value_or(0);
      }
    }
    const Tensor keys = in.has(kPastKeys) ? concat({in[kPastKeys], parts[1]}, 2) : parts[1];
    const Tensor values = in.has(kPastKeys) ? concat({in[kPastValues], parts[2]}, 2) : parts[2];
    return {attention(parts[0], keys, values, keys.size(2) - parts[1].size(2), in.optional(kMask), in.optional(kAdded)),
            keys, values};
  };
}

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
      : options_{scaleOf(node), node.number("softcap", 0)},
        heads_(node.count("num_heads", 1)),
        keyHeads_(node.count("kv_num_heads", 1)),
        window_(node.count("local_window_size", -1, -1)),
        queryEpsilon_(node.number("q_norm_epsilon", node.number("qk_norm_epsilon", 1e-6F))),
        keyEpsilon_(node.number("k_norm_epsilon", node.number("qk_norm_epsilon", 1e-6F))),
        isCausal_(node.flag("causal", true)),
        rotates_(node.flag("do_rotary")),
        interleaves_(node.flag("rotary_interleaved")),
        isSmooth_(node.integer("smooth_softmax", 0) == 1) {
    for (const char* const name : {"k_quant_type", "v_quant_type"}) static_cast<void>(node.choice<int>(name, {"NONE"}));
    node.ignore("kv_cache_bit_width");
    if (node.flag("sliding_window_cache") || node.flag("qk_output"))
      throw UnsupportedError("it has a cache that slides, or gives its scores");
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
    bias.add(bias.isBefore(ends));
    bias.addWindow(starts, window_ > 0 ? window_ - 1 : -1, isCausal_ ? 0 : -1);
    if (in.has(kAdded)) bias.add(in[kAdded].slice(-1, {.stop = total}));
    AttentionOptions options = options_;
    if (in.has(kSinks) || isSmooth_) options.sinks = in.has(kSinks) ? in[kSinks] : zeros({heads_}, like(queries));
    const Attended result = attend(queries, keys.slice(2, {0, total}), values.slice(2, {0, total}), bias, options);
    return {asDType(mergeHeads(result.output), queries.dtype()), keys, values};
  }

 private:
  [[nodiscard]] std::array<Tensor, 3> headsOf(Call& in) const {
    if (in.has(kKeys) && in[kKeys].size() > 0)
      return {splitHeads(in[kQueries], heads_), splitHeads(in[kKeys], keyHeads_), splitHeads(in[kValues], keyHeads_)};
    const auto parts = splitSizes(splitHeads(in[kQueries], heads_ + 2 * keyHeads_), {heads_, keyHeads_, keyHeads_}, 1);
    return {parts[0], parts[1], parts[2]};
  }

  AttentionOptions options_;
  std::int64_t heads_;
  std::int64_t keyHeads_;
  std::int64_t window_;
  double queryEpsilon_;
  double keyEpsilon_;
  bool isCausal_;
  bool rotates_;
  bool interleaves_;
  bool isSmooth_;
};

}  // namespace

Operators contribAttentionOperators() {
  const auto columns = [](NodeInfo& /*node*/, const Shape& /*shape*/) { return WeightForm::Columns; };
  return {
      {"com.microsoft.Attention",
       {.since = 1, .leastInputs = 2, .maxInputs = 7, .load = loadPackedAttention, .weightForm = columns}},
      {"com.microsoft.GroupQueryAttention",
       {1, 1, 17, [](NodeInfo& node) { return GroupQueryAttention(node); }, {GroupQueryAttention::kTotalLength}}},
      {"com.microsoft.MultiHeadAttention", {1, 1, 10, loadMultiHeadAttention}},
  };
}

}  // namespace tenon::onnx
