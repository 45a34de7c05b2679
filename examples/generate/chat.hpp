#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "generate/tokenizer.hpp"

namespace generate {

struct Prompt {
  Tokens tokens;
  std::optional<std::int64_t> endOfTurn{};
};

/// The Jinja source, which is searched but never run. Empty if the folder has none.
[[nodiscard]] std::string chatTemplateIn(const std::filesystem::path& folder);

/// A question in the model's chat format, ChatML or Llama 3's, up to where the answer starts. Without `system` it has
/// the template's own system message, if any; an empty one is left out. Special tokens in the messages stay text.
/// Throws std::runtime_error for another format.
[[nodiscard]] Prompt chatPrompt(const std::string& source, const Tokenizer& tokenizer,
                                const std::optional<std::string>& system, const std::string& question);

}  // namespace generate
