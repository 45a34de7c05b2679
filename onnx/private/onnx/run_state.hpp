#pragma once

#include <unordered_map>
#include <vector>

#include "onnx/schedule.hpp"

namespace tenon::onnx {

/// Where a run stands in its schedule, and the values that it needs there, apart from the weights.
struct RunState {
  struct Live {
    ValueId id;
    Tensor tensor;
    bool isKnown;  ///< Whether it is on the host, with values that a plan may depend on.
  };

  std::size_t position = 0;
  std::vector<Live> values{};  ///< In the order of their ids.

  /// Waits for the computed values that the instruction at hand reads, and makes them known.
  void readOnHost(const Schedule& schedule);

  /// The values that are not known, which are the inputs of a segment's plan.
  [[nodiscard]] std::vector<Tensor> computed() const;
};

/// The values of a run that only later blocks use.
class SetAside {
 public:
  /// The inputs, which have the first ids, are the caller's.
  explicit SetAside(const Program& program) : program_(program) {}

  /// Leaves the state with just the values that the block uses.
  void enter(const Block& block, RunState& state);

  /// The memory of what the run has computed and still holds, here and in the state.
  [[nodiscard]] std::int64_t bytesWith(const RunState& state) const;

 private:
  [[nodiscard]] std::int64_t bytesOf(const RunState::Live& value) const;

  const Program& program_;
  std::unordered_map<ValueId, RunState::Live> values_;
  std::int64_t bytes_ = 0;
};

}  // namespace tenon::onnx
