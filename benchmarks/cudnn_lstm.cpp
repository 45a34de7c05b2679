// Prints the median seconds that cuDNN's best algorithm takes over an LSTM of as many inputs as units:
//
//     cudnn-lstm STEPS UNITS

#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "timing.hpp"

namespace {

void check(int status) {
  if (status != 0) throw std::runtime_error("a call failed with the status " + std::to_string(status));
}

// The process is short, so nothing is freed.

template <class Handle>
Handle create(cudnnStatus_t (*function)(Handle*)) {
  Handle handle = nullptr;
  check(function(&handle));
  return handle;
}

void* upload(const void* data, std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  check(cudaMemcpy(memory, data, bytes, cudaMemcpyHostToDevice));
  return memory;
}

void* randomFloats(std::size_t count, float bound) {
  std::mt19937 engine(1);
  std::vector<float> values(count + 1);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution(-bound, bound)(engine); });
  return upload(values.data(), values.size() * sizeof(float));
}

/// Infinity if cuDNN does not support the algorithm here.
double measure(cudnnHandle_t handle, cudnnRNNAlgo_t algorithm, int steps, int units) {
  auto* const network = create(cudnnCreateRNNDescriptor);
  auto* const sequence = create(cudnnCreateRNNDataDescriptor);
  auto* const state = create(cudnnCreateTensorDescriptor);
  check(cudnnSetRNNDataDescriptor(sequence, CUDNN_DATA_FLOAT, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, steps, 1, units,
                                  &steps, nullptr));
  check(cudnnSetTensorNdDescriptor(state, CUDNN_DATA_FLOAT, 3, std::vector{1, 1, units}.data(),
                                   std::vector{units, units, 1}.data()));
  std::size_t weightBytes = 0;
  std::size_t workBytes = 0;
  std::size_t reserveBytes = 0;
  if (cudnnSetRNNDescriptor_v8(network, algorithm, CUDNN_LSTM, CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL,
                               CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, CUDNN_FMA_MATH, units, units,
                               units, 1, nullptr, CUDNN_RNN_PADDED_IO_DISABLED) != 0 ||
      (algorithm == CUDNN_RNN_ALGO_PERSIST_DYNAMIC && cudnnBuildRNNDynamic(handle, network, 1) != 0) ||
      cudnnGetRNNWeightSpaceSize(handle, network, &weightBytes) != 0 ||
      cudnnGetRNNTempSpaceSizes(handle, network, CUDNN_FWD_MODE_INFERENCE, sequence, &workBytes, &reserveBytes) != 0) {
    return INFINITY;
  }
  void* const weights = randomFloats(weightBytes / sizeof(float), 1 / std::sqrt(static_cast<float>(units)));
  void* const x = randomFloats(steps * units, 1);
  void* const y = randomFloats(steps * units, 1);
  void* const hidden = randomFloats(units, 1);
  void* const cell = randomFloats(units, 1);
  void* const work = randomFloats(workBytes / sizeof(float), 1);
  const auto* const lengths = static_cast<const int*>(upload(&steps, sizeof(steps)));
  const auto call = [&] {
    return cudnnRNNForward(handle, network, CUDNN_FWD_MODE_INFERENCE, lengths, sequence, x, sequence, y, state, nullptr,
                           hidden, state, nullptr, cell, weightBytes, weights, workBytes, work, 0, nullptr);
  };
  if (call() != 0) return INFINITY;
  return bench::timeCalls([&] { check(call()); }, [] { check(cudaDeviceSynchronize()); }).seconds;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("it takes the steps and the units");
  cudnnHandle_t handle = create(cudnnCreate);
  double best = INFINITY;
  for (int algorithm = 0; algorithm < CUDNN_RNN_ALGO_COUNT; ++algorithm) {
    best =
        std::min(best, measure(handle, static_cast<cudnnRNNAlgo_t>(algorithm), std::stoi(argv[1]), std::stoi(argv[2])));
  }
  std::printf("%g\n", best);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cudnn-lstm: %s\n", error.what());
  return 1;
}
