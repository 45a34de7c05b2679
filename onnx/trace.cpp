#include "onnx/trace.hpp"

#include <ranges>

namespace tenon::onnx {

void Trace::noteLastUses() {
  std::set<Slot> needed(results.begin(), results.end());
  needed.insert(kNoSlot);
  for (Entry& entry : std::views::reverse(entries)) {
    for (const Slot slot : entry.step != nullptr ? entry.step->inputs : std::vector{entry.from}) {
      if (needed.insert(slot).second) entry.lastUses.push_back(slot);
    }
  }
}

std::vector<Tensor> Trace::operator()(std::span<const Tensor> given) const {
  std::vector<Value> values = known;
  for (std::size_t i = 0; i < inputs.size(); ++i) values[inputs[i]] = {Value::Level::Computed, {}, given[i]};
  for (const Entry& entry : entries) {
    if (entry.step == nullptr) {
      values[entry.to] = values[entry.from];
    } else {
      const Outputs outputs = StepCall(*entry.step, values, device, false, entry.memory).run();
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        if (const Slot slot = entry.step->outputs[k]; slot != kNoSlot)
          values[slot] = {Value::Level::Computed, {}, outputs[k]};
      }
    }
    for (const Slot slot : entry.lastUses) values[slot] = {};
  }
  std::vector<Tensor> tensors;
  tensors.reserve(results.size());
  for (const Slot slot : results)
    tensors.push_back((values[slot].known ? values[slot].known->on(device) : values[slot].tensor).contiguous());
  return tensors;
}

}  // namespace tenon::onnx
