#pragma once

#include <tenon/backend/run_scope.hpp>

#include "onnx/decoder.hpp"
#include "onnx/passes.hpp"
#include "onnx/planner.hpp"
#include "onnx/ports.hpp"

namespace tenon::onnx {

/// A loaded model, which takes its callers' values to and from an Execution. Threads may share it.
class Model::Runner {
 public:
  /// Optimises the program and places its weights. Throws UnsupportedError with all that Tenon lacks for it.
  Runner(Program program, Device device, const ModelOptions& options);

  [[nodiscard]] Values run(const Tensors& tensors, const Sequences& sequences, const RunOptions& options,
                           bool onlyTensors);

  [[nodiscard]] const Summary& summary() const { return model_.program.summary; }
  [[nodiscard]] Device device() const { return model_.device; }

 private:
  /// It is destroyed last, and gives the system the memory that the other members have freed.
  struct MemoryReturn {
    explicit MemoryReturn(Device where) : device(where) {}
    ~MemoryReturn() { (*this)(); }
    MemoryReturn(const MemoryReturn&) = delete;
    MemoryReturn& operator=(const MemoryReturn&) = delete;

    void operator()() const noexcept;

    Device device;
    Device host = hostDevice();
  };

  [[nodiscard]] std::shared_ptr<const Request> requestFor(const std::vector<std::string>& names);
  [[nodiscard]] std::vector<Value> resultsOf(const Request& request, const Tensors& tensors, const Sequences& sequences,
                                             const Tensors& into);
  [[nodiscard]] RunState startOf(const Request& request, std::vector<Tensor> inputs, const Sequences& sequences) const;

  MemoryReturn returnMemory_;
  backend::RunSettings settings_;
  bool isExact_ = isExact();
  Executable model_;
  std::shared_ptr<const Request> allOutputs_;
  backend::Cache<const Request> chosenOutputs_{{.maxEntries = 16, .yields = false}};
  std::unique_ptr<Planner> planner_;
  std::unique_ptr<Decoder> decoder_;  // Null unless it appends in place.
};

}  // namespace tenon::onnx
