#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "onnx/schedule.hpp"

namespace tenon::onnx {

/// A model's constants and defaults, each once, in the form and on the device where it is used.
struct Weights {
  std::unordered_map<ValueId, Value> values;
  std::int64_t bytes = 0;  ///< On the device.
};

struct Placement {
  Device device;
  bool packs;
  std::int64_t maxBytes;
  int weightBits;  ///< These two as ModelOptions has them.
  bool int8Activations;
};

/// Has each operator that keeps weights in a form of its own make that, and takes those inputs from its node. Gives
/// their bytes, and throws OutOfMemoryError at the node that takes those past `maxBytes`.
[[nodiscard]] std::int64_t prepackOperators(Program& program, Device device, std::int64_t maxBytes);

/// Takes the constants that the schedule uses from the program, one at a time, and drops the rest. Throws
/// OutOfMemoryError at the one that passes `maxBytes`: before it takes memory, unless it is quantised.
[[nodiscard]] Weights placeWeights(Program& program, const Schedule& schedule, const std::vector<bool>& isNeededOnHost,
                                   const Placement& placement);

}  // namespace tenon::onnx
