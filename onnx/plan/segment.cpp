#include "onnx/segment.hpp"

#include <algorithm>

namespace tenon::onnx {
namespace {

/// A plan may keep a view of a known value, which must not be the caller's memory.
RunState withOwnKnownValues(RunState state) {
  for (RunState::Live& value : state.values) {
    if (value.isKnown) value.tensor = value.tensor.clone();
  }
  return state;
}

}  // namespace

Segment::Segment(const Executable& model, const Schedule& schedule, const Block& block, const RunState& from,
                 const graph::ArenaPool& arenas, const graph::PlanOptions& options)
    : plan_(
          arenas,
          [&, start = withOwnKnownValues(from)](std::span<const Tensor> inputs) {
            return record(model, schedule, block, start, inputs);
          },
          from.computed(), options) {}

std::vector<Tensor> Segment::record(const Executable& model, const Schedule& schedule, const Block& block,
                                    RunState state, std::span<const Tensor> inputs) {
  for (auto input = inputs.begin(); RunState::Live& value : state.values) {
    if (value.isComputed()) value.tensor = *input++;
  }
  Walk walk(model, schedule, state);
  walk.throughSegment(block);
  isLast_ = walk.isFinishedIn(block);
  std::vector<Tensor> results;
  if (isLast_) {
    for (const Value& output : walk.outputs()) {
      if (output.isTensor()) results.push_back(output.device);
    }
    return results;
  }

  exit_ = walk.state();
  for (RunState::Live& value : exit_.values) {
    const RunState::Live* const carried = state.find(value.id);
    carriedFrom_.push_back(carried != nullptr ? std::optional<std::size_t>(carried - state.values.data())
                                              : std::nullopt);
    if (carried == nullptr && !value.isKnown) results.push_back(value.tensor);
    if (carried != nullptr || !value.isKnown) value = {value.id, {}, value.isKnown};
  }
  return results;
}

std::int64_t Segment::bytes() const {
  std::int64_t total = plan_.bytes() + std::int64_t{sizeof(Segment)};
  for (const RunState::Live& value : exit_.values)
    total += std::int64_t{sizeof(value)} + (value.tensor.defined() ? bytesOf(value.tensor) : 0);
  return total;
}

void Segment::advance(RunState& state, std::int64_t heldBytes) const {
  std::vector<Tensor> results(plan_.results().size());
  if (!results.empty()) plan_.run(state.computed(), results, heldBytes);
  leave(state, std::move(results));
}

void Segment::preview(RunState& state) const {
  std::vector<Tensor> results;
  for (const Tensor& like : plan_.results()) results.emplace_back(like.shape(), like.dtype(), like.device());
  leave(state, std::move(results));
}

void Segment::leave(RunState& state, std::vector<Tensor> results) const {
  RunState next = exit_;
  auto result = results.begin();
  for (std::size_t i = 0; i < next.values.size(); ++i) {
    RunState::Live& value = next.values[i];
    if (const std::optional<std::size_t> carried = carriedFrom_[i]) {
      value = std::move(state.values[*carried]);
    } else if (!value.isKnown) {
      value.tensor = std::move(*result++);
    }
  }
  state = std::move(next);
}

}  // namespace tenon::onnx
