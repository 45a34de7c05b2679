#pragma once

#include <mutex>

#include <tenon/backend/plan_cache.hpp>

#include "onnx/interpreter.hpp"

namespace tenon::onnx {

/// Finds or makes the plan for a run's shapes and steering values. Threads may share it.
class Model::Runner {
 public:
  /// Throws UnsupportedError with all that Tenon lacks for the program.
  Runner(const std::string& name, Program loaded, Device where);

  /// The inputs are in the program's order, and undefined where they are left out.
  [[nodiscard]] std::vector<Tensor> run(const std::vector<Tensor>& inputs);

  const Program program;
  const Device device;

 private:
  static constexpr std::size_t kMostPlans = 16;

  std::mutex mutex_;
  InputSet steering_;  // The inputs whose values some run has needed on the host.
  backend::PlanCache<std::shared_ptr<const Plan>> plans_{kMostPlans};
};

}  // namespace tenon::onnx
