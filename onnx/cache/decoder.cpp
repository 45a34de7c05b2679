#include "onnx/decoder.hpp"

#include <algorithm>
#include <array>

#include "onnx/ports.hpp"

namespace tenon::onnx {
namespace {

/// What a key starts with. Those of a plain run's plans start with a count.
enum KeyKind : std::int64_t { kBucketKey = -1, kLengthKey = -2 };

RunState::Live knownLength(ValueId id, std::int64_t length) {
  return {id, full({}, length, {DType::Int64, hostDevice()}), true};
}

}  // namespace

Decoder::Decoder(const Executable& model, const Schedule& plain, std::vector<Cache> caches)
    : model_(model),
      appending_(model.program, plain, std::move(caches)),
      facts_(model.program, appending_),
      cacheAxes_(model.program.summary.inputs.size(), -1) {
  for (const Cache& cache : appending_.caches) cacheAxes_[cache.past] = cache.axis;
}

void Decoder::start(Planner& planner, std::int64_t room) {
  planner_ = &planner;
  store_ = std::make_unique<CacheStore>(appending_.caches, model_.device, room);
}

std::optional<Tensors> Decoder::withNarrowPasts(const Tensors& inputs) const {
  std::optional<Tensors> changed;
  for (const Cache& cache : appending_.caches) {
    const auto given = cache.isNarrowed ? inputs.find(model_.program.summary.inputs[cache.past].name) : inputs.end();
    if (given == inputs.end() || !isFloat(given->second.dtype()) || given->second.dtype() == DType::Float16) continue;
    if (!changed) changed = inputs;
    (*changed)[given->first] = narrowed(asDType(given->second, DType::Float32));
  }
  return changed;
}

std::optional<std::vector<Value>> Decoder::run(std::span<const Tensor> inputs, const Tensors& into) {
  const Cache& first = appending_.caches[0];
  const Run run{inputs, into, inputs[first.past].size(first.axis)};
  for (const Cache& cache : appending_.caches) {
    const bool isGivenPlace = into.contains(model_.program.summary.outputs[cache.output].name);
    if (isGivenPlace || inputs[cache.past].size(cache.axis) != run.past) return std::nullopt;
  }
  std::optional<std::vector<Value>> outputs = run.past > 0 ? runInBucket(run) : std::nullopt;
  return outputs || !appending_.checks.empty() ? std::move(outputs) : runAtLength(run);
}

std::optional<std::vector<Value>> Decoder::runInBucket(const Run& run) {
  std::shared_ptr<const std::unique_ptr<const BucketProgram>> traced;
  std::optional<std::vector<Tensor>> fromHost;
  try {
    traced = buckets_.get(model_.device, keyOf(run, /*isForBucket=*/true), [&] {
      return backend::Sized{std::make_shared<const std::unique_ptr<const BucketProgram>>(
                                traceLength(model_, appending_, facts_, run.inputs, run.past)),
                            0};
    });
    if (!*traced) return std::nullopt;
    const std::int64_t total = run.past + (*traced)->added;
    fromHost = (*traced)->host.run(run.inputs, run.past, total, capacityFor(total));
  } catch (const CancelledError&) {
    throw;
  } catch (const CannotAppend&) {
    return std::nullopt;
  } catch (const Error&) {  // If the fault is in the inputs, the plan for this length reports it.
    return std::nullopt;
  }
  if (!fromHost) return std::nullopt;

  const BucketProgram& program = **traced;
  const std::int64_t capacity = capacityFor(run.past + program.added);
  RunState inputs;
  for (const ValueId id : program.inputs) inputs.values.push_back(model_.placed(id, run.inputs[id]));
  for (std::size_t k = 0; k < fromHost->size(); ++k)
    inputs.values.push_back({program.host.results[k].idInPlan, (*fromHost)[k].to(model_.device), false});
  return append(run, run.past + program.added, std::move(inputs), [&](RunState& state) {
    const std::array<std::int64_t, 3> key{kBucketKey, program.serial, capacity};
    return planner_->wholeSegment(key, program.schedule, [&] {
      const std::int64_t past = capacity - program.added;
      for (const auto& [id, constant] : program.constants) state.values.push_back({id, constant.host, true});
      for (const auto& [id, linear] : program.linears) state.values.push_back({id, linear.at(past), true});
      return state;
    });
  });
}

std::optional<std::vector<Value>> Decoder::runAtLength(const Run& run) {
  const backend::CacheKey key = keyOf(run, /*isForBucket=*/false);
  const std::int64_t added = *added_.get(
      model_.device, key, [&] { return backend::Sized{std::make_shared<const std::int64_t>(addedBy(run)), 0}; });
  if (added == 0) return std::nullopt;
  return append(run, run.past + added, otherInputs(run), [&](RunState& state) {
    state.values.push_back(knownLength(appending_.lengthId, run.past));
    state.values.push_back(knownLength(appending_.totalId, run.past + added));
    return planner_->wholeSegment(key, appending_.schedule, [&] { return state; });
  });
}

backend::CacheKey Decoder::keyOf(const Run& run, bool isForBucket) const {
  backend::CacheKey key{isForBucket ? kBucketKey : kLengthKey};
  for (ValueId id = 0; id < run.inputs.size(); ++id) {
    if (cacheAxes_[id] < 0 && !appending_.schedule.isLive(id, 0) && !facts_.isChecked[id]) continue;
    const Tensor& input = run.inputs[id];
    key.push_back(input.defined() ? static_cast<std::int64_t>(input.dtype()) << 8 | input.rank() : -1);
    if (!input.defined()) continue;
    Shape shape = input.shape();
    const bool isShapeInput =
        cacheAxes_[id] < 0 && !(isForBucket && facts_.isChecked[id]) && model_.isShapeInput(id, input);
    if (isForBucket && cacheAxes_[id] >= 0) {
      shape[cacheAxes_[id]] = -1;
    } else if (isForBucket && !isShapeInput && !facts_.isChecked[id] && facts_.isMask(id, input, run.past)) {
      shape[-1] = -1;
    }
    key.insert(key.end(), shape.begin(), shape.end());
    if (!isShapeInput) continue;
    key.resize(key.size() + static_cast<std::size_t>(input.size()));
    input.copyCastTo(key.data() + key.size() - input.size(), input.dtype(), input.size());
  }
  return key;
}

RunState Decoder::otherInputs(const Run& run) const {
  RunState state;
  for (ValueId id = 0; id < run.inputs.size(); ++id) {
    if (run.inputs[id].defined() && cacheAxes_[id] < 0 && appending_.schedule.isLive(id, 0))
      state.values.push_back(model_.placed(id, run.inputs[id]));
  }
  return state;
}

std::int64_t Decoder::addedBy(const Run& run) const {
  const Schedule& schedule = appending_.schedule;
  const auto first = std::ranges::find_if(schedule.instructions, AppendingSchedule::appends);
  const int axis = std::ranges::find(appending_.caches, first->outputs[0], &Cache::present)->axis;
  const RunState others = otherInputs(run);
  std::int64_t added = 0;
  forShapesAlone([&] {
    RunState state{appending_.caches.size(), others.values};
    for (const Cache& cache : appending_.caches) {
      const Tensor& past = run.inputs[cache.past];
      state.values.push_back({cache.past, zeros(past.shape(), {past.dtype(), model_.device}), false});
    }
    Walk walk(model_, schedule, state);
    try {
      walk.throughSegment({static_cast<std::size_t>(first - schedule.instructions.begin()), {}});
    } catch (const CannotAppend&) {
      return;
    }
    state = walk.state();
    const RunState::Live* const fresh = state.find(first->inputs[AppendingSchedule::kNew]);
    if (fresh != nullptr && axis < fresh->tensor.rank()) added = fresh->tensor.size(axis);
  });
  return added;
}

std::optional<std::vector<Value>> Decoder::append(const Run& run, std::int64_t total, RunState state,
                                                  const std::function<SegmentPtr(RunState&)>& segmentOf) {
  const std::vector<Cache>& caches = appending_.caches;
  const std::shared_ptr<CacheStore::Buffers> buffers = store_->claim(run.inputs, capacityFor(total));
  state.values.push_back({appending_.startId, full({1}, run.past, {DType::Int64, model_.device}), false});
  for (std::size_t k = 0; k < caches.size(); ++k)
    state.values.push_back({appending_.bufferId(k), (*buffers)[k], false});
  SegmentPtr segment;
  try {
    segment = segmentOf(state);
  } catch (const CannotAppend&) {
    return std::nullopt;
  }
  if (!segment->isLast()) return std::nullopt;

  const std::vector<Port>& ports = model_.program.summary.outputs;
  const std::vector<std::size_t>& positions = appending_.schedule.outputPositions;
  std::vector<Tensor> results(positions.size());
  for (std::size_t k = 0; k < results.size(); ++k) {
    const auto given = run.into.find(ports[positions[k]].name);
    if (given == run.into.end()) continue;
    requireFits(given->first, given->second, segment->plan().results()[k]);
    if (given->second.device() == model_.device) results[k] = given->second;
  }
  segment->plan().run(state.computed(), results, store_->bytesInUse());

  std::vector<Value> outputs(ports.size());
  for (std::size_t k = 0; k < results.size(); ++k) outputs[positions[k]].device = std::move(results[k]);
  for (std::size_t k = 0; k < caches.size(); ++k)
    outputs[caches[k].output].device = (*buffers)[k].slice(caches[k].axis, {.stop = total});
  buffers->filled = total;
  return outputs;
}

}  // namespace tenon::onnx
