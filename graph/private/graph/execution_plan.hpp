#pragma once

#include <list>
#include <span>

#include <tenon/graph/plan.hpp>

#include "graph/arenas.hpp"
#include "graph/passes.hpp"
#include "graph/replay.hpp"

namespace tenon::graph {

/// A recording after its passes, with a replay for each arena that it has run in. Threads may share it.
class ExecutionPlan {
 public:
  ExecutionPlan(Recording recorded, const PlanOptions& options);

  /// As `Recording::mayReplayOn`, and no input `isCostlyToAlign`, unless a graph copies them all anyway.
  [[nodiscard]] bool suits(std::span<const Tensor> inputs) const;

  /// As `Plan::run`, on inputs that suit it. The outputs that are defined have the results' shapes and dtypes.
  void run(Arenas& arenas, std::span<const Tensor> inputs, std::span<Tensor> outputs, std::int64_t heldBytes = 0);

  /// As `Plan::bytes`.
  [[nodiscard]] std::int64_t bytes() const;

  const Recording recording;
  const bool writesInputsInPlace;
  const bool usesGraph;
  const Branches branches;
  const MemoryPlan memory;

 private:
  [[nodiscard]] Replay& replayIn(const Arenas::Lease& arena);

  backend::Mutex mutex_;
  std::list<std::pair<const void*, std::unique_ptr<Replay>>> replays_;
};

}  // namespace tenon::graph
