// Attention and MultiHeadAttention, of ONNX Runtime's own domain.

#include <tuple>

#include "onnx/attention.hpp"

namespace tenon::onnx {
namespace {

/// What Attention and MultiHeadAttention share.
class MaskedAttention {
 public:
  MaskedAttention(NodeInfo& node, bool showsScores)
      : heads(node.count("num_heads", 1)),
        options_{.scale = contribScaleOf(node), .showsScores = showsScores},
        masking_(node.number("mask_filter_value", -10000)),
        isCausal_(node.flag("unidirectional")) {}

  /// The first `past` of the keys come before the queries. `isFilled` marks the keys in a cache that has room to spare.
  /// Gives the output and the scores.
  [[nodiscard]] std::pair<Tensor, Tensor> operator()(const std::vector<Tensor>& parts, const Operand& past,
                                                     const std::optional<Tensor>& mask,
                                                     const std::optional<Tensor>& added,
                                                     const std::optional<Tensor>& isFilled = {}) const {
    const Tensor& queries = parts[0];
    requireRank("the keys", parts[1], 4, 4);
    AttentionBias bias(queries, parts[1].size(2));
    if (mask) bias.add(where(isSeen(*mask, bias, queries, parts[1].size(2)), 0.0, masking_));
    if (added) bias.add(*added);
    if (isFilled) bias.add(*isFilled);
    if (isCausal_ && queries.size(2) > 1) bias.addWindow(-1, 0, past);
    const Attended result = attend(queries, parts[1], parts[2], bias, options_);
    return {asDType(mergeHeads(result.output), queries.dtype()),
            options_.showsScores ? asDType(result.scores.back(), queries.dtype()) : Tensor()};
  }

  std::int64_t heads;

 private:
  static Tensor isSeen(const Tensor& mask, const AttentionBias& bias, const Tensor& queries, std::int64_t keys) {
    const std::int64_t batch = queries.size(0);
    requireRank("the mask", mask, 1, 4);
    if (mask.rank() == 2) return mask.unsqueeze(1).unsqueeze(1) > 0;
    if (mask.rank() == 3) return mask.unsqueeze(1) > 0;
    if (mask.rank() == 4) return mask.slice(2, {keys - queries.size(2), keys}).slice(3, {.stop = keys}) > 0;
    // A vector has the ends. The starts may follow, or else offsets that say nothing more.
    const bool hasMore = mask.size() == 2 * batch || mask.size() == 3 * batch + 2;
    const Tensor isBeforeEnd = bias.isBefore(hasMore ? mask.slice(0, {.stop = batch}) : mask);
    return mask.size() == 2 * batch ? isBeforeEnd & ~bias.isBefore(mask.slice(0, {.start = batch})) : isBeforeEnd;
  }

  ScoreOptions options_;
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
  return [attention = MaskedAttention(node, /*showsScores=*/false), widths,
          wantsPresent = node.wants(1)](Call& in) -> Outputs {
    const Packed* const packed = in.packed(kWeights);
    const Tensor projected = packed != nullptr ? linear(in[kX], *packed, in.optional(kBias))
                                               : linear(in[kX], in[kWeights].transpose(), {in.optional(kBias)});
    std::vector<Tensor> parts = widths.empty() ? split(projected, 3, -1) : splitSizes(projected, widths, -1);
    for (Tensor& part : parts) part = splitHeads(part, attention.heads);
    Tensor present;
    if (in.has(kPast) || wantsPresent) present = stack({parts[1], parts[2]});
    if (in.has(kPast)) present = concat({in[kPast], present}, 3), parts = {parts[0], present[0], present[1]};
    const std::int64_t past = in.has(kPast) ? in[kPast].size(3) : 0;
    return {attention(parts, past, in.optional(kMask), in.optional(kAdded)).first, present};
  };
}

class MultiHeadAttention {
 public:
  explicit MultiHeadAttention(NodeInfo& node) : attention_(node, /*showsScores=*/node.wants(3)) {}

