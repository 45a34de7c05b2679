#include "generate/weights.hpp"

#include <cstdint>

namespace generate {

WeightLoader quantizing(const WeightLoader& loader, const Quantization& quantization) {
  return [=](const std::string& name, const tenon::Shape& shape) -> Weight {
    Weight weight = loader(name, shape);
    if (const auto* const plain = std::get_if<tenon::Tensor>(&weight);
        plain != nullptr && quantization.bits && shape.size() == 2)
      weight = tenon::QuantizedMatrix(*plain, {.bits = name.starts_with("model.layers.") ? *quantization.bits : 8});
    const auto* const matrix = std::get_if<tenon::QuantizedMatrix>(&weight);
    if (matrix == nullptr) return weight;
    const bool byDefault = matrix->device().isHost() && !tenon::isExact();
    return quantization.int8Activations.value_or(byDefault) ? matrix->withInt8Activations() : weight;
  };
}

Weights::Weights(const Config& config, const WeightLoader& loader) {
  const auto load = [&](const std::string& name, const tenon::Shape& shape) {
    Weight weight = loader(name, shape);
    // The host would keep a packed copy of a frozen matrix. That speeds up only prompts, for nearly twice the memory.
    if (auto* const plain = std::get_if<tenon::Tensor>(&weight); plain != nullptr && !plain->device().isHost())
      plain->freeze();
    return weight;
  };
  const auto vector = [&](const std::string& name, std::int64_t length) {
    return std::get<tenon::Tensor>(load(name, {length}));
  };
  const auto norm = [&](const std::string& name) { return vector(name + ".weight", config.width); };
  const auto projection = [&](const std::string& name, std::int64_t outputs, std::int64_t inputs, bool hasBias) {
    return Projection{load(name + ".weight", {outputs, inputs}),
                      hasBias ? std::optional(vector(name + ".bias", outputs)) : std::nullopt};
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
  unembedding.weight = config.tiedEmbedding ? embedding : load("lm_head.weight", {config.vocabulary, width});
}

}  // namespace generate
