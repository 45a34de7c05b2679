#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <atomic>
#include <thread>

#include <tenon/cuda.hpp>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

const TensorOptions& gpu() {
  static const TensorOptions options{Float32, "cuda"};
  return options;
}

/// Holds a CUDA stream up until it is opened.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) : stream_(stream) {
    const cudaHostFn_t wait = [](void* isOpen) { static_cast<std::atomic<bool>*>(isOpen)->wait(false); };
    REQUIRE(cudaLaunchHostFunc(stream, wait, &isOpen_) == cudaSuccess);
  }
  ~Gate() {
    isOpen_ = true;
    isOpen_.notify_all();
    cudaStreamSynchronize(stream_);
  }

 private:
  cudaStream_t stream_;
  std::atomic<bool> isOpen_ = false;
};

template <class T>
cudnnStatus_t addByCudnn(const Tensor& y, const Tensor& x) {
  const T alpha = 2;
  const T beta = 1;
  cuda::Op op(y.device());
  return cudnnAddTensor(op.cudnn(), &alpha, op.descriptor(x), op.read(x), &beta, op.descriptor(y), op.write(y));
}

TEST_CASE("cudnnAddTensor runs on Tenon's tensors, descriptors and stream") {
  const DType dtype = GENERATE(Float32, Float64);
  const Stream stream(gpu().device);
  const Tensor y = tensor({{1, 2, 3}, {4, 5, 6}}, {dtype, "cuda"});
  {
    const StreamScope scope(stream);
    const Tensor x = tensor({{10, 20, 30}, {40, 50, 60}}, {dtype, "cuda"});
    REQUIRE((dtype == Float32 ? addByCudnn<float>(y, x) : addByCudnn<double>(y, x)) == CUDNN_STATUS_SUCCESS);
  }
  expectValues(y, {{21, 42, 63}, {84, 105, 126}});
}

TEST_CASE("an error that the application has dealt with fails no op") {
  const auto leaveError = [] {
    void* data = nullptr;
    REQUIRE(cudaMalloc(&data, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
  };
  leaveError();
  const Tensor x = arange(20000, gpu()).flip(0).clone();
  leaveError();
  expectValues(argsort(x)[0], 19999);
}

TEST_CASE("a descriptor is cached, and follows the shape, the strides and the dtype") {
  cuda::Op op(gpu().device);
  const auto describe = [&](const Tensor& x) {
    cudnnDataType_t type{};
    int rank = 0;
    std::array<int, 4> shape{};
    std::array<int, 4> strides{};
    REQUIRE(cudnnGetTensorNdDescriptor(op.descriptor(x), 4, &type, &rank, shape.data(), strides.data()) ==
            CUDNN_STATUS_SUCCESS);
    return std::vector<int>{type, rank, shape[0], shape[1], shape[2], shape[3], strides[2], strides[3]};
  };
  Tensor x = zeros({2, 3}, gpu());
  CHECK(op.descriptor(x) == op.descriptor(x.clone()));
  CHECK(describe(x) == std::vector<int>{CUDNN_DATA_FLOAT, 4, 1, 1, 2, 3, 3, 1});
  CHECK(describe(x.transpose()) == std::vector<int>{CUDNN_DATA_FLOAT, 4, 1, 1, 3, 2, 1, 3});
  x.resize({5, 4});
  CHECK(describe(x.to(Float16)) == std::vector<int>{CUDNN_DATA_HALF, 4, 1, 1, 5, 4, 4, 1});
  CHECK_THROWS_AS(op.descriptor(x.flip(0)), UnsupportedError);
  CHECK_THROWS_AS(op.descriptor(x.to(Int64)), UnsupportedError);
}

TEST_CASE("work goes to the application's stream, and pinned transfers do not wait for it") {
  cudaStream_t own = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking) == cudaSuccess);
  {
    const StreamScope scope(cuda::borrowStream("cuda", own));
    CHECK(cuda::Op(gpu().device).stream() == own);
    Tensor pinned = Tensor::pinned({1 << 20}, Float32, "cuda");
    pinned.fill(1);
    Tensor x = zeros({1 << 20}, gpu());
    const auto roundTrip = [&] {
      x.copyCast(pinned);
      pinned.copyCast(x *= 2);
    };
    roundTrip();  // Loading a kernel may wait for the device.
    {
      const Gate gate(own);
      roundTrip();
      CHECK_FALSE(Stream::current("cuda").record().isDone());
    }
    expectValues(min(pinned), 4);
  }
  CHECK(cudaStreamDestroy(own) == cudaSuccess);
  CHECK_THROWS_AS(cuda::borrowStream("cuda", cudaStreamPerThread), ValueError);
}

TEST_CASE("many threads stage large transfers at once") {
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (int t = 0; t < 6; ++t) {
      threads.emplace_back([&, t] {
        const StreamScope scope{Stream(gpu().device)};
        right += (tensor(std::vector(8 << 20, t), gpu()) + 1).toVector<int>() == std::vector(8 << 20, t + 1) ? 1 : 0;
      });
    }
  }
  CHECK(right == 6);
}

}  // namespace
}  // namespace tenon::test
