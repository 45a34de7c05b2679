#pragma once

#include <string>
#include <string_view>

namespace tenon::io {

[[nodiscard]] bool isUtf8(std::string_view text);

/// A member's name as UTF-8. One that is not that already is in code page 437, zip's first encoding.
[[nodiscard]] std::string decodedZipName(std::string_view stored);

}  // namespace tenon::io
