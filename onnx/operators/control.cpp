#include "onnx/operator.hpp"

namespace tenon::onnx {

// It has no kernel: a Schedule turns its regions into jumps.
Operators controlOperators() {
  return {
      {"If",
       {.since = 1, .minInputs = 1, .maxInputs = 1, .hostInputs = {0}, .regions = {"then_branch", "else_branch"}}},
  };
}

}  // namespace tenon::onnx
