#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>
#include <tenon/io/options.hpp>

#include "generate/bpe.hpp"
#include "generate/pre_tokenizer.hpp"

namespace generate {

using Tokens = std::vector<std::int64_t>;

/// A byte-level BPE tokenizer, as Hugging Face's tokenizer.json describes it. Text must be valid UTF-8.
class Tokenizer {
 public:
  /// Throws std::runtime_error, with the file's name, if it is damaged or needs what this class lacks.
  [[nodiscard]] static Tokenizer fromFile(const std::filesystem::path& path);

  /// The same from a GGUF file's metadata, whose name the error lacks.
  [[nodiscard]] static Tokenizer fromGguf(const tenon::Metadata& metadata);

  /// A whole document: the text of a special token becomes that token, and the file's template adds its own, such as
  /// BOS.
  [[nodiscard]] Tokens encodeDocument(std::string_view text) const;

  /// Appends text in which nothing is taken for a special token.
  void appendText(std::string_view text, Tokens& tokens) const { append(text, false, tokens); }

  [[nodiscard]] std::optional<std::int64_t> findSpecial(std::string_view content) const;

  /// Empty for a special token, and for an id that has no token. They need not be whole characters.
  [[nodiscard]] std::string_view bytesOf(std::int64_t token) const;

 private:
  struct AddedToken {
    std::string content;
    std::int64_t id;
    bool isSpecial;
    bool isNormalized;  // Whether it is sought after normalisation, rather than before.
  };

  explicit Tokenizer(const nlohmann::json& json);
  void readAddedTokens(const nlohmann::json& list);
  void readTemplate(const nlohmann::json& processor);
  void append(std::string_view text, bool findsSpecial, Tokens& tokens) const;
  void splitAtAdded(std::string_view text, bool isNormalized, bool findsSpecial, Tokens& tokens,
                    const std::function<void(std::string_view)>& appendGap) const;

  Bpe bpe_;
  PreTokenizer preTokenizer_;
  bool composes_ = false;
  std::vector<AddedToken> added_;  // Longest first.
  Tokens prefix_;
  Tokens suffix_;
};

}  // namespace generate
