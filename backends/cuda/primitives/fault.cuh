#pragma once

#include "runtime/queue.hpp"

namespace tenon::cuda {

/// The stream's next wait throws IndexError for the first that is reported.
__device__ inline void reportBadIndex(volatile Fault* fault, const char* op, std::int64_t index, std::int64_t extent) {
  if (fault->op != nullptr) return;
  fault->index = index;
  fault->extent = extent;
  __threadfence_system();
  fault->op = op;
}

}  // namespace tenon::cuda
