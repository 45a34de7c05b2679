#pragma once

#include <unordered_map>
#include <vector>

#include "onnx/schedule.hpp"

namespace tenon::onnx {

/// Where a run stands in its schedule, and the values that it needs there, apart from the weights.
struct RunState {
  struct Live {
    ValueId id;
    Tensor tensor;  ///< Undefined for a sequence or an empty optional.
    bool isKnown;   ///< Whether it is on the host, with values that a plan may depend on.
    std::optional<Sequence> sequence{};

    [[nodiscard]] static Live of(ValueId id, const Value& value) {
      return {id, value.host.defined() ? value.host : value.device, value.host.defined(), value.sequence};
    }
    [[nodiscard]] bool isComputed() const { return !isKnown && tensor.defined(); }
  };

  std::size_t position = 0;
  std::vector<Live> values{};  ///< In the order of their ids.

  /// Null if it is a weight, or is not there.
  [[nodiscard]] const Live* find(ValueId id) const;

  /// Whether the instruction at hand has to run by itself, outside any plan.
  [[nodiscard]] bool mustStep(const Instruction& instruction) const;

  /// Waits for the computed values that the instruction at hand reads, and makes them known.
  void readOnHost(const Instruction& instruction);

  /// The tensors that are not known, which are the inputs of a segment's plan.
  [[nodiscard]] std::vector<Tensor> computed() const;
};

/// Waits for a value that the node reads, and gives it on the host.
[[nodiscard]] Tensor readFor(const Node& node, const Tensor& value);

/// The values of a run that only later blocks use.
class SetAside {
 public:
  /// The inputs, which have the first ids, are the caller's. `outerBytes` are held elsewhere.
  SetAside(const Program& program, std::int64_t outerBytes) : program_(program), bytes_(outerBytes) {}

  /// Leaves the state with just the values that the block uses.
  void enter(const Block& block, RunState& state);

  /// The memory of what the run has computed and still holds, here and in the state.
  [[nodiscard]] std::int64_t bytesWith(const RunState& state) const;

 private:
  [[nodiscard]] std::int64_t bytesOf(const RunState::Live& value) const;

  const Program& program_;
  std::unordered_map<ValueId, RunState::Live> values_;
  std::int64_t bytes_;
};

}  // namespace tenon::onnx
