#include "onnx/runner.hpp"

#include <algorithm>

#include "onnx/execution.hpp"

namespace tenon::onnx {
namespace {

backend::RunSettings settingsFor(const ModelOptions& options) {
  using backend::MathMode;
  if (options.threads < 0 || options.threads > 1024)
    fail<ValueError>("the threads are {}, not from 0 to 1024", options.threads);
  if (options.memoryLimit.value_or(0) < 0) fail<ValueError>("the memory limit is negative");
  if (std::ranges::count(std::array{0, 4, 5, 6, 8}, options.weightBits) == 0)
    fail<ValueError>("weights are quantised to 4, 5, 6 or 8 bits, not {}", options.weightBits);
  if (isExact() && (options.precision == Precision::TensorFloat32 || options.precision == Precision::BFloat16))
    fail<ValueError>("exact mode cannot leave the precision of products to the backend");
  return {options.threads, options.precision == Precision::TensorFloat32 ? MathMode::TensorFloat32
                           : options.precision == Precision::BFloat16    ? MathMode::BFloat16
                                                                         : MathMode::Float32};
}

/// Gives each tensor storage of its own, where no plan has.
void takeOwnership(std::vector<Value>& outputs) {
  for (Value& output : outputs) {
    const auto take = [&](std::span<const Tensor> /*none*/) {
      std::vector<Tensor> alone;
      alone.push_back(std::exchange(output.device, {}));
      return alone;
    };
    if (output.isTensor()) output.device = graph::runEagerly(take, {})[0];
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
  std::vector<Cache> caches = options.appendInPlace ? findCaches(model_.program) : std::vector<Cache>();
  const std::int64_t limit = options.memoryLimit.value_or(INT64_MAX);
  const std::int64_t room = limit - (later.packsWeights ? prepackOperators(model_.program, device, limit) : 0);

  Schedule schedule(model_.program);
  model_.host = findHostValues(model_.program, schedule);
  if (!caches.empty()) decoder_ = std::make_unique<Decoder>(model_, schedule, std::move(caches));
  const backend::RunScope placing(settings_);  // The math mode may let weights be kept narrower.
  model_.weights = placeWeights(model_.program, schedule, model_.host.isNeeded,
                                {device, later.packsWeights, room, options.weightBits, options.int8Activations});
  const std::int64_t roomForRuns = options.memoryLimit ? room - model_.weights.bytes : INT64_MAX;
  planner_ = std::make_unique<Planner>(model_, later.planOptions, roomForRuns, schedule.end());
  if (decoder_) decoder_->start(*planner_, roomForRuns);
  allOutputs_ = std::make_shared<const Request>(std::move(schedule), model_);
  forEachNode(model_.program.graph, [](Node& node) { node.attributes.clear(); });  // They may still refer to the file.
  returnMemory_();
}

Values Model::Runner::run(const Tensors& tensors, const Sequences& sequences, const RunOptions& options,
                          bool onlyTensors) {
  if (isExact() && !isExact_)
    fail<UnsupportedError>("run: the model was not loaded in exact mode; set its option exact");
  const ExactScope mode(isExact_);
  backend::RunSettings settings = settings_;
  settings.isCancelled = options.isCancelled ? &options.isCancelled : backend::runSettings().isCancelled;
  const backend::RunScope scope(settings);
  const std::shared_ptr<const Request> chosen = options.outputs.empty() ? nullptr : requestFor(options.outputs);
  const Request& request = chosen ? *chosen : *allOutputs_;
  const std::vector<std::size_t>& positions = request.schedule.outputPositions;
  requireAmongOutputs(summary().outputs, positions, options.out);

  std::vector<Value> results = resultsOf(request, tensors, sequences, options.out);
  Values outputs;
  for (std::size_t k = 0; k < results.size(); ++k) {
    const std::string& name = summary().outputs[positions[k]].name;
    if (results[k].isTensor()) {
      outputs.tensors.emplace(name, std::move(results[k].device));
    } else if (onlyTensors || options.out.contains(name)) {
      fail<ValueError>("run: the output {:?} is a sequence or an empty optional, which only runValues and Python give",
                       name);
    } else if (const std::optional<Sequence>& sequence = results[k].sequence) {
      for (Tensor& item : outputs.sequences[name] = sequence->items()) item = item.clone();
    }
  }
  for (const auto& [name, given] : options.out) requireFits(name, given, outputs.tensors.at(name));
  for (const auto& [name, given] : options.out) {
    Tensor& output = outputs.tensors.at(name);
    if (!output.sharesStorage(given)) Tensor(given).copyCast(std::exchange(output, given));
  }
  return outputs;
}

std::shared_ptr<const Request> Model::Runner::requestFor(const std::vector<std::string>& names) {
  const std::vector<std::size_t> positions = positionsOf(summary().outputs, names);
  return chosenOutputs_.get(device(), backend::CacheKey(positions.begin(), positions.end()), [&] {
    return backend::Sized{std::make_shared<const Request>(Schedule(model_.program, positions), model_), 0};
  });
}

std::vector<Value> Model::Runner::resultsOf(const Request& request, const Tensors& tensors, const Sequences& sequences,
                                            const Tensors& into) {
  const std::vector<Port>& ports = summary().inputs;
  const auto isRequired = [&](ValueId id) {
    return !ports[id].isOptional && !sequences.contains(ports[id].name) &&
           (&request == allOutputs_.get() || request.schedule.isLive(id, 0));
  };
  const Sequences lists = checkedSequences(ports, sequences, device());
  const std::optional<Tensors> narrow = decoder_ ? decoder_->withNarrowPasts(tensors) : std::nullopt;
  std::vector<Tensor> inputs = checkedInputs(ports, narrow ? *narrow : tensors, isRequired);
  const bool isEager = graph::mustRunEagerly();
  const bool isWhole = request.schedule.outputs.size() == summary().outputs.size();
  if (decoder_ && isWhole && !isEager) {
    if (std::optional<std::vector<Value>> results = decoder_->run(inputs, into)) return *std::move(results);
  }
  std::vector<Value> results =
      Execution(model_, request, *planner_, into, isEager)
          .run(startOf(request, std::move(inputs), lists), decoder_ ? decoder_->bytesOfCaches() : 0);
  if (isEager) takeOwnership(results);
  return results;
}

RunState Model::Runner::startOf(const Request& request, std::vector<Tensor> inputs, const Sequences& sequences) const {
  const std::vector<Port>& ports = summary().inputs;
  RunState state;
  state.values.reserve(inputs.size());
  for (ValueId id = 0; id < inputs.size(); ++id) {
    if (!request.schedule.isLive(id, 0)) continue;
    if (inputs[id].defined()) {
      state.values.push_back(model_.placed(id, std::move(inputs[id])));
    } else if (const auto list = sequences.find(ports[id].name); list != sequences.end()) {
      state.values.push_back({id, {}, false, Sequence(list->second)});
    } else if (!ports[id].hasDefault) {
      state.values.push_back({id, {}, false});
    }
  }
  return state;
}

}  // namespace tenon::onnx
