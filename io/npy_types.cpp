#include "io/npy_types.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace tenon::io {

std::string npyTypeCode(DType dtype) {
  if (dtype == DType::BFloat16 || dtype == DType::Float8E4M3FN || dtype == DType::Float8E5M2) return {};
  const char kind = isFloat(dtype) ? 'f' : isSignedInteger(dtype) ? 'i' : isInteger(dtype) ? 'u' : 'b';
  return fmt::format("{}{}", kind, itemSize(dtype));
}

std::string_view npyTypeCode(std::string_view spelling) {
  // Each row starts with the code. C's types have the sizes that they have on 64-bit Linux.
  static constexpr auto kSpellings = std::to_array<std::array<std::string_view, 11>>({
      {"b1", "?", "bool", "bool_"},
      {"i1", "b", "int8", "byte"},
      {"i2", "h", "int16", "short"},
      {"i4", "i", "int32", "intc"},
      {"i8", "l", "q", "n", "p", "int64", "int", "int_", "intp", "long", "longlong"},
      {"u1", "B", "uint8", "ubyte"},
      {"u2", "H", "uint16", "ushort"},
      {"u4", "I", "uint32", "uintc"},
      {"u8", "L", "Q", "N", "P", "uint64", "uint", "uintp", "ulong", "ulonglong"},
      {"f2", "e", "float16", "half"},
      {"f4", "f", "float32", "single"},
      {"f8", "d", "float64", "double", "float"},
      {"c8", "F", "complex64", "csingle"},
      {"c16", "D", "complex128", "cdouble", "complex"},
      {"O", "object", "object_"},
  });
  for (const auto& row : kSpellings) {
    if (!spelling.empty() && std::ranges::count(row, spelling) > 0) return row[0];
  }
  return spelling;
}

}  // namespace tenon::io
