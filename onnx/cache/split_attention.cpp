#include "onnx/split_attention.hpp"

#include <algorithm>

#include "onnx/attention.hpp"

namespace tenon::onnx {
namespace {

constexpr std::string_view kGroupQuery = "com.microsoft.GroupQueryAttention";
constexpr std::string_view kMultiHead = "com.microsoft.MultiHeadAttention";

struct HeadCounts {
  std::int64_t queries;
  std::int64_t keys;
};

/// Of the queries, the keys and the values, which the first input may hold side by side. There are as many of each.
Outputs splitIntoHeads(Call& in, const HeadCounts& heads, bool takesHeads) {
  if (!in.has(1)) {
    return splitSizes(splitHeads(in[0], heads.queries + 2 * heads.keys), {heads.queries, heads.keys, heads.keys}, 1);
  }
  Outputs parts;
  for (std::size_t i = 0; i < 3; ++i) {
    if (in[i].rank() != in[0].rank() || (in[i].rank() != 3 && (in[i].rank() != 4 || !takesHeads))) throw CannotAppend();
    parts.push_back(in[i].rank() == 3 ? splitHeads(in[i], i == 0 ? heads.queries : heads.keys) : in[i]);
    if (parts[i].size(2) != parts[0].size(2)) throw CannotAppend();
  }
  return parts;
}

class AttentionSplitter {
 public:
  AttentionSplitter(const Node& node, const Program& program, ValueId length, ValueId total,
                    const std::function<ValueId()>& newId)
      : node_(node), info_(node, program), length_(length), total_(total), newId_(newId) {}

  SplitAttention ofStandard() {
    const HeadCounts heads{info_.count("q_num_heads", 0, 0), info_.count("kv_num_heads", 0, 0)};
    addHeads({}, [heads](Call& in) { return splitIntoHeads(in, heads, /*takesHeads=*/true); });
    return attending({info_.find<double>("scale"), info_.number("softcap", 0), /*capsBias=*/node_.opset < 25},
                     info_.count("left_window_size", -1, -1),
                     info_.flag("is_causal") ? 0 : info_.count("right_window_size", -1, -1), input(3));
  }

  SplitAttention ofMultiHead() {
    const std::int64_t heads = info_.count("num_heads", 1);
    addHeads({input(3)}, [heads](Call& in) {
      Outputs parts = splitIntoHeads(in, {heads, heads}, /*takesHeads=*/false);
      for (std::int64_t start = 0; Tensor& part : parts) {
        const std::int64_t first = std::exchange(start, start + heads * part.size(3));
        if (in.has(3)) part = part + in[3].slice(0, {first, start}).reshape({heads, 1, part.size(3)});
      }
      return parts;
    });
    ValueId mask = input(5);
    if (info_.has(4)) {
      const double masking = info_.number("mask_filter_value", -10000);
      mask = add("tenon.KeyMask", {input(4), input(5)}, {newId_()}, [masking](Call& in) {
        if (in[0].rank() != 2) throw CannotAppend();
        const Tensor term = where(in[0].unsqueeze(1).unsqueeze(1) > 0, 0.0, masking);
        return in.has(1) ? term + widened(in[1]) : term;
      });
      split_.nodes.back().attributes.emplace("masking", masking);
    }
    return attending({contribScaleOf(info_)}, -1, info_.flag("unidirectional") ? 0 : -1, mask);
  }

  /// It appends at the past's end only if every item has the whole length.
  SplitAttention ofGroupQuery() {
    split_.checks = {{input(5), -1, true}, {input(6), 0, false}};
    const auto rowsOf = [&](std::size_t table) {
      return add(kNewRows, {input(table), length_, input(6)}, {newId_()},
                 [](Call& in) { return in[0].slice(0, {in.value(1), in.value(2)}).unsqueeze(0); });
    };
    const HeadCounts heads{info_.count("num_heads", 1), info_.count("kv_num_heads", 1)};
    addHeads(info_.flag("do_rotary") ? std::vector{rowsOf(7), rowsOf(8)} : std::vector<ValueId>(),
             [heads, interleaves = info_.flag("rotary_interleaved")](Call& in) {
               Outputs parts = splitIntoHeads(in, heads, /*takesHeads=*/false);
               for (std::size_t i = 0; i < 2 && in.has(3); ++i) parts[i] = rotated(parts[i], in[3], in[4], interleaves);
               return parts;
             });
    const std::int64_t window = info_.count("local_window_size", -1, -1);
    return attending({contribScaleOf(info_), info_.number("softcap", 0)}, window > 0 ? window - 1 : -1,
                     info_.flag("causal", true) ? 0 : -1, kNoValue);
  }

