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

  /// A schedule may have values of its own, after the program's.
  [[nodiscard]] bool isNeededOnHost(ValueId id) const { return id < host.isNeeded.size() && host.isNeeded[id]; }

  [[nodiscard]] bool isShapeInput(ValueId id, const Tensor& input) const {
    return host.isNeeded[id] && input.rank() <= 1 && input.size() <= kMaxShapeValues;
  }

  /// An input as a run starts with it: row-major, and on the host if it is a shape input or else on the device.
  [[nodiscard]] RunState::Live placed(ValueId id, Tensor input) const;
};

/// Goes through a schedule. What follows from shapes and other known values it works out on the host, and for the rest
/// it calls Tenon's ops on the device. To plan is to do this while those ops are being recorded.
class Walk {
 public:
  Walk(const Executable& model, const Schedule& schedule, const RunState& from);

  /// Until it leaves the block, or comes to an instruction that no plan for the values at hand can hold.
  void throughSegment(const Block& block);

  /// One instruction. It waits for what that reads on the host, unless it is known.
  void step(Body* body = nullptr);

  [[nodiscard]] bool isFinishedIn(const Block& block) const {
    return position_ == schedule_.end() && position_ < block.end;
  }
  [[nodiscard]] RunState state() const;

  /// Once it is finished. The tensors are row-major, on the device.
  [[nodiscard]] std::vector<Value> outputs();

  /// At a Return: the body's outputs.
  [[nodiscard]] std::vector<Value> returned();

 private:
  [[nodiscard]] Value& at(ValueId id);
  [[nodiscard]] bool endsSegment(const Instruction& instruction);
  [[nodiscard]] bool belongsOnHost(const Instruction& instruction) const;
  void compute(const Instruction& instruction, Body* body);

  const Executable& model_;
  const Schedule& schedule_;
  std::size_t position_;
  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<ValueId, Value> values_{&memory_};
  std::vector<Value*> inputs_;  // Those of the instruction at hand.
};

}  // namespace tenon::onnx
