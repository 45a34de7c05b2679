#pragma once

#include "onnx/step_call.hpp"

namespace tenon::onnx {

/// The steps that a plan runs on the device, with what they read on the host the first time.
struct Trace {
  struct Entry {
    const Step* step;  ///< Null to pass `from` on as `to`, out of a branch.
    mutable Memory memory{};
    Slot from = kNoSlot;
    Slot to = kNoSlot;
    std::vector<Slot> lastUses{};
  };

  Device device;
  std::vector<Value> known{};  ///< For each slot. Of those that are not known, it holds nothing.
  std::vector<Entry> entries{};
  std::vector<Slot> inputs{};
  std::vector<Slot> results{};  ///< What the outputs, and the steps that are left, need of it.

  /// Called once the entries and the results are complete.
  void noteLastUses();

  [[nodiscard]] std::vector<Tensor> operator()(std::span<const Tensor> given) const;
};

}  // namespace tenon::onnx
