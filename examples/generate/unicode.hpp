#pragma once

#include <string>
#include <string_view>

namespace generate {

/// Throws std::runtime_error, with `what` and the offset of the first bad byte.
void requireUtf8(std::string_view text, std::string_view what);

/// `text` must be valid UTF-8.
[[nodiscard]] std::string toNfc(std::string_view text);

/// Turns bytes into whole characters, since a token may end in the middle of one. Bytes that belong to no character
/// become U+FFFD.
class Utf8Stream {
 public:
  /// The characters that `bytes` completes.
  [[nodiscard]] std::string push(std::string_view bytes);

  /// U+FFFD if a character was left unfinished, or else nothing.
  [[nodiscard]] std::string finish();

 private:
  std::string pending_;
};

}  // namespace generate
