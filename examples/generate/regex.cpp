#include "generate/regex.hpp"

#include <array>
#include <new>
#include <stdexcept>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

namespace generate {
namespace {

std::string describePcreError(int code) {
  std::array<char, 256> message{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

/// PCRE2's \s takes in U+180E, which is not white space to Unicode or to the engine that the patterns were written for.
std::string withUnicodeSpaces(std::string_view pattern) {
  std::string result;
  while (!pattern.empty()) {
    const std::string_view item = pattern.substr(0, pattern[0] == '\\' ? 2 : 1);
    result += item == R"(\s)" ? R"(\p{White_Space})" : item == R"(\S)" ? R"(\P{White_Space})" : item;
    pattern.remove_prefix(item.size());
  }
  return result;
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  const std::string source = withUnicodeSpaces(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                   PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (code == nullptr)
    throw std::runtime_error(fmt::format("cannot compile the pattern {}: {}", pattern, describePcreError(error)));
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // If it fails, the interpreter runs.
}

std::vector<std::string_view> Regex::findAll(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(pcre2_match_data_create(1, nullptr),
                                                                            pcre2_match_data_free);
  if (!data) throw std::bad_alloc();
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
  std::vector<std::string_view> matches;
  for (std::size_t start = 0; start < text.size(); start = bounds[1]) {
    // Checking the UTF-8 at every match would take quadratic time.
    const int status = pcre2_match(static_cast<pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                   text.size(), start, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, data.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) throw std::runtime_error("cannot split the text: " + describePcreError(status));
    matches.push_back(text.substr(bounds[0], bounds[1] - bounds[0]));
  }
  return matches;
}

}  // namespace generate
