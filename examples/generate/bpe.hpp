#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace generate {

/// Byte-level byte-pair encoding.
class Bpe {
 public:
  /// From the "model" of tokenizer.json. Throws std::runtime_error.
  explicit Bpe(const nlohmann::json& model);

  /// Appends a word's tokens, in n log n time. Bytes that the vocabulary lacks are dropped, as `tokenizers` drops them.
  void encode(std::string_view word, std::vector<std::int64_t>& tokens) const;

  /// Empty if there is no such token.
  [[nodiscard]] std::string_view bytesOf(std::int64_t token) const;

 private:
  using Id = std::int32_t;
  static constexpr Id kNone = -1;

  struct Merge {
    std::size_t rank;
    Id result;
  };

  void readMerges(const nlohmann::json& merges);
  [[nodiscard]] const Merge* findMerge(Id left, Id right) const;
  [[nodiscard]] std::vector<Id> merged(std::vector<Id> symbols) const;

  std::unordered_map<std::string, Id> ids_;
  std::unordered_map<std::int64_t, std::string> bytes_;
  std::array<Id, 256> byteIds_{};
  std::unordered_map<std::uint64_t, Merge> merges_;
  bool ignoreMerges_;  // A word that is in the vocabulary is one token, whatever the merges would make of it.
};

}  // namespace generate
