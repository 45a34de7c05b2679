#include "generate/chat.hpp"

#include <algorithm>
#include <initializer_list>
#include <iterator>

#include "generate/json_file.hpp"
#include "generate/regex.hpp"
#include "generate/unicode.hpp"

namespace generate {

std::string chatTemplateIn(const std::filesystem::path& folder) {
  if (const auto path = folder / "chat_template.jinja"; std::ifstream file{path}) {
    std::string source(std::istreambuf_iterator<char>(file), {});
    requireUtf8(source, path.string());
    return source;
  }
  if (!exists(folder / "tokenizer_config.json")) return {};
  return readJson(folder / "tokenizer_config.json", [](const Json& json) {
    if (!has(json, "chat_template") || !json["chat_template"].is_array())
      return field<std::string>(json, "chat_template", "");
    for (const Json& named : json["chat_template"]) {
      if (field<std::string>(named, "name") == "default") return field<std::string>(named, "template");
    }
    return std::string();
  });
}

namespace {

std::string firstMatch(std::string_view pattern, std::string_view text) {
  const auto matches = Regex(pattern).findAll(text);
  return matches.empty() ? std::string() : std::string(matches[0]);
}

/// A system turn that the template spells out in full, with no variable in it.
std::string defaultChatMlSystem(std::string_view source) {
  return firstMatch(R"(<\|im_start\|>system(?:\n|\\n)\K[^'"{}<\\]+(?=<\|im_end\|>))", source);
}

std::string trimmed(std::string_view text) { return firstMatch(R"((?s)\S(?:.*\S)?)", text); }

Prompt chatMl(const Tokenizer& tokenizer, const std::string& system, const std::string& question) {
  const std::int64_t start = tokenizer.findSpecial("<|im_start|>").value();
  const std::int64_t end = tokenizer.findSpecial("<|im_end|>").value();
  Tokens tokens;
  const auto open = [&](const std::string& role, const std::string& message) {
    tokens.push_back(start);
    tokenizer.appendText(role + "\n" + message, tokens);
  };
  const auto turn = [&](const std::string& role, const std::string& message) {
    open(role, message);
    tokens.push_back(end);
    tokenizer.appendText("\n", tokens);
  };
  if (!system.empty()) turn("system", system);
  turn("user", question);
  open("assistant", "");
  return {tokens, end};
}

Prompt llama3(const Tokenizer& tokenizer, const std::string& system, const std::string& question) {
  const std::int64_t end = tokenizer.findSpecial("<|eot_id|>").value();
  Tokens tokens{tokenizer.findSpecial("<|begin_of_text|>").value()};
  const auto open = [&](const std::string& role, const std::string& message) {
    tokens.push_back(tokenizer.findSpecial("<|start_header_id|>").value());
    tokenizer.appendText(role, tokens);
    tokens.push_back(tokenizer.findSpecial("<|end_header_id|>").value());
    tokenizer.appendText("\n\n" + trimmed(message), tokens);
  };
  const auto turn = [&](const std::string& role, const std::string& message) {
    open(role, message);
    tokens.push_back(end);
  };
  if (!system.empty()) turn("system", system);
  turn("user", question);
  open("assistant", "");
  return {tokens, end};
}

}  // namespace

Prompt chatPrompt(const std::string& source, const Tokenizer& tokenizer, const std::optional<std::string>& system,
                  const std::string& question) {
  // A fine-tuned model may have the tokens of both formats, so the template decides where there is one.
  const auto uses = [&](std::initializer_list<std::string_view> markers) {
    return (source.empty() || source.find(*markers.begin()) != std::string::npos) &&
           std::ranges::all_of(markers, [&](auto marker) { return tokenizer.findSpecial(marker).has_value(); });
  };
  if (uses({"<|im_start|>", "<|im_end|>"}))
    return chatMl(tokenizer, system.value_or(defaultChatMlSystem(source)), question);
  if (uses({"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<|begin_of_text|>"}))
    return llama3(tokenizer, system.value_or(""), question);
  throw std::runtime_error("the chat format is neither ChatML nor Llama 3's; pass --raw, and write the prompt in full");
}

}  // namespace generate
