#pragma once

#include <cstdint>

#include <tenon/export.hpp>
#include <tenon/threads.hpp>

namespace tenon::backend {

using RangeFunction = void (*)(const void* closure, std::int64_t begin, std::int64_t end);

TENON_API void runParallel(std::int64_t count, std::int64_t grain, RangeFunction function, const void* closure);

/// Calls `f(begin, end)` on ranges that cover `[0, count)`, a few for each thread and about `grain` long or more.
/// A small or nested loop stays on the calling thread. If calls throw, one of the exceptions is passed on.
template <class F>
void parallelFor(std::int64_t count, std::int64_t grain, const F& f) {
  if (count < 2 * grain) return f(std::int64_t{0}, count);
  const RangeFunction call = [](const void* closure, std::int64_t begin, std::int64_t end) {
    (*static_cast<const F*>(closure))(begin, end);
  };
  runParallel(count, grain, call, &f);
}

}  // namespace tenon::backend
