#pragma once

#include "onnx/planner.hpp"

namespace tenon::onnx {

/// One run of a model. It runs the plan of each segment in turn, and between them the instructions that no plan can
/// hold.
class Execution {
 public:
  /// An eager run calls the ops of each segment itself, in the place of a plan.
  Execution(const Executable& model, const Request& request, Planner& planner, const Tensors& into, bool isEager)
      : model_(model), request_(request), planner_(planner), into_(into), isEager_(isEager) {}

  /// Goes to the end of the schedule, or of the body that the state is in, and gives the outputs there. `outerBytes` is
  /// what the loops around that body hold.
  [[nodiscard]] std::vector<Value> run(RunState state, std::int64_t outerBytes = 0);

 private:
  class RegionBody;

  void step(RunState& state, const SetAside& aside);
  [[nodiscard]] std::vector<Value> finish(const graph::Plan& plan, const RunState& state, std::int64_t heldBytes) const;

  const Executable& model_;
  const Request& request_;
  Planner& planner_;
  const Tensors& into_;
  bool isEager_;
};

}  // namespace tenon::onnx