 private:
  [[nodiscard]] ValueId input(std::size_t i) const { return node_.input(i); }

  /// Gives its first output.
  ValueId add(std::string_view op, std::vector<ValueId> inputs, std::vector<ValueId> outputs, Kernel kernel) {
    static const Operator& kPlain = *new Operator{1, 1, Operator::kAny};
    static const Operator& kCutting = *new Operator{1, 3, 3, {}, /*hostInputs=*/{1, 2}};
    split_.nodes.push_back({.op = std::string(op),
                            .inputs = std::move(inputs),
                            .outputs = std::move(outputs),
                            .label = node_.label,
                            .definition = op == kNewRows ? &kCutting : &kPlain,
                            .kernel = std::move(kernel)});
    return split_.nodes.back().outputs[0];
  }

  void addHeads(std::vector<ValueId> more, Kernel kernel) {
    more.insert(more.begin(), {input(0), input(1), input(2)});
    split_.keys = newId_();
    split_.values = newId_();
    queries_ = add("tenon.Heads", std::move(more), {newId_(), split_.keys, split_.values}, std::move(kernel));
  }

  /// The node's own queries come last, since their rank is the output's.
  SplitAttention attending(const ScoreOptions& options, std::int64_t left, std::int64_t right, ValueId mask) {
    add(kAttendToFilled, {queries_, node_.outputs[1], node_.outputs[2], total_, mask, input(0)}, {node_.outputs[0]},
        [=](Call& in) {
          const Tensor& queries = in[kFilledQueries];
          AttentionBias bias(queries, in[kFilledKeys].size(2));
          if (in.has(kFilledMask)) bias.add(in[kFilledMask]);
          bias.setLengths(in[kFilledLength].expand({queries.size(0)}));
          bias.addWindow(left, right);
          const Tensor output = attend(queries, in[kFilledKeys], in[kFilledValues], bias, options).output;
          return asDType(in.like(kFilledMask + 1).rank() == 3 ? mergeHeads(output) : output, queries.dtype());
        });
    return std::move(split_);
  }

  const Node& node_;
  NodeInfo info_;
  ValueId length_;
  ValueId total_;
  const std::function<ValueId()>& newId_;
  ValueId queries_ = kNoValue;
  SplitAttention split_{};
};

}  // namespace

std::optional<std::size_t> pastKeysInputOf(const Node& node, const Program& program) {
  const std::size_t keys = node.is("Attention") ? 4 : node.is(kMultiHead) ? 6 : node.is(kGroupQuery) ? 3 : 0;
  if (keys == 0) return std::nullopt;
  NodeInfo info(node, program);
  bool suits =
      info.has(keys) && info.has(keys + 1) && info.wants(0) && info.wants(1) && info.wants(2) && !info.wants(3);
  for (std::size_t i = node.is(kGroupQuery) ? 9 : keys + 2; i < node.inputs.size(); ++i) suits = suits && !info.has(i);
  if (node.is(kGroupQuery)) {
    suits = suits && info.has(1) == info.has(2) && info.has(5) && info.has(6) &&
            info.integer("smooth_softmax", 0) != 1 && (!info.flag("do_rotary") || (info.has(7) && info.has(8)));
  } else {
    suits = suits && info.has(1) && info.has(2);
  }
  return suits ? std::optional(keys) : std::nullopt;
}

SplitAttention splitAttention(const Node& node, const Program& program, ValueId length, ValueId total,
                              const std::function<ValueId()>& newId) {
  AttentionSplitter splitter(node, program, length, total, newId);
  return node.is(kGroupQuery)  ? splitter.ofGroupQuery()
         : node.is(kMultiHead) ? splitter.ofMultiHead()
                               : splitter.ofStandard();
}

}  // namespace tenon::onnx
