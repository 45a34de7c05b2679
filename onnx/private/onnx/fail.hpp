#pragma once

#include <string>
#include <utility>

#include <tenon/error.hpp>
#include <tenon/format.hpp>

namespace tenon::onnx {

template <class E, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Values...> fault, Values&&... values) {
  throw E(fmt::format(fault, std::forward<Values>(values)...));
}

/// Throws an error of the same class that reads "place: message".
template <int Code = static_cast<int>(ErrorCode::Backend)>
[[noreturn]] void rethrowAt(const std::string& place, const Error& error) {
  if constexpr (Code > 1) {
    if (static_cast<int>(error.code()) != Code) rethrowAt<Code - 1>(place, error);
  }
  throw ErrorOf<static_cast<ErrorCode>(Code)>(place + ": " + error.what());
}

}  // namespace tenon::onnx
