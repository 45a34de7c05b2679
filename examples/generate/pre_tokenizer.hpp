#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "generate/regex.hpp"

namespace generate {

/// Splits text into the words that no token crosses.
class PreTokenizer {
 public:
  /// From the whole of tokenizer.json. Throws std::runtime_error.
  explicit PreTokenizer(const nlohmann::json& tokenizer);

  [[nodiscard]] std::vector<std::string> split(std::string_view text) const;

 private:
  /// Each match becomes a word, and so does each gap between matches.
  struct Step {
    std::optional<Regex> pattern{};
    bool addsPrefixSpace = false;
  };

  std::vector<Step> steps_;
};

}  // namespace generate
