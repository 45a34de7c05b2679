#include <tenon/ops/attention.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

tenon_status tenon_attention(const tenon_tensor* queries, const tenon_tensor* keys, const tenon_tensor* values,
                             const tenon_tensor* mask, bool causal, const double* scale, const tenon_tensor* lengths,
                             int64_t window, double soft_cap, tenon_tensor** result) {
  return give(result, [&] {
    return attention(of(queries), of(keys), of(values),
                     {optional(mask), causal, scale != nullptr ? std::optional(*scale) : std::nullopt,
                      optional(lengths), window != 0 ? std::optional(window) : std::nullopt, soft_cap});
  });
}

tenon_status tenon_rotary_embedding(const tenon_tensor* x, const tenon_tensor* cosines, const tenon_tensor* sines,
                                    bool interleaved, tenon_tensor** result) {
  return give(result, [&] { return rotaryEmbedding(of(x), of(cosines), of(sines), {interleaved}); });
}

tenon_status tenon_slice_update(tenon_tensor* x, const tenon_tensor* updates, const tenon_tensor* start, int32_t axis) {
  return attempt([&] { sliceUpdate(of(x), of(updates), of(start), axis); });
}

tenon_status tenon_sample_logits(const tenon_tensor* logits, const tenon_tensor* seeds, const tenon_tensor* positions,
                                 double temperature, int64_t top_k, double top_p, tenon_tensor** result) {
  return give(result, [&] {
    return sampleLogits(of(logits), of(seeds), of(positions),
                        {temperature, top_k != 0 ? std::optional(top_k) : std::nullopt, top_p});
  });
}
