#include "generate/weights.hpp"

#include <cstdint>

namespace generate {

Weights::Weights(const Config& config, const WeightLoader& loader) {
  const auto load = [&](const std::string& name, const tenon::Shape& shape) {
    tenon::Tensor tensor = loader(name, shape);
    // The host would keep a packed copy of a frozen matrix. That speeds up only prompts, for nearly twice the memory.
    if (!tensor.device().isHost()) tensor.freeze();
    return tensor;
  };
  const auto norm = [&](const std::string& name) { return load(name + ".weight", {config.width}); };
  const auto projection = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs, bool hasBias) {
    return Projection{load(name + ".weight", {outputs, inputs}),
                      hasBias ? std::optional(load(name + ".bias", {outputs})) : std::nullopt};
  };
  const std::int64_t width = config.width;
  const std::int64_t queryWidth = config.heads * config.headWidth;
  const std::int64_t keyWidth = config.keyHeads * config.headWidth;

  embedding = load("model.embed_tokens.weight", {config.vocabulary, width});
  for (std::int64_t i = 0; i < config.layers; ++i) {
    const std::string prefix = "model.layers." + std::to_string(i) + ".";
    layers.push_back({
        .attentionNorm = norm(prefix + "input_layernorm"),
        .query = projection(prefix + "self_attn.q_proj", queryWidth, width, config.queryKeyValueBias),
        .key = projection(prefix + "self_attn.k_proj", keyWidth, width, config.queryKeyValueBias),
        .value = projection(prefix + "self_attn.v_proj", keyWidth, width, config.queryKeyValueBias),
        .output = projection(prefix + "self_attn.o_proj", width, queryWidth, config.attentionOutputBias),
        .feedForwardNorm = norm(prefix + "post_attention_layernorm"),
        .gate = projection(prefix + "mlp.gate_proj", config.inner, width, config.feedForwardBias),
        .up = projection(prefix + "mlp.up_proj", config.inner, width, config.feedForwardBias),
        .down = projection(prefix + "mlp.down_proj", width, config.inner, config.feedForwardBias),
    });
  }
  finalNorm = norm("model.norm");
  unembedding = config.tiedEmbedding ? embedding : load("lm_head.weight", {config.vocabulary, width});
}

}  // namespace generate
