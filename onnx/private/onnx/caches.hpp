#pragma once

#include <deque>
#include <vector>

#include "onnx/schedule.hpp"
#include "onnx/split_attention.hpp"

// The caches of a decoder, in its graph.
namespace tenon::onnx {

/// An input, `past`, that a Concat or an attention lengthens into an output, `present`.
struct Cache {
  ValueId past;
  ValueId present;
  std::size_t output;  ///< Its position among the program's outputs.
  int axis;            ///< From the front.
  bool isNarrowed;     ///< Whether it is float32 in the file, and float16 here.
};

/// Those that can be appended to in place, which all have one dtype. There are none unless one plan can hold the whole
/// model. Where the precision is float16, their ports become so.
[[nodiscard]] std::vector<Cache> findCaches(Program& program);

/// A schedule in which each cache is written into a buffer with room to spare, and whose outputs are the model's
/// other ones. Its own values have the ids after the program's.
class AppendingSchedule {
 public:
  AppendingSchedule(const Program& program, const Schedule& plain, std::vector<Cache> found);
  AppendingSchedule(const AppendingSchedule&) = delete;
  AppendingSchedule& operator=(const AppendingSchedule&) = delete;

  /// The inputs of the instruction that appends. It gives the buffer up to the total length, or throws CannotAppend.
  enum Input : std::size_t { kBuffer, kNew, kStart, kTotal, kLength };

  [[nodiscard]] static bool appends(const Instruction& instruction);
  [[nodiscard]] ValueId bufferId(std::size_t cache) const { return totalId + 1 + cache; }

  const std::vector<Cache> caches;
  const ValueId startId;   ///< The past's length, on the device.
  const ValueId lengthId;  ///< The same, known.
  const ValueId totalId;   ///< The present's length, known.
  /// It serves only a run that passes these, which takes a program for the host.
  std::vector<LengthCheck> checks;
  /// It starts with an instruction for each cache, which gives `past` as a view of the buffer.
  Schedule schedule;

 private:
  void add(Node node);
  void addAppend(ValueId present, ValueId fresh, const Node& join);

  std::deque<Node> nodes_;
  std::vector<Instruction> instructions_;  // While it is being made.
};

}  // namespace tenon::onnx
