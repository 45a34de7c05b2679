#pragma once

#include <string>
#include <utility>

#include <tenon/backend/label.hpp>
#include <tenon/error.hpp>
#include <tenon/format.hpp>

namespace tenon::onnx {

template <class E, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Values...> fault, Values&&... values) {
  throw E(fmt::format(fault, std::forward<Values>(values)...));
}

using backend::rethrowAt;

}  // namespace tenon::onnx
