// Prints the seconds that one launch of an empty kernel takes, which is the limit for a tiny op.

#include <cstdio>

#include "timing.hpp"

__global__ void nothing() {}

int main() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  const double seconds =
      bench::timeCalls([&] { nothing<<<1, 1, 0, stream>>>(); }, [&] { cudaStreamSynchronize(stream); }).seconds;
  std::printf("%g\n", seconds);
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
