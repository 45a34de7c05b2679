#include "io/zip_names.hpp"

#include <bit>

namespace tenon::io {

bool isUtf8(std::string_view text) {
  int owed = 0;  // The continuation bytes that the current character still lacks.
  for (const char byte : text) {
    const int ones = std::countl_one(static_cast<unsigned char>(byte));
    if ((ones == 1) != (owed > 0) || ones > 4) return false;
    owed = ones == 0 ? 0 : ones == 1 ? owed - 1 : ones - 1;
  }
  return owed == 0;
}

std::string decodedZipName(std::string_view stored) {
  if (isUtf8(stored)) return std::string(stored);
  constexpr std::u16string_view kUpperHalf =
      u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
      u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00A0";
  static_assert(kUpperHalf.size() == 128);
  std::string name;
  for (const char byte : stored) {
    const unsigned value = static_cast<unsigned char>(byte);
    const unsigned code = value < 0x80 ? value : kUpperHalf[value - 0x80];
    const int continuations = code < 0x80 ? 0 : code < 0x800 ? 1 : 2;
    const unsigned lead = continuations == 0 ? 0 : continuations == 1 ? 0xC0 : 0xE0;
    name += static_cast<char>(lead | code >> 6 * continuations);
    for (int i = continuations - 1; i >= 0; --i) name += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
  }
  return name;
}

}  // namespace tenon::io
