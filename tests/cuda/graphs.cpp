// A graph runs without its kernels' host code, which shows in how often that is called.

#include <cuda_runtime_api.h>

#include <tenon/cuda.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

struct Probe {
  static constexpr std::string_view name = "test.probe";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, bool waits);
};

int launches = 0;

bool probe(backend::Context& context, Tensor& out, const Tensor& x, bool waits) {
  ++launches;
  if (waits && cudaStreamSynchronize(cuda::Op(context.device()).stream()) != cudaSuccess) {
    cudaGetLastError();
    throw BackendError("the stream cannot be waited for");
  }
  add(x, x + 1, out);
  return true;
}

const backend::Registrar<Probe> registrar("cuda", {Float32}, probe);

int launchesInTenCalls(bool waits) {
  backend::commitRegistrations();
  const auto f = compile([&](Tensor x) {
    for (int i = 0; i < 5; ++i) {
      Tensor out(x.shape(), Float32, "cuda");
      backend::dispatch<Probe>(Float32, out, x, waits);
      x = out;
    }
    return x;
  });
  launches = 0;
  for (int i = 0; i < 10; ++i) expectValues(f(full({2}, i, {Float32, "cuda"})), {32 * i + 31, 32 * i + 31});
  return launches;
}

TEST_CASE("a replay is a CUDA graph from its second run on") { CHECK(launchesInTenCalls(false) == 3 * 5); }

TEST_CASE("a kernel that cannot be captured leaves the steps to run one by one") {
  CHECK(launchesInTenCalls(true) == 10 * 5 + 1);
  CHECK(launchesInTenCalls(false) == 3 * 5);
}

}  // namespace
}  // namespace tenon::test
