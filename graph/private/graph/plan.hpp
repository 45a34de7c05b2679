#pragma once

#include <span>
#include <vector>

#include "graph/passes.hpp"

namespace tenon::graph {

/// A recording after its passes. It never changes.
struct Plan {
  explicit Plan(Recording recorded);

  /// Whether a replay on these inputs gives what the function would: nothing that it writes to overlaps another input
  /// or a captured tensor, or is read-only.
  [[nodiscard]] bool suits(std::span<const Tensor> inputs) const;

  Recording recording;
  std::vector<backend::Uses::Use> captured;
  bool usesGraph = false;
  Branches branches;
  MemoryPlan memory;

 private:
  bool capturedOverlap_ = false;
};

}  // namespace tenon::graph
