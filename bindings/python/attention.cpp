#include "binding.hpp"

namespace tenon::python {

void bindAttention(nb::module_& m) {
  using Count = std::optional<std::int64_t>;
  m.def(
      "attention",
      [](const Tensor& queries, const Tensor& keys, const Tensor& values, const MaybeTensor& mask, bool causal,
         std::optional<double> scale, const MaybeTensor& lengths, Count window,
         double softCap) { return attention(queries, keys, values, {mask, causal, scale, lengths, window, softCap}); },
      "queries"_a, "keys"_a, "values"_a, "mask"_a = nb::none(), nb::kw_only(), "causal"_a = false,
      "scale"_a = nb::none(), "lengths"_a = nb::none(), "window"_a = nb::none(), "soft_cap"_a = 0.0, kReleasesGil,
      "Scaled dot-product attention over [batch, heads, length, width]. The last query is at the last key in use.");
  m.def(
      "rotary_embedding",
      [](const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved) {
        return rotaryEmbedding(x, cosines, sines, {interleaved});
      },
      "x"_a, "cosines"_a, "sines"_a, nb::kw_only(), "interleaved"_a = false, kReleasesGil,
      "Rotates pairs of each head's leading values, by angles of [length, pairs] or [batch, length, pairs].");
  m.def("slice_update", sliceUpdate, "x"_a, "updates"_a, "start"_a, "axis"_a, kReleasesGil,
        "Writes `updates` into `x` in place, from a `start` that is on the device.");
  m.def(
      "sample_logits",
      [](const Tensor& logits, const Tensor& seeds, const Tensor& positions, double temperature, Count topK,
         double topP) { return sampleLogits(logits, seeds, positions, {temperature, topK, topP}); },
      "logits"_a, "seeds"_a, "positions"_a, nb::kw_only(), "temperature"_a = 1.0, "top_k"_a = nb::none(),
      "top_p"_a = 1.0, kReleasesGil, "Draws an index for each row, which follows from that row's seed and position.");
}

}  // namespace tenon::python
