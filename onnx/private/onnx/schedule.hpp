#pragma once

#include <cstddef>
#include <vector>

#include "onnx/program.hpp"

namespace tenon::onnx {

struct Instruction {
  enum class Kind {
    Compute,  ///< Calls the node's kernel, and jumps over its body, which that kernel runs.
    Branch,   ///< Jumps unless its one input is true.
    Yield,    ///< Passes its inputs on as its outputs, and jumps. It ends a branch, or is an Identity.
    Return,   ///< Ends a body, whose outputs are its inputs.
  };

  Kind kind;
  const Node* node;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::size_t jump = 0;  ///< The instructions that a jump passes over.

  [[nodiscard]] bool passesOn() const { return kind == Kind::Yield || kind == Kind::Return; }
  [[nodiscard]] bool isOpaque() const { return kind == Kind::Compute && node->isOpaque; }
  [[nodiscard]] bool hasBody() const { return kind == Kind::Compute && jump > 0; }
  [[nodiscard]] bool mayRunOnHost() const { return !node->isOpaque && !node->isRandom && !node->definition->prepack; }
  [[nodiscard]] bool readsOnHost(std::size_t input) const {
    return !passesOn() && inputs[input] != kNoValue && node->definition->hostInputs.contains(input);
  }
  [[nodiscard]] bool needsValuesOf(std::size_t input) const {
    return inputs[input] != kNoValue && (passesOn() || !node->definition->shapeOnlyInputs.contains(input));
  }
};

/// The nodes that some outputs need, in one list, with jumps for their regions. So a run can stop at any position,
/// however deep in a region, and go on from there.
struct Schedule {
  /// For all of the program's outputs.
  explicit Schedule(const Program& program);
  /// `wanted` are positions among the program's outputs. The schedule points into the program.
  Schedule(const Program& program, std::vector<std::size_t> wanted);
  /// Of these instructions, whose ids are below `valueCount`. `wanted` has a position for each of the `results`.
  Schedule(std::vector<Instruction> list, std::vector<std::size_t> wanted, std::vector<ValueId> results,
           std::size_t valueCount);

  [[nodiscard]] std::size_t end() const { return instructions.size(); }
  [[nodiscard]] bool isLive(ValueId id, std::size_t position) const { return liveUntil[id] > position; }

  std::vector<Instruction> instructions;
  std::vector<std::size_t> outputPositions;
  std::vector<ValueId> outputs;
  std::vector<std::size_t> liveUntil;  ///< For each value, one past the position of its last use.

 private:
  void findLastUses();
};

/// Each has an entry for every value.
struct HostValues {
  /// Whether it follows from shapes, small constants and small inputs alone.
  std::vector<bool> isComputable;
  /// Whether an instruction reads it on the host, or it leads to such a one by values that are computable. Those that
  /// are inputs are the *shape inputs*.
  std::vector<bool> isNeeded;
};

[[nodiscard]] HostValues findHostValues(const Program& program, const Schedule& schedule);

/// A stretch of a schedule that no segment reaches past, since the instruction after it is opaque, reads computed data,
/// or is at an end of a body. A run sets aside the values that the block at hand does not use, so they cost its
/// segments nothing.
struct Block {
  std::size_t end;
  std::vector<ValueId> uses;  ///< In order.
};

[[nodiscard]] std::vector<Block> splitIntoBlocks(const Schedule& schedule, const HostValues& host);

}  // namespace tenon::onnx
