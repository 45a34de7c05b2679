#pragma once

#include <tenon/backend/run_scope.hpp>
#include <tenon/backend/two_queue_cache.hpp>

#include "onnx/passes.hpp"
#include "onnx/segment.hpp"

namespace tenon::onnx {

/// Executes a model: finds or makes the plan of each segment in turn, and runs it. Threads may share it.
class Model::Runner {
 public:
  /// Optimises the program and places its weights. Throws UnsupportedError with all that Tenon lacks for it.
  Runner(Program program, Device device, const ModelOptions& options);

  [[nodiscard]] Tensors run(const Tensors& inputs, const RunOptions& options);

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

  /// How to get some of the model's outputs.
  struct Request {
    Schedule schedule;
    std::vector<Block> blocks;
  };

  [[nodiscard]] std::shared_ptr<const Request> requestOf(Schedule schedule) const;
  [[nodiscard]] std::shared_ptr<const Request> requestFor(const std::vector<std::string>& names);
  [[nodiscard]] RunState startOf(const Request& request, const Tensors& inputs) const;
  [[nodiscard]] std::shared_ptr<const Segment> segmentAt(const Request& request, const Block& block,
                                                         const RunState& state);
  [[nodiscard]] std::vector<Tensor> execute(const Request& request, RunState state, const Tensors& into, bool isEager);
  [[nodiscard]] std::vector<Tensor> placesFor(const Schedule& schedule, const graph::Plan& plan,
                                              const Tensors& into) const;

  MemoryReturn returnMemory_;
  backend::RunSettings settings_;
  Executable model_;
  graph::PlanOptions planOptions_;
  graph::ArenaPool arenas_;
  std::shared_ptr<const Request> allOutputs_;
  backend::Cache<const Request> chosenOutputs_{{.maxEntries = 16, .yields = false}};
  std::unique_ptr<backend::TwoQueueCache<const Segment>> segments_;
};

}  // namespace tenon::onnx
