#include "generate/tokenizer.hpp"

#include <algorithm>
#include <bitset>

#include "generate/json_file.hpp"
#include "generate/unicode.hpp"

namespace generate {

Tokenizer Tokenizer::fromFile(const std::filesystem::path& path) {
  return readJson(path, [](const Json& json) { return Tokenizer(json); });
}

Tokenizer::Tokenizer(const Json& json) : bpe_(json.at("model")), preTokenizer_(json) {
  for (const Json& step : stepsOf(json, "normalizer", "normalizers")) {
    if (const auto type = field<std::string>(step, "type"); type != "NFC") unsupported("the normalizer " + type);
    composes_ = true;
  }
  for (const Json& step : stepsOf(json, "post_processor", "processors")) {
    if (const auto type = field<std::string>(step, "type"); type == "TemplateProcessing") {
      readTemplate(step);
    } else if (type != "ByteLevel") {  // That one changes only offsets.
      unsupported("the post-processor " + type);
    }
  }
  if (has(json, "added_tokens")) readAddedTokens(json["added_tokens"]);
}

void Tokenizer::readAddedTokens(const Json& list) {
  for (const Json& entry : list) {
    AddedToken token{field<std::string>(entry, "content"), field<std::int64_t>(entry, "id"),
                     field(entry, "special", false), field(entry, "normalized", false)};
    for (const char* key : {"single_word", "lstrip", "rstrip"}) {
      if (field(entry, key, false)) unsupported(fmt::format("{}, on the added token {},", key, token.content));
    }
    if (token.isNormalized && composes_) token.content = toNfc(token.content);
    if (!token.content.empty()) added_.push_back(token);
  }
  std::ranges::sort(added_, std::greater(), [](const AddedToken& token) { return token.content.size(); });
}

void Tokenizer::readTemplate(const Json& processor) {
  Tokens* side = &prefix_;
  for (const Json& piece : processor.at("single")) {
    if (piece.contains("Sequence")) {
      side = &suffix_;
    } else {
      const auto name = field<std::string>(piece.at("SpecialToken"), "id");
      for (const std::int64_t id : field<Tokens>(processor.at("special_tokens").at(name), "ids")) side->push_back(id);
    }
  }
}

/// Appends the added tokens in `text`, leftmost and then longest first, and hands on the text between them.
void Tokenizer::splitAtAdded(std::string_view text, bool isNormalized, bool findsSpecial, Tokens& tokens,
                             const std::function<void(std::string_view)>& appendGap) const {
  std::bitset<256> firstBytes;
  for (const AddedToken& token : added_) firstBytes.set(static_cast<unsigned char>(token.content[0]));
  std::size_t gapStart = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!firstBytes[static_cast<unsigned char>(text[i])]) continue;
    const auto found = std::ranges::find_if(added_, [&](const AddedToken& token) {
      return token.isNormalized == isNormalized && (findsSpecial || !token.isSpecial) &&
             text.substr(i).starts_with(token.content);
    });
    if (found == added_.end()) continue;
    appendGap(text.substr(gapStart, i - gapStart));
    tokens.push_back(found->id);
    gapStart = i + found->content.size();
    i = gapStart - 1;
  }
  appendGap(text.substr(gapStart));
}

void Tokenizer::append(std::string_view text, bool findsSpecial, Tokens& tokens) const {
  splitAtAdded(text, false, findsSpecial, tokens, [&](std::string_view raw) {
    const std::string normalized = composes_ ? toNfc(raw) : std::string(raw);
    splitAtAdded(normalized, true, findsSpecial, tokens, [&](std::string_view plain) {
      for (const std::string& word : preTokenizer_.split(plain)) bpe_.encode(word, tokens);
    });
  });
}

Tokens Tokenizer::encodeDocument(std::string_view text) const {
  Tokens tokens = prefix_;
  append(text, true, tokens);
  tokens.insert(tokens.end(), suffix_.begin(), suffix_.end());
  return tokens;
}

std::optional<std::int64_t> Tokenizer::findSpecial(std::string_view content) const {
  const auto found = std::ranges::find(added_, content, &AddedToken::content);
  return found != added_.end() && found->isSpecial ? std::optional(found->id) : std::nullopt;
}

std::string_view Tokenizer::bytesOf(std::int64_t token) const {
  const auto found = std::ranges::find(added_, token, &AddedToken::id);
  if (found == added_.end()) return bpe_.bytesOf(token);
  return found->isSpecial ? std::string_view() : found->content;
}

}  // namespace generate
