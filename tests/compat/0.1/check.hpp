#pragma once

#include <cstdlib>
#include <iostream>
#include <source_location>

#include <tenon/tenon.hpp>

using Where = std::source_location;

inline void check(bool holds, Where where = Where::current()) {
  if (holds) return;
  std::cerr << where.file_name() << ':' << where.line() << ": this no longer holds\n";
  std::_Exit(1);
}

inline void is(const tenon::Tensor& actual, const tenon::NestedList& values, Where where = Where::current()) {
  const tenon::Tensor expected = tenon::tensor(values, {.dtype = tenon::DType::Float64, .device = "reference"});
  check(actual.shape() == expected.shape(), where);
  check(tenon::allClose(actual, expected, {.relative = 1e-3, .absolute = 1e-4, .equalNan = true}), where);
}

template <class Expected, class F>
void throws(tenon::ErrorCode code, const F& f, Where where = Where::current()) {
  try {
    f();
  } catch (const Expected& error) {
    const tenon::Error& base = error;
    return check(base.code() == code && base.what()[0] != 0, where);
  }
  check(false, where);
}
