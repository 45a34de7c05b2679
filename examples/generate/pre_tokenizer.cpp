#include "generate/pre_tokenizer.hpp"

#include <cctype>
#include <utility>

#include "generate/json_file.hpp"

namespace generate {
namespace {

/// GPT-2's pattern, which ByteLevel implies.
constexpr std::string_view kByteLevelPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

Regex patternOfSplit(const Json& step) {
  if (const auto behavior = field<std::string>(step, "behavior"); behavior != "Isolated")
    unsupported("a Split with the behavior " + behavior);
  if (has(step.at("pattern"), "Regex")) return Regex(field<std::string>(step["pattern"], "Regex"));
  std::string escaped;
  for (const char character : field<std::string>(step["pattern"], "String")) {
    if (std::ispunct(static_cast<unsigned char>(character)) != 0) escaped += '\\';
    escaped += character;
  }
  return Regex(escaped);
}

void appendPieces(std::string_view word, const std::optional<Regex>& pattern, std::vector<std::string>& pieces) {
  for (const std::string_view match : pattern ? pattern->findAll(word) : std::vector<std::string_view>()) {
    const std::size_t gap = match.data() - word.data();
    if (gap > 0) pieces.emplace_back(word.substr(0, gap));
    pieces.emplace_back(match);
    word.remove_prefix(gap + match.size());
  }
  if (!word.empty()) pieces.emplace_back(word);
}

}  // namespace

PreTokenizer::PreTokenizer(const Json& tokenizer) {
  bool isByteLevel = false;
  for (const Json& step : stepsOf(tokenizer, "pre_tokenizer", "pretokenizers")) {
    const auto type = field<std::string>(step, "type");
    if (isByteLevel) unsupported(fmt::format("the pre-tokenizer {} after ByteLevel", type));
    if (type == "Split") {
      steps_.push_back({.pattern = patternOfSplit(step)});
    } else if (type == "Digits") {
      steps_.push_back({.pattern = Regex(field(step, "individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)")});
    } else if (type == "ByteLevel") {
      isByteLevel = true;
      steps_.push_back({.addsPrefixSpace = field(step, "add_prefix_space", true)});
      if (field(step, "use_regex", true)) steps_.back().pattern = Regex(kByteLevelPattern);
    } else {
      unsupported("the pre-tokenizer " + type);
    }
  }
  if (!isByteLevel) unsupported("a tokenizer that is not byte-level");
}

std::vector<std::string> PreTokenizer::split(std::string_view text) const {
  if (text.empty()) return {};
  std::vector words{std::string(text)};
  for (const Step& step : steps_) {
    std::vector<std::string> pieces;
    for (std::string& word : words) {
      if (step.addsPrefixSpace && !word.starts_with(' ')) word.insert(word.begin(), ' ');
      appendPieces(word, step.pattern, pieces);
    }
    words = std::move(pieces);
  }
  return words;
}

}  // namespace generate
