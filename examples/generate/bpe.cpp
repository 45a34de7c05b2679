#include "generate/bpe.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <queue>
#include <utility>

#include <utf8proc.h>

#include "generate/json_file.hpp"

namespace generate {
namespace {

/// tokenizer.json spells a byte as a visible character: its own in Latin-1, or else the next one from U+0100 on.
constexpr auto kByteOfCharacter = [] {
  std::array<int, 324> bytes{};
  std::size_t next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool isVisible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = isVisible ? byte : -1;
    if (!isVisible) bytes[next++] = byte;
  }
  return bytes;
}();

/// Nothing for a spelling with other characters, which no text can lead to.
std::optional<std::string> bytesSpelledBy(std::string_view spelling) {
  std::string bytes;
  while (!spelling.empty()) {
    utf8proc_int32_t character = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(spelling.data()), std::ssize(spelling), &character);
    if (size < 0 || character >= std::ssize(kByteOfCharacter) || kByteOfCharacter[character] < 0) return std::nullopt;
    bytes += static_cast<char>(kByteOfCharacter[character]);
    spelling.remove_prefix(size);
  }
  return bytes;
}

/// Older files write a merge as "left right", and newer ones as a pair.
std::pair<std::string, std::string> halvesOf(const Json& merge) {
  if (!merge.is_string()) return {merge.at(0), merge.at(1)};
  const auto& text = merge.get_ref<const std::string&>();
  const std::size_t space = text.find(' ');
  if (space == std::string::npos) throw std::runtime_error(fmt::format("the merge {} is not a pair", merge.dump()));
  return {text.substr(0, space), text.substr(space + 1)};
}

std::uint64_t pairKey(std::uint32_t left, std::uint32_t right) { return std::uint64_t{left} << 32 | right; }

}  // namespace

Bpe::Bpe(const Json& model) : ignoreMerges_(field(model, "ignore_merges", false)) {
  if (const auto type = field<std::string>(model, "type", "BPE"); type != "BPE") unsupported("the model " + type);
  if (field(model, "byte_fallback", false)) unsupported("byte_fallback, as in SentencePiece,");
  if (field(model, "dropout", 0.0) != 0) unsupported("dropout");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!field<std::string>(model, key, "").empty()) unsupported(key);
  }
  byteIds_.fill(kNone);
  for (const auto& [spelling, number] : model.at("vocab").get_ref<const Json::object_t&>()) {
    const auto id = number.get<Id>();
    if (id < 0 || number != id) throw std::runtime_error(fmt::format("{} is not a token's id", number.dump()));
    const std::optional<std::string> bytes = bytesSpelledBy(spelling);
    bytes_[id] = bytes.value_or(spelling);
    if (!bytes) continue;
    ids_[*bytes] = id;
    if (bytes->size() == 1) byteIds_[static_cast<unsigned char>(bytes->front())] = id;
  }
  if (has(model, "unk_token") && std::ranges::count(byteIds_, kNone) > 0) unsupported("unk_token");
  readMerges(model.at("merges"));
}

void Bpe::readMerges(const Json& merges) {
  std::size_t rank = 0;
  for (const Json& merge : merges) {
    const auto idOf = [&](const std::string& spelling) {
      const std::optional<std::string> bytes = bytesSpelledBy(spelling);
      if (const auto found = bytes ? ids_.find(*bytes) : ids_.end(); found != ids_.end()) return found->second;
      throw std::runtime_error(fmt::format("the merge {} needs a token that the vocabulary lacks", merge.dump()));
    };
    const auto [left, right] = halvesOf(merge);
    merges_[pairKey(idOf(left), idOf(right))] = {rank++, idOf(left + right)};
  }
}

const Bpe::Merge* Bpe::findMerge(Id left, Id right) const {
  const auto found = merges_.find(pairKey(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

/// The symbols form a linked list. A heap gives the pair of lowest rank, and the leftmost of equals.
std::vector<Bpe::Id> Bpe::merged(std::vector<Id> symbols) const {
  const std::int64_t count = std::ssize(symbols);
  std::vector<std::int64_t> previous(count);
  std::vector<std::int64_t> next(count);
  std::iota(previous.begin(), previous.end(), -1);
  std::iota(next.begin(), next.end(), 1);
  const auto mergeAt = [&](std::int64_t i) {
    return i >= 0 && next[i] < count ? findMerge(symbols[i], symbols[next[i]]) : nullptr;
  };

  using Candidate = std::pair<std::size_t, std::int64_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](std::int64_t i) {
    if (const Merge* merge = mergeAt(i)) candidates.emplace(merge->rank, i);
  };
  for (std::int64_t i = 0; i < count; ++i) consider(i);

  while (!candidates.empty()) {
    const auto [rank, i] = candidates.top();
    candidates.pop();
    const Merge* merge = mergeAt(i);
    if (merge == nullptr || merge->rank != rank) continue;  // One of the two has gone into another merge.
    symbols[i] = merge->result;
    symbols[next[i]] = kNone;
    next[i] = next[next[i]];
    if (next[i] < count) previous[next[i]] = i;
    consider(previous[i]);
    consider(i);
  }
  std::erase(symbols, kNone);
  return symbols;
}

void Bpe::encode(std::string_view word, std::vector<std::int64_t>& tokens) const {
  if (const auto whole = ignoreMerges_ ? ids_.find(std::string(word)) : ids_.end(); whole != ids_.end()) {
    tokens.push_back(whole->second);
    return;
  }
  std::vector<Id> symbols;
  for (const char byte : word) {
    if (const Id id = byteIds_[static_cast<unsigned char>(byte)]; id != kNone) symbols.push_back(id);
  }
  for (const Id id : merged(std::move(symbols))) tokens.push_back(id);
}

std::string_view Bpe::bytesOf(std::int64_t token) const {
  const auto found = bytes_.find(token);
  return found == bytes_.end() ? std::string_view() : found->second;
}

}  // namespace generate
