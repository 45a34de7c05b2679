#include "onnx/runner.hpp"

#include <algorithm>

#include "onnx/ports.hpp"

namespace tenon::onnx {
namespace {

/// A plan takes a few kilobytes for each kernel. Where it is a captured graph, making it again takes several times as
/// long as running it, so more of them are kept. There is always room for all the segments of one run.
auto makeSegmentCache(Device device, const Schedule& schedule) {
  constexpr std::int64_t kMegabyte = 1 << 20;
  constexpr std::int64_t kBytesAnInstruction = 10 << 10;
  const bool captures = graph::Plan::capturesOn(device);
  const std::int64_t frequent =
      std::max((captures ? 192 : 28) * kMegabyte, std::ssize(schedule.instructions) * kBytesAnInstruction);
  return std::make_unique<backend::TwoQueueCache<const Segment>>((captures ? 64 : 4) * kMegabyte, frequent,
                                                                 std::max<std::size_t>(4096, schedule.end()));
}

backend::RunSettings settingsFor(const ModelOptions& options) {
  using backend::MathMode;
  if (options.threads < 0 || options.threads > 1024)
    fail<ValueError>("the threads are {}, not from 0 to 1024", options.threads);
  if (options.memoryLimit.value_or(0) < 0) fail<ValueError>("the memory limit is negative");
  return {options.threads, options.precision == Precision::TensorFloat32 ? MathMode::TensorFloat32
                           : options.precision == Precision::BFloat16    ? MathMode::BFloat16
                                                                         : MathMode::Float32};
}

/// All that a segment's plan depends on. It is on the stack for all but the longest lists of values.
using SegmentKey = fmt::basic_memory_buffer<std::int64_t, 256>;

void describe(const RunState& state, SegmentKey& key) {
  key.push_back(static_cast<std::int64_t>(state.position));
  for (const auto& [id, tensor, isKnown] : state.values) {
    key.push_back(static_cast<std::int64_t>(id));
    key.push_back(static_cast<std::int64_t>(tensor.dtype()) << 8 | tensor.rank() << 1 | std::int64_t{isKnown});
    key.append(tensor.shape().begin(), tensor.shape().end());
    if (!isKnown) {
      for (int axis = 0; axis < tensor.rank(); ++axis)
        key.push_back(tensor.shape()[axis] > 1 ? tensor.strides()[axis] : 0);
      continue;
    }
    const std::size_t start = key.size();
    key.resize(start + static_cast<std::size_t>(tensor.size()));
    std::fill(key.begin() + start, key.end(), 0);
    tensor.copyCastTo(key.data() + start, tensor.dtype(), tensor.size());
  }
}

}  // namespace

void Model::Runner::MemoryReturn::operator()() const noexcept {
  if (device != host) backend::releaseFreeBlocks(device);
  backend::releaseFreeBlocks(host);
}

Model::Runner::Runner(Program program, Device device, const ModelOptions& options)
    : returnMemory_(device), settings_(settingsFor(options)), model_{device, std::move(program)} {
  if (const auto& reasons = summary().unsupported; !reasons.empty())
    fail<UnsupportedError>("Tenon cannot run it:\n  {}", fmt::join(reasons, "\n  "));
  const backend::RunScope scope({.threads = settings_.threads});
  const LaterPasses later = optimize(model_.program, options);
  planOptions_ = later.planOptions;
  const std::int64_t limit = options.memoryLimit.value_or(INT64_MAX);
  const std::int64_t room = limit - (later.packsWeights ? prepackOperators(model_.program, device) : 0);
  if (room < 0) fail<OutOfMemoryError>("its weights take more than its memory limit");

  Schedule schedule(model_.program);
  model_.host = findHostValues(model_.program, schedule);
  model_.weights = placeWeights(model_.program, schedule, model_.host.isNeeded, {device, later.packsWeights, room});
  segments_ = makeSegmentCache(device, schedule);
  allOutputs_ = requestOf(std::move(schedule));
  if (options.memoryLimit) arenas_ = graph::ArenaPool(room - model_.weights.bytes);
  forEachNode(model_.program.graph, [](Node& node) { node.attributes.clear(); });  // They may still refer to the file.
  returnMemory_();
}

Tensors Model::Runner::run(const Tensors& inputs, const RunOptions& options) {
  backend::RunSettings settings = settings_;
  settings.isCancelled = options.isCancelled ? &options.isCancelled : backend::runSettings().isCancelled;
  const backend::RunScope scope(settings);
  const std::shared_ptr<const Request> chosen = options.outputs.empty() ? nullptr : requestFor(options.outputs);
  const Request& request = chosen ? *chosen : *allOutputs_;
  const std::vector<std::size_t>& positions = request.schedule.outputPositions;
  requireAmongOutputs(summary().outputs, positions, options.into);

  const bool isEager = graph::mustRunEagerly();
  const auto executeAll = [&](std::span<const Tensor> /*none*/) {
    return execute(request, startOf(request, inputs), options.into, isEager);
  };
  std::vector<Tensor> results = isEager ? graph::runEagerly(executeAll, {}) : executeAll({});
  Tensors outputs;
  for (std::size_t k = 0; k < results.size(); ++k)
    outputs.emplace(summary().outputs[positions[k]].name, std::move(results[k]));
  for (const auto& [name, given] : options.into) requireFits(name, given, outputs.at(name));
  for (const auto& [name, given] : options.into) {
    Tensor& output = outputs.at(name);
    if (!output.sharesStorage(given)) Tensor(given).copyCast(std::exchange(output, given));
  }
  return outputs;
}

std::shared_ptr<const Model::Runner::Request> Model::Runner::requestOf(Schedule schedule) const {
  std::vector<Block> blocks = splitIntoBlocks(schedule, model_.host);
  return std::make_shared<const Request>(Request{std::move(schedule), std::move(blocks)});
}

std::shared_ptr<const Model::Runner::Request> Model::Runner::requestFor(const std::vector<std::string>& names) {
  const std::vector<std::size_t> positions = positionsOf(summary().outputs, names);
  return chosenOutputs_.get(device(), backend::CacheKey(positions.begin(), positions.end()),
                            [&] { return backend::Sized{requestOf(Schedule(model_.program, positions)), 0}; });
}

RunState Model::Runner::startOf(const Request& request, const Tensors& inputs) const {
  const auto isUsed = [&](ValueId id) { return request.schedule.isLive(id, 0); };
  std::vector<Tensor> checked =
      checkedInputs(summary().inputs, inputs, [&](ValueId id) { return &request == allOutputs_.get() || isUsed(id); });
  RunState state;
  state.values.reserve(inputs.size());
  for (ValueId id = 0; id < checked.size(); ++id) {
    Tensor& input = checked[id];
    if (!input.defined() || !isUsed(id)) continue;
    const bool isShapeInput = model_.host.isNeeded[id] && input.rank() <= 1 && input.size() <= kMaxShapeValues;
    if (isShapeInput) graph::requireValuesFor("run");
    const Device where = isShapeInput ? hostDevice() : device();
    if (input.device() != where || !input.isContiguous()) input = input.to(where);
    state.values.push_back({id, std::move(input), isShapeInput});
  }
  return state;
}

std::shared_ptr<const Segment> Model::Runner::segmentAt(const Request& request, const Block& block,
                                                        const RunState& state) {
  SegmentKey key;
  key.push_back(&request == allOutputs_.get() ? 0 : std::ssize(request.schedule.outputs));
  if (key[0] > 0) std::ranges::copy(request.schedule.outputPositions, std::back_inserter(key));
  describe(state, key);
  const std::span<const std::int64_t> view(key.data(), key.size());
  return segments_->get(device(), view, [&] {
    const auto segment = std::make_shared<const Segment>(model_, request.schedule, block, state, arenas_, planOptions_);
    return backend::Sized{segment, segment->bytes() + static_cast<std::int64_t>(view.size_bytes())};
  });
}

/// An eager run calls the ops of each segment itself, in the place of a plan.
std::vector<Tensor> Model::Runner::execute(const Request& request, RunState state, const Tensors& into, bool isEager) {
  const auto& [schedule, blocks] = request;
  SetAside aside(model_.program);
  for (;;) {
    backend::throwIfCancelled();
    const Block& block = *std::ranges::upper_bound(blocks, state.position, {}, &Block::end);
    if (blocks.size() > 1) aside.enter(block, state);
    state.readOnHost(schedule);
    const bool isOpaque = state.position < schedule.end() && schedule.instructions[state.position].isOpaque();
    if (isOpaque || isEager) {
      Walk walk(model_, schedule, std::exchange(state, {}));
      isOpaque ? walk.step() : walk.throughSegment(block);
      if (isEager && walk.isFinishedIn(block)) return walk.outputs();
      state = walk.state();
      continue;
    }
    const std::shared_ptr<const Segment> segment = segmentAt(request, block, state);
    if (!segment->isLast()) {
      segment->advance(state, aside.bytesWith(state));
      continue;
    }
    std::vector<Tensor> results = placesFor(schedule, segment->plan(), into);
    if (!results.empty()) segment->plan().run(state.computed(), results, aside.bytesWith(state));
    return results;
  }
}

/// For each output, the caller's tensor if the plan can write to it.
std::vector<Tensor> Model::Runner::placesFor(const Schedule& schedule, const graph::Plan& plan,
                                             const Tensors& into) const {
  std::vector<Tensor> places(schedule.outputs.size());
  for (std::size_t k = 0; !into.empty() && k < places.size(); ++k) {
    const auto given = into.find(summary().outputs[schedule.outputPositions[k]].name);
    if (given == into.end()) continue;
    requireFits(given->first, given->second, plan.results()[k]);
    if (given->second.device() == device()) places[k] = given->second;
  }
  return places;
}

}  // namespace tenon::onnx
