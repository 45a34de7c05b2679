// GGUF has a tokenizer's vocabulary and merges, and only a name for the rest. This spells that out as tokenizer.json
// does.

#include "generate/json_file.hpp"
#include "generate/tokenizer.hpp"

namespace generate {
namespace {

/// Llama 3 takes up to three digits as a word, and Qwen one.
Json splitAsLlama3(std::string_view digits) {
  const std::string pattern = fmt::format(
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
      digits);
  return {{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", pattern}}}};
}

Json preTokenizerNamed(const std::string& name) {
  Json steps = Json::array();
  if (name == "smollm") {
    steps.push_back({{"type", "Digits"}, {"individual_digits", true}});
  } else if (name == "llama-bpe" || name == "qwen2") {
    steps.push_back(splitAsLlama3(name == "qwen2" ? R"(\p{N})" : R"(\p{N}{1,3})"));
  } else if (name != "gpt-2") {
    unsupported("the pre-tokenizer " + name);
  }
  steps.push_back(
      {{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", name == "smollm" || name == "gpt-2"}});
  return {{"type", "Sequence"}, {"pretokenizers", steps}};
}

}  // namespace

Tokenizer Tokenizer::fromGguf(const tenon::Metadata& metadata) {
  constexpr int kControl = 3;
  constexpr int kUserDefined = 4;
  const auto text = [&](const std::string& key, const char* otherwise = nullptr) {
    const auto found = metadata.find("tokenizer.ggml." + key);
    if (found == metadata.end() && otherwise == nullptr)
      throw std::runtime_error("tokenizer.ggml." + key + " is missing");
    return found != metadata.end() ? found->second : otherwise;
  };
  if (text("model") != "gpt2") unsupported("the tokenizer " + text("model") + ", which is not byte-level BPE,");
  const std::string family = text("pre");
  Json json{
      {"pre_tokenizer", preTokenizerNamed(family)},
      {"model",
       {{"vocab", Json::object()}, {"merges", Json::parse(text("merges"))}, {"ignore_merges", family == "llama-bpe"}}}};
  if (family == "qwen2") json["normalizer"] = {{"type", "NFC"}};
  const auto tokens = Json::parse(text("tokens")).get<std::vector<std::string>>();
  const auto types = Json::parse(text("token_type")).get<std::vector<int>>();
  if (types.size() != tokens.size()) throw std::runtime_error("token_type does not have a value for each token");
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    json["model"]["vocab"].emplace(tokens[id], id);
    if (types[id] == kControl || types[id] == kUserDefined)
      json["added_tokens"].push_back({{"content", tokens[id]}, {"id", id}, {"special", types[id] == kControl}});
  }
  Tokenizer tokenizer(json);
  if (text("add_bos_token", family == "llama-bpe" ? "true" : "false") == "true")
    tokenizer.prefix_.push_back(Json::parse(text("bos_token_id")).get<std::int64_t>());
  return tokenizer;
}

}  // namespace generate
