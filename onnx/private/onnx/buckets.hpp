#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx/caches.hpp"
#include "onnx/host_program.hpp"
#include "onnx/walk.hpp"

// One plan serves a bucket of lengths by running as if the caches were full, with masks that hide what is not.
namespace tenon::onnx {

/// What tracing needs of a program, and cannot get once its weights are placed and its attributes are gone.
struct DecoderFacts {
  DecoderFacts(const Program& program, const AppendingSchedule& appending);

  /// Whether the input is taken for an attention mask, whose last extent grows with the past. A wrong guess costs only
  /// time.
  [[nodiscard]] bool isMask(ValueId id, const Tensor& input, std::int64_t past) const {
    return leadsToMask[id] && input.rank() > 0 && input.size(-1) > past;
  }

  std::vector<bool> leadsToMask;                      ///< For each value.
  std::vector<bool> isChecked;                        ///< For each value, whether it is the subject of a LengthCheck.
  std::unordered_map<ValueId, Tensor> hostConstants;  ///< Those that masks and positions may be made from.
  std::unordered_map<const Node*, int> softmaxAxes;
  std::unordered_map<const Node*, std::string> behaviours;
};

/// A decoder's step for one set of shapes, at any length of the past but 0.
struct BucketProgram {
  std::int64_t serial;  ///< No other has it.
  std::int64_t added;   ///< To the length.
  HostProgram host;
  Schedule schedule;
  /// What the schedule takes, besides the host's results, the weights and the values of the AppendingSchedule.
  std::vector<ValueId> inputs;
  std::unordered_map<ValueId, Value> constants;
  std::unordered_map<ValueId, Linear> linears;
};

/// Follows the length through the model, on these inputs. Gives null unless it can show that padding changes no output.
[[nodiscard]] std::unique_ptr<const BucketProgram> traceLength(const Executable& model,
                                                               const AppendingSchedule& appending,
                                                               const DecoderFacts& facts,
                                                               std::span<const Tensor> inputs, std::int64_t past);

/// Calls `f`, whose ops give their results' shapes and need not run. It must keep none of those results.
inline void forShapesAlone(const std::function<void()>& f) {
  const auto function = [&](std::span<const Tensor> /*none*/) { return f(), std::vector<Tensor>(); };
  const graph::Plan unused(graph::ArenaPool(), function, {}, {});
}

}  // namespace tenon::onnx
