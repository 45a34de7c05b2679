#pragma once

#include <memory>
#include <string_view>
#include <vector>

namespace generate {

/// A Unicode-aware regular expression, as tokenizer.json writes them.
class Regex {
 public:
  /// Throws std::runtime_error.
  explicit Regex(std::string_view pattern);

  /// The matches that are not empty, in order, as views of `text`, which must be valid UTF-8.
  [[nodiscard]] std::vector<std::string_view> findAll(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace generate
