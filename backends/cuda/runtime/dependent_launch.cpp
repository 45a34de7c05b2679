#include "runtime/dependent_launch.hpp"

#include "runtime/device_code.hpp"

namespace tenon::cuda {

void launchDependent(CudaQueue& queue, const void* kernel, std::int64_t blocks, unsigned threads, void** arguments) {
  if (backend::isDryRun()) return;
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const unsigned attributes = queue.local<DeviceLimits>().architecture >= 90 ? 1 : 0;
  const cudaLaunchConfig_t configuration{
      static_cast<unsigned>(blocks), threads, 0, queue.stream(), &overlap, attributes};
  check(cudaLaunchKernelExC(&configuration, kernel, arguments));
}

}  // namespace tenon::cuda
