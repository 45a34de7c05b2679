#pragma once

#include <optional>
#include <span>

#include <tenon/graph/plan.hpp>

#include "onnx/walk.hpp"

namespace tenon::onnx {

/// The plan for a stretch of a schedule, given the shapes and the known values at its start. Most models are one
/// segment. Another starts after each step that depends on computed data, such as an If, and is planned when a run gets
/// there.
class Segment {
 public:
  /// Plans it. The state's values are not needed afterwards.
  Segment(const Executable& model, const Schedule& schedule, const Block& block, const RunState& from,
          const graph::ArenaPool& arenas, const graph::PlanOptions& options);

  /// Whether it ends with the model's outputs.
  [[nodiscard]] bool isLast() const { return isLast_; }
  [[nodiscard]] const graph::Plan& plan() const { return plan_; }
  [[nodiscard]] std::int64_t bytes() const;

  /// Runs a segment that is not the last, from a state like the one that it was planned for.
  void advance(RunState& state, std::int64_t heldBytes) const;

  /// The same without running it: what it would compute has unspecified values.
  void preview(RunState& state) const;

 private:
  [[nodiscard]] std::vector<Tensor> record(const Executable& model, const Schedule& schedule, const Block& block,
                                           RunState state, std::span<const Tensor> inputs);
  void leave(RunState& state, std::vector<Tensor> results) const;

  // `record` sets these three while `plan_` is being made.
  bool isLast_ = false;
  RunState exit_;  // A value that has no tensor here is carried over from the start, or else is the next result.
  std::vector<std::optional<std::size_t>> carriedFrom_;
  graph::Plan plan_;
};

}  // namespace tenon::onnx
