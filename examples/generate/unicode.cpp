#include "generate/unicode.hpp"

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>
#include <utf8proc.h>

namespace generate {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct Character {
  enum class State { Whole, Unfinished, Invalid };
  State state;
  std::size_t size;
};

/// utf8proc does not tell an unfinished character from an invalid one.
Character firstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {Character::State::Whole, 1};
  if (lead < 0xC2 || lead > 0xF4) return {Character::State::Invalid, 1};
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates, and what lies past U+10FFFF.
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t i = 1; i < size; ++i) {
    if (i == text.size()) return {Character::State::Unfinished, i};
    if (const int byte = static_cast<unsigned char>(text[i]); byte < low || byte > high)
      return {Character::State::Invalid, i};
    low = 0x80;
    high = 0xBF;
  }
  return {Character::State::Whole, size};
}

}  // namespace

void requireUtf8(std::string_view text, std::string_view what) {
  for (std::size_t offset = 0; offset < text.size();) {
    const Character character = firstCharacter(text.substr(offset));
    if (character.state != Character::State::Whole)
      throw std::runtime_error(fmt::format("{} is not valid UTF-8, at byte {}", what, offset));
    offset += character.size;
  }
}

std::string toNfc(std::string_view text) {
  utf8proc_uint8_t* composed = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &composed,
                                 static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(composed, std::free);
  if (size < 0) throw std::runtime_error(fmt::format("cannot normalise the text: {}", utf8proc_errmsg(size)));
  return {composed, composed + size};
}

std::string Utf8Stream::push(std::string_view bytes) {
  pending_ += bytes;
  std::string whole;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    const Character character = firstCharacter(rest);
    if (character.state == Character::State::Unfinished) break;
    whole += character.state == Character::State::Whole ? rest.substr(0, character.size) : kReplacement;
    rest.remove_prefix(character.size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return whole;
}

std::string Utf8Stream::finish() { return std::string(std::exchange(pending_, {}).empty() ? "" : kReplacement); }

}  // namespace generate
