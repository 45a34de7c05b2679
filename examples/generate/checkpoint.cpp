#include "generate/checkpoint.hpp"

#include <string>

#include <tenon/format.hpp>
#include <tenon/io/load.hpp>

#include "generate/json_file.hpp"

namespace generate {
namespace {

/// transformers 5 writes rope_parameters, where earlier releases wrote rope_theta and rope_scaling.
void readRope(const Json& json, Config& config) {
  const Json rope = field(json, "rope_scaling", field(json, "rope_parameters", Json::object()));
  config.ropeBase = field(rope, "rope_theta", field(json, "rope_theta", config.ropeBase));
  const auto type = field(rope, "rope_type", field<std::string>(rope, "type", "default"));
  if (type == "default") return;
  if (type != "llama3") unsupported("the rope_type " + type);
  config.ropeScaling = {.factor = field<double>(rope, "factor"),
                        .lowFrequencyFactor = field<double>(rope, "low_freq_factor"),
                        .highFrequencyFactor = field<double>(rope, "high_freq_factor"),
                        .originalContext = field<double>(rope, "original_max_position_embeddings")};
}

Config readConfig(const Json& json) {
  const auto family = field<std::string>(json, "model_type");
  if (family != "llama" && family != "qwen2")
    throw std::runtime_error(fmt::format("the model_type is {}, and only llama and qwen2 are supported", family));
  if (const auto name = field<std::string>(json, "hidden_act", "silu"); name != "silu")
    unsupported("the hidden_act " + name);
  if (has(json, "quantization_config")) unsupported("a model with a quantization_config");
  if (field(json, "use_sliding_window", false)) unsupported("use_sliding_window");

  Config config;
  config.layers = extent(json, "num_hidden_layers");
  config.width = extent(json, "hidden_size");
  config.heads = extent(json, "num_attention_heads");
  config.keyHeads = extent(json, "num_key_value_heads", config.heads);
  config.headWidth = extent(json, "head_dim", config.width / config.heads);
  config.inner = extent(json, "intermediate_size");
  config.vocabulary = extent(json, "vocab_size");
  if (config.heads % config.keyHeads != 0)
    throw std::runtime_error("num_attention_heads must be a multiple of num_key_value_heads");
  if (config.headWidth % 2 != 0) throw std::runtime_error("head_dim must be even");
  config.normEpsilon = field(json, "rms_norm_eps", 1e-6);
  config.tiedEmbedding = field(json, "tie_word_embeddings", false);
  config.attentionOutputBias = family == "llama" && field(json, "attention_bias", false);
  config.queryKeyValueBias = family == "qwen2" || config.attentionOutputBias;
  config.feedForwardBias = family == "llama" && field(json, "mlp_bias", false);
  readRope(json, config);
  return config;
}

std::set<std::int64_t> readStopTokens(const Json& json) {
  if (has(json, "eos_token_id") && json["eos_token_id"].is_number()) return {field<std::int64_t>(json, "eos_token_id")};
  return field(json, "eos_token_id", std::set<std::int64_t>());
}

}  // namespace

ModelInfo readModelInfo(const std::filesystem::path& folder) {
  if (!is_directory(folder))
    throw std::runtime_error(fmt::format("{} is not a folder or a GGUF file", folder.string()));
  ModelInfo info = readJson(folder / "config.json", [](const Json& json) {
    return ModelInfo{readConfig(json), extent(json, "max_position_embeddings"), readStopTokens(json)};
  });
  if (const auto path = folder / "generation_config.json"; exists(path))
    info.stopTokens.merge(readJson(path, readStopTokens));
  return info;
}

WeightLoader openWeights(const std::filesystem::path& folder, tenon::Device device, std::optional<tenon::DType> dtype) {
  const auto single = folder / "model.safetensors";
  const auto index = folder / "model.safetensors.index.json";
  const auto path = !exists(single) && exists(index) ? index : single;
  const tenon::TensorFile file(path);
  const tenon::LoadOptions options{.dtype = dtype.value_or(file.info("model.embed_tokens.weight").dtype),
                                   .device = device};
  return [=](const std::string& name, const tenon::Shape& shape) {
    const tenon::TensorInfo info = file.info(name);
    if (info.shape != shape)
      throw std::runtime_error(
          fmt::format("{}: {} has the shape {}, where config.json implies {}", path.string(), name, info.shape, shape));
    // Narrower values would need scales to mean anything.
    if (!isFloat(info.dtype) || itemSize(info.dtype) < 2)
      unsupported(fmt::format("{}: the dtype {} of {}", path.string(), info.dtype, name));
    return file.load(name, options);
  };
}

}  // namespace generate
