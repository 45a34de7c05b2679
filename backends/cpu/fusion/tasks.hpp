#pragma once

#include <algorithm>
#include <atomic>

#include <tenon/backend/parallel.hpp>
#include <tenon/backend/run_scope.hpp>
#include <tenon/threads.hpp>

#include "backend.hpp"

namespace tenon::cpu {

/// Calls `run(task, scratch)` for each of `count` tasks, on as many threads as there are, each with its own flat
/// float32 scratch space. A task may call kernels, which then stay on its thread. A dry run only takes the space.
template <class F>
void runTasks(Context& context, std::int64_t count, std::int64_t scratchSize, const F& run) {
  const std::int64_t threads = std::min<std::int64_t>(threadCount(), count);
  const Tensor& space = context.temporary({threads, backend::ceilDiv(scratchSize, 16) * 16}, DType::Float32);
  if (backend::isDryRun()) return;
  const backend::MathMode math = backend::runSettings().math;
  std::atomic<std::int64_t> next = threads;  // A thread begins with its own, whose data it is likely to hold.
  backend::parallelFor(threads, 1, [&](std::int64_t begin, std::int64_t end) {
    const backend::RunScope scope({1, math, backend::runSettings().isCancelled});
    const Tensor scratch = space[begin];
    try {
      for (std::int64_t task = begin; task < count; task = ++begin < end ? begin : next++) {
        run(task, scratch);
        backend::throwIfCancelled();
      }
    } catch (...) {
      next = count;
      throw;
    }
  });
}

/// A row-major view of a flat tensor, from `start` on.
[[nodiscard]] inline Tensor carve(const Tensor& flat, std::int64_t start, const Shape& shape) {
  return flat.slice(0, {start, start + shape.product()}).view(shape);
}

}  // namespace tenon::cpu
