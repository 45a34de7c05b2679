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
    if (!value.isKnown) value.tensor = *input++;
  }
  Walk walk(model, schedule, state);
  walk.throughSegment(block);
  isLast_ = walk.isFinishedIn(block);
  if (isLast_) return walk.outputs();

  exit_ = walk.state();
  std::vector<Tensor> results;
  for (RunState::Live& value : exit_.values) {
    const auto found = std::ranges::lower_bound(state.values, value.id, {}, &RunState::Live::id);
    const bool isCarried = found != state.values.end() && found->id == value.id;
    carriedFrom_.push_back(isCarried ? std::optional<std::size_t>(found - state.values.begin()) : std::nullopt);
    if (!isCarried && !value.isKnown) results.push_back(value.tensor);
    if (isCarried || !value.isKnown) value.tensor = Tensor();
  }
  return results;
}

std::int64_t Segment::bytes() const {
  std::int64_t total = plan_.bytes() + std::int64_t{sizeof(Segment)};
  for (const RunState::Live& value : exit_.values)
    total += std::int64_t{sizeof(value)} +
             (value.tensor.defined() ? value.tensor.size() * itemSize(value.tensor.dtype()) : 0);
  return total;
}

void Segment::advance(RunState& state, std::int64_t heldBytes) const {
  std::vector<Tensor> results(plan_.results().size());
  if (!results.empty()) plan_.run(state.computed(), results, heldBytes);
  RunState next = exit_;
  auto result = results.begin();
  for (std::size_t i = 0; i < next.values.size(); ++i) {
    Tensor& tensor = next.values[i].tensor;
    const std::optional<std::size_t> carried = carriedFrom_[i];
    if (!tensor.defined()) tensor = std::move(carried ? state.values[*carried].tensor : *result++);
  }
  state = std::move(next);
}

}  // namespace tenon::onnx