  Outputs operator()(Call& in) const {
    std::vector<Tensor> parts = headsOf(in);
    if (in.has(kPastLength)) return withFixedCache(in, parts);
    for (std::size_t k = 0; k < 2 && in.has(kPastKeys); ++k)
      parts[k + 1] = concat({in[kPastKeys + k], parts[k + 1]}, 2);
    const std::int64_t past = in.has(kPastKeys) ? in[kPastKeys].size(2) : 0;
    const auto [output, scores] = attention_(parts, past, in.optional(kMask), in.optional(kAdded));
    return {output, parts[1], parts[2], scores};
  }

 private:
  enum Input : std::size_t {
    kQueries,
    kKeys,
    kValues,
    kBias,
    kMask,
    kAdded,
    kPastKeys,
    kPastValues,
    kPastLength,
    kBeams
  };

  /// The queries may hold all three, and the keys the values too, as [batch, length, heads, parts, width].
  [[nodiscard]] std::vector<Tensor> headsOf(Call& in) const {
    std::vector<Tensor> parts;
    std::int64_t start = 0;
    for (std::size_t input = kQueries; parts.size() < 3; ++input) {
      const Tensor& given = in[input];
      requireRank("an input", given, 3, 5);
      if (given.rank() == 5) requireShape("a packed input", given, {-1, -1, -1, input == kQueries ? 3 : 2, -1});
      for (std::int64_t k = 0; k < (given.rank() == 5 ? given.size(3) : 1) && parts.size() < 3; ++k) {
        Tensor& part = parts.emplace_back(given.rank() == 3   ? splitHeads(given, attention_.heads)
                                          : given.rank() == 4 ? given
                                                              : given.select(3, k).transpose(1, 2));
        const std::int64_t end = start + part.size(1) * part.size(3);
        if (in.has(kBias) && given.rank() != 4)
          part = part + in[kBias].slice(0, {start, end}).reshape({part.size(1), 1, part.size(3)});
        start = end;
      }
    }
    return parts;
  }

  /// In a beam search, each past place names the beam whose cache holds it.
  [[nodiscard]] Outputs withFixedCache(Call& in, std::vector<Tensor> parts) const {
    const Tensor past = withoutWrapping(in[kPastLength]).reshape({1});
    const Tensor fresh = withoutWrapping(iota(parts[1].size(2), in.device()) + past).view({1, 1, -1, 1});
    const Tensor places = iota(in[kPastKeys].size(2), in.device()).unsqueeze(1);
    const Tensor isFilled = places < past + parts[1].size(2);
    Outputs outputs(4);
    for (std::size_t k = 1; k <= 2; ++k) {
      Tensor cache = outputs[k] = scatter(in[kPastKeys + k - 1], fresh, parts[k], 2);
      if (in.has(kBeams)) {
        requireShape("the beams", in[kBeams], {-1, -1, places.size()});
        const Tensor sources = withoutWrapping(in[kBeams]).unsqueeze(2).unsqueeze(4);
        const Tensor own = alongAxis(iota(sources.size(1), in.device()), 1, 5);
        const Tensor beams =
            cache.view({sources.size(0), sources.size(1), cache.size(1), cache.size(2), cache.size(3)});
        cache = takeAlongAxis(beams, where(places < past, sources, own), 1).view(cache.shape());
      }
      parts[k] = where(isFilled, cache, 0);  // The rest may be NaN.
    }
    std::tie(outputs[0], outputs[3]) =
        attention_(parts, past, in.optional(kMask), in.optional(kAdded), isFilled.transpose());
    return outputs;
  }

  MaskedAttention attention_;
};

}  // namespace

Operators contribAttentionOperators() {
  const auto columns = [](NodeInfo& /*node*/, const Shape& /*shape*/) { return WeightForm::Columns; };
  return {
      {"com.microsoft.Attention",
       {.since = 1, .minInputs = 2, .maxInputs = 7, .load = loadPackedAttention, .weightForm = columns}},
      {"com.microsoft.MultiHeadAttention", {1, 1, 10, [](NodeInfo& node) { return MultiHeadAttention(node); }}},
  };
}

}  // namespace tenon::onnx
