#pragma once

#include "runtime/queue.hpp"

namespace tenon::cuda {

/// Launches a kernel that touches no memory until it has awaited the earlier ones. On Hopper or later that is a
/// programmatic dependent launch, in a graph or not, which also takes the driver a sixth less time than a plain one.
void launchDependent(CudaQueue& queue, const void* kernel, std::int64_t blocks, unsigned threads, void** arguments);

}  // namespace tenon::cuda
