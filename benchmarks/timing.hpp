#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <vector>

namespace bench {

struct Timing {
  double seconds;     ///< The median, for one call.
  double spread = 0;  ///< The interquartile range, as a fraction of that.
};

/// Over batches that each end with `wait()`. timing.py does the same in Python.
template <class Call, class Wait>
Timing timeCalls(const Call& call, const Wait& wait) {
  const auto timeBatch = [&](std::int64_t calls) {
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t i = 0; i < calls; ++i) call();
    wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  if (timeBatch(1) > 2) {  // So slow a call is timed only once more.
    if (const double slow = timeBatch(1); slow > 2) return {slow};
  }
  std::int64_t calls = 1;
  while (timeBatch(calls) < 0.005) calls *= 2;
  std::vector<double> times;
  while (times.size() < 3 || (times.size() < 15 && std::reduce(times.begin(), times.end()) < 0.1)) {
    times.push_back(timeBatch(calls));
  }
  std::ranges::sort(times);
  const double median = times[times.size() / 2];
  return {median / static_cast<double>(calls), (times[times.size() * 3 / 4] - times[times.size() / 4]) / median};
}

}  // namespace bench
