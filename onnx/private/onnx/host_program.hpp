#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "onnx/caches.hpp"

namespace tenon::onnx {

/// Integers on the host that grow in step with the past's length.
struct Linear {
  Tensor origin;  ///< At a length of 0.
  Tensor slope;

  [[nodiscard]] Tensor at(std::int64_t length) const { return origin + slope * length; }
};

/// The part of a decoder that depends on the past's true length and not on activations: masks and positions. The host
/// works it out in each run, and the results are inputs of the bucket's plan.
struct HostProgram {
  struct Result {
    ValueId id;
    ValueId idInPlan;
    Shape shape;  ///< That the plan expects, apart from a mask's last extent.
    bool isMask;  ///< Its last axis is padded to the capacity, with false or -infinity.
  };

  /// On the host. Absent if a check fails, or if a result has a shape that the plan does not expect.
  [[nodiscard]] std::optional<std::vector<Tensor>> run(std::span<const Tensor> given, std::int64_t past,
                                                       std::int64_t total, std::int64_t capacity) const;

  std::vector<ValueId> inputs;
  std::unordered_map<ValueId, Value> constants;
  std::unordered_map<ValueId, Linear> linears;
  std::vector<Instruction> instructions;
  std::vector<Result> results;
  std::vector<LengthCheck> checks;
  std::int64_t batch = 0;  ///< For the checks.
};

}  // namespace tenon::onnx
