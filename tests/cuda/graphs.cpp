// A graph runs without its kernels' host code, which shows in how often that is called.

#include <cuda_runtime_api.h>

#include <atomic>
#include <future>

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

// The probe has no dry run, so it runs while it is recorded, then in the first replay, and then to be captured.
TEST_CASE("a replay is a CUDA graph from its second run on") { CHECK(launchesInTenCalls(false) == 3 * 5); }

TEST_CASE("tensors that keep coming back get a graph of their own, up to a few") {
  backend::commitRegistrations();
  const auto f = compile([](Tensor x) {
    for (int i = 0; i < 5; ++i) {
      Tensor out(x.shape(), Float32, "cuda");
      backend::dispatch<Probe>(Float32, out, x, false);
      x = out;
    }
    return x;
  });
  Tensor x = zeros({2}, {Float32, "cuda"});
  const auto capturesInto = [&](const Tensor& y) {
    launches = 0;
    for (int i = 0; i < 5; ++i) {
      x.fill(i);
      f.into(x, y);
      expectValues(y, {32 * i + 31, 32 * i + 31});
    }
    return launches / 5;
  };
  static_cast<void>(f(x)), static_cast<void>(f(x));
  std::vector<Tensor> outputs(6);
  std::vector<int> captures(outputs.size());
  std::ranges::transform(outputs, captures.begin(),
                         [&](Tensor& y) { return capturesInto(y = zeros({2}, {Float32, "cuda"})); });
  CHECK(captures == std::vector{1, 1, 1, 1, 0, 0});
}

TEST_CASE("a kernel that cannot be captured leaves the steps to run one by one") {
  CHECK(launchesInTenCalls(true) == 11 * 5 + 1);
  CHECK(launchesInTenCalls(false) == 3 * 5);
}

TEST_CASE("recording runs none of the backend's own kernels") {
  const Tensor x = ones({4, 64, 64}, {Float32, "cuda"});
  const Rnn layer(Cell::Tanh, {{x[0], x[1]}});
  const Tensor filters = ones({8, 64, 1}, {Float32, "cuda"});
  std::int64_t allocations = -1;
  const auto f = compile([&](const Tensor& a) {
    const std::int64_t before = memoryStats("cuda").allocations;
    Tensor y = sum(sort(conv(softmax(layer(matmul(a, a)).output), filters)));
    allocations = memoryStats("cuda").allocations - before;
    return y;
  });
  CHECK(std::abs(f(x).item<float>() - 4 * 8 * 64) < 0.01);
  CHECK(allocations == 1);  // The constant that the layer's state is filled with.
}

TEST_CASE("a thread that captures is not disturbed by one that frees memory") {
  std::atomic<bool> isOver = false;
  auto freeing = std::async(std::launch::async, [&] {
    const StreamScope scope{Stream("cuda")};
    while (!isOver) {
      static_cast<void>(zeros({1 << 20}, {Float32, "cuda"}));
      releaseCachedMemory("cuda");
    }
  });
  const auto f = compile([](Tensor x) {
    for (int i = 0; i < 8; ++i) x = sum(x.unsqueeze(0), {0}) * 2 + 1;
    return x;
  });
  int wrong = 0;
  for (int i = 0; i < 300; ++i) wrong += f(full({2}, i, {Float32, "cuda"}))[0].item<int>() != 256 * i + 255;
  isOver = true;
  freeing.get();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace tenon::test
