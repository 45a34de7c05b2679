#pragma once

#include <span>
#include <vector>

#include "graph/passes.hpp"

namespace tenon::graph {

/// A GPU library may decline a call that it took while recording, if an operand is less aligned than it was.
[[nodiscard]] bool isAligned(const Tensor& x);

/// A recording after its passes. It never changes.
struct Plan {
  explicit Plan(Recording recorded);

  /// Whether a replay on these inputs gives what the function would: nothing that it writes to overlaps another input
  /// or a captured tensor, or is read-only. Nor does it suit an input that would have to be copied with wide gaps.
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
