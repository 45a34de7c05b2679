#include "generate/gguf_model.hpp"

#include <algorithm>
#include <array>

#include <tenon/format.hpp>

#include "generate/json_file.hpp"

namespace generate {
namespace {

/// The metadata but for the vocabulary, with the family's name taken off the front of its keys.
Json settingsOf(const tenon::Metadata& metadata, const std::string& family) {
  Json settings = Json::object();
  for (const auto& [key, text] : metadata) {
    if (key.starts_with("tokenizer.") && !key.ends_with("_token_id")) continue;
    const Json value = Json::parse(text, nullptr, false);
    settings[key.starts_with(family + ".") ? key.substr(family.size() + 1) : key] =
        value.is_discarded() ? Json(text) : value;
  }
  return settings;
}

ModelInfo readGgufInfo(const tenon::TensorFile& file) {
  if (file.format() != tenon::FileFormat::Gguf)
    throw std::runtime_error("a model is a GGUF file or a Hugging Face folder");
  const auto named = file.metadata().find("general.architecture");
  const std::string family = named != file.metadata().end() ? named->second : "not given";
  if (family != "llama" && family != "qwen2")
    throw std::runtime_error(fmt::format("the architecture is {}, and only llama and qwen2 are supported", family));
  const Json json = settingsOf(file.metadata(), family);
  if (field(json, "split.count", 1) > 1)
    throw std::runtime_error("it is one part of several; join them with llama-gguf-split --merge");
  if (field(json, "expert_count", 0) > 0) unsupported("a mixture of experts");
  if (const auto type = field<std::string>(json, "rope.scaling.type", "none"); type != "none")
    unsupported("the rope scaling " + type);
  const std::vector<std::string> names = file.names();
  const auto holds = [&](const char* name) { return std::ranges::binary_search(names, name); };

  Config config;
  config.layers = extent(json, "block_count");
  config.width = extent(json, "embedding_length");
  config.heads = extent(json, "attention.head_count");
  config.keyHeads = extent(json, "attention.head_count_kv", config.heads);
  config.headWidth = extent(json, "attention.key_length", config.width / config.heads);
  config.inner = extent(json, "feed_forward_length");
  config.vocabulary = file.info("token_embd.weight").shape.product() / config.width;
  if (config.heads % config.keyHeads != 0) throw std::runtime_error("head_count must be a multiple of head_count_kv");
  if (config.headWidth % 2 != 0 || extent(json, "rope.dimension_count", config.headWidth) != config.headWidth)
    unsupported("rotating only a part of each head");
  config.normEpsilon = field<double>(json, "attention.layer_norm_rms_epsilon");
  config.ropeBase = field(json, "rope.freq_base", config.ropeBase);
  config.rotatesNeighbours = family == "llama";  // Its converter reorders the queries' and the keys' weights so.
  if (holds("rope_freqs.weight")) {
    if (file.info("rope_freqs.weight").shape != tenon::Shape{config.headWidth / 2})
      throw std::runtime_error("rope_freqs.weight does not fit the heads");
    config.ropeDivisors = file.load("rope_freqs.weight", {.device = "cpu"}).toVector<double>();
  }
  config.tiedEmbedding = !holds("output.weight");
  config.queryKeyValueBias = holds("blk.0.attn_q.bias");
  config.attentionOutputBias = holds("blk.0.attn_output.bias");
  config.feedForwardBias = holds("blk.0.ffn_up.bias");

  ModelInfo info{config, extent(json, "context_length"), {}};
  for (const char* key :
       {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id", "tokenizer.ggml.eom_token_id"}) {
    if (has(json, key)) info.stopTokens.insert(field<std::int64_t>(json, key));
  }
  return info;
}

/// From Hugging Face's.
std::string ggufName(std::string name) {
  constexpr auto kParts = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"model.embed_tokens", "token_embd"},
      {"model.norm", "output_norm"},
      {"lm_head", "output"},
      {"model.layers", "blk"},
      {"input_layernorm", "attn_norm"},
      {"self_attn.q_proj", "attn_q"},
      {"self_attn.k_proj", "attn_k"},
      {"self_attn.v_proj", "attn_v"},
      {"self_attn.o_proj", "attn_output"},
      {"post_attention_layernorm", "ffn_norm"},
      {"mlp.gate_proj", "ffn_gate"},
      {"mlp.up_proj", "ffn_up"},
      {"mlp.down_proj", "ffn_down"},
  });
  for (const auto& [theirs, ours] : kParts) {
    if (const std::size_t at = name.find(theirs); at != std::string::npos) name.replace(at, theirs.size(), ours);
  }
  return name;
}

}  // namespace

GgufModel::GgufModel(const std::filesystem::path& path) : path_(path), file_(path) {
  info_ = naming(path, [&] { return readGgufInfo(file_); });
}

WeightLoader GgufModel::weights(tenon::Device device, std::optional<tenon::DType> dtype) const {
  const bool isQuantized = !file_.quantization("token_embd.weight").empty();
  const tenon::DType usual =
      isQuantized && !device.isHost() ? tenon::DType::Float16 : file_.info("token_embd.weight").dtype;
  const tenon::LoadOptions options{.dtype = dtype.value_or(usual), .device = device};
  return [options, path = path_, file = file_](const std::string& given, const tenon::Shape& shape) -> Weight {
    const std::string name = ggufName(given);
    if (const tenon::Shape stored = file.info(name).shape; stored != shape)
      throw std::runtime_error(
          fmt::format("{}: {} has the shape {}, where the metadata implies {}", path.string(), name, stored, shape));
    if (shape.size() == 2 && !file.quantization(name).empty()) return file.loadQuantized(name, options.device);
    return file.load(name, options);
  };
}

}  // namespace generate
