#include "onnx/operator.hpp"

namespace tenon::onnx {

// These have no kernel: a Schedule turns their regions into jumps.
Operators controlOperators() {
  return {
      {"If",
       {.since = 1,
        .leastInputs = 1,
        .maxInputs = 1,
        .load = plain(nullptr),
        .hostInputs = {0},
        .regions = {"then_branch", "else_branch"}}},
  };
}

}  // namespace tenon::onnx
