#pragma once

#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "onnx/run_state.hpp"
#include "onnx/weights.hpp"

namespace tenon::onnx {

/// A model that has been read and optimised. It never changes.
struct Executable {
  Device device;
  Program program;
  HostValues host{};
  Weights weights{};
};

/// Goes through a schedule. What follows from shapes and other known values it works out on the host, and for the rest
/// it calls Tenon's ops on the device. To plan is to do this while those ops are being recorded.
class Walk {
 public:
  Walk(const Executable& model, const Schedule& schedule, const RunState& from);

  /// Until it leaves the block, or comes to an instruction that has to read a value that is not known.
  void throughSegment(const Block& block);

  /// One instruction, which has all that it reads on the host.
  void step();

  [[nodiscard]] bool isFinishedIn(const Block& block) const {
    return position_ == schedule_.end() && position_ < block.end;
  }
  [[nodiscard]] RunState state() const;

  /// Once it is finished. They are row-major, on the device.
  [[nodiscard]] std::vector<Tensor> outputs();

 private:
  [[nodiscard]] Value& at(ValueId id);
  [[nodiscard]] bool endsSegment(const Instruction& instruction);
  [[nodiscard]] bool belongsOnHost(const Instruction& instruction) const;
  void compute(const Instruction& instruction);

  const Executable& model_;
  const Schedule& schedule_;
  std::size_t position_;
  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<ValueId, Value> values_{&memory_};
  std::vector<Value*> inputs_;  // Those of the instruction at hand.
};

}  // namespace tenon::onnx
