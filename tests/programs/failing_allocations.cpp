// Fails each allocation of an ONNX model's loading and first runs in turn: those of the heap, and those of the mock
// device. Its arguments are the device, the model, a file of its inputs and its first output, "expected", and as JSON a
// "tolerance" and options by their names in Python.

#include <cstdlib>
#include <iostream>
#include <new>

#include <nlohmann/json.hpp>

#include <tenon/onnx.hpp>
#include <tenon/tenon.hpp>

#include "mock/mock.hpp"

namespace {

using namespace tenon;

constexpr int kRuns = 3;  // Enough to plan, capture and launch.

/// The allocation that finds this at 0 fails.
thread_local int heapCountdown = -1;

/// Each takes the allocations that are to succeed, or -1 for all, and returns whether the failure before was reached.
using Injector = bool (*)(int count);

bool failOnHeap(int count) { return std::exchange(heapCountdown, count) < 0; }
bool failOnMock(int count) { return registry::find<mock::LimitAllocations>(backend::backendId("mock"))(count); }

struct Trial {
  Device device;
  const char* model;
  onnx::ModelOptions options;
  onnx::Tensors inputs;
  std::string output;
  Tensor expected;
  double tolerance;

  void requireRight(const onnx::Tensors& outputs) const {
    if (!allClose(outputs.at(output), expected, {.absolute = tolerance})) throw std::logic_error("a result is wrong");
  }

  /// False if loading and the runs take no more than `count` allocations.
  bool survives(Injector inject, int count) const {
    const std::filesystem::path path = model;
    std::optional<onnx::Model> loaded;
    std::array<onnx::Tensors, kRuns> results;
    inject(count);
    try {
      const onnx::Model& fresh = loaded.emplace(path, device, options);
      for (onnx::Tensors& result : results) result = fresh.run(inputs);
    } catch (const std::bad_alloc&) {    // NOLINT(bugprone-empty-catch): these two are what is expected.
    } catch (const OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch)
    }
    const bool hasFailed = inject(-1);
    for (const onnx::Tensors& result : results) {
      if (!result.empty()) requireRight(result);
    }
    if (!loaded) loaded.emplace(path, device, options);
    for (int i = 0; i < kRuns; ++i) requireRight(loaded->run(inputs));
    return hasFailed;
  }

  [[nodiscard]] int countFailures(Injector inject) const {
    const auto inUse = [&] { return memoryStats(device).inUse + memoryStats("cpu").inUse; };
    const std::int64_t before = inUse();
    for (int count = 0;; ++count) {
      releaseCachedMemory(device);
      try {
        if (!survives(inject, count)) return count;
        if (inUse() != before) throw std::logic_error("a tensor has leaked");
      } catch (const std::exception&) {
        std::cerr << "After failing allocation " << count << ": ";
        throw;
      }
    }
  }
};

}  // namespace

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  if (heapCountdown < 0) return std::malloc(bytes);
  return heapCountdown-- == 0 ? nullptr : std::malloc(bytes);
}
void* operator new(std::size_t bytes) {
  if (void* const data = operator new(bytes, std::nothrow)) return data;
  throw std::bad_alloc();
}
void operator delete(void* data) noexcept { std::free(data); }
void operator delete(void* data, std::size_t /*bytes*/) noexcept { std::free(data); }

int main(int /*argc*/, char** argv) try {
  const TensorFile data(argv[3]);
  const auto settings = nlohmann::json::parse(argv[4]);
  const onnx::ModelOptions options{
      .precision = settings.value("precision", "") == "float16" ? onnx::Precision::Float16 : onnx::Precision::Float32,
      .appendInPlace = settings.value("append_in_place", false),
      .weightBits = settings.value("weight_bits", 0),
      .int8Activations = settings.value("int8_activations", false),
      .exact = settings.value("exact", false)};
  const onnx::Summary summary = onnx::summarize(argv[2]);
  onnx::Tensors inputs;
  for (const onnx::Port& port : summary.inputs) inputs[port.name] = data.load(port.name);
  const Trial trial{
      argv[1], argv[2], options, inputs, summary.outputs[0].name, data.load("expected"), settings.at("tolerance")};
  trial.survives(failOnHeap, -1);  // Whatever lasts for the process is made here.
  std::cout << trial.countFailures(failOnHeap) << " on the heap\n";
  if (trial.device == "mock") std::cout << trial.countFailures(failOnMock) << " on the device\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
