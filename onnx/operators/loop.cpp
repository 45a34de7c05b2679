#include <algorithm>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// What a body declares.
struct BodyPorts {
  explicit BodyPorts(NodeInfo& node) {
    const auto body = node.required<std::shared_ptr<file::GraphDef>>("body");
    std::ranges::remove_copy_if(body->inputs, std::back_inserter(inputs), &Port::hasDefault);
    outputs = body->outputs;
  }

  void require(std::size_t inputCount, std::size_t leastOutputs) const {
    if (inputs.size() != inputCount || outputs.size() < leastOutputs) {
      fail<UnsupportedError>("its body has {} inputs and {} outputs, and needs {} and {}", inputs.size(),
                             outputs.size(), inputCount, leastOutputs);
    }
  }

  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

std::vector<Value> inputsFrom(Call& in, std::size_t first, std::size_t end) {
  std::vector<Value> values;
  for (std::size_t i = first; i < end; ++i) values.emplace_back(in.at(i)).isConstant = false;
  return values;
}

/// The scan outputs: what the trips give, stacked along a new first axis. The room for them doubles as it fills.
class ScanOutputs {
 public:
  /// They are the body's outputs from `first` on.
  ScanOutputs(Call& in, const BodyPorts& ports, std::size_t first, std::int64_t maxTrips)
      : body_(in.body()),
        device_(in.device()),
        ports_(ports),
        first_(first),
        maxTrips_(maxTrips),
        stacks_(ports.outputs.size() - first) {}

  /// Takes them from a trip's outputs.
  void takeFrom(std::vector<Value>& outputs) {
    for (std::size_t k = 0; k < stacks_.size(); ++k) {
      const Tensor& item = outputs[first_ + k].on(device_);
      Tensor& stack = stacks_[k];
      if (count_ > 0 && (item.shape() != stack[0].shape() || item.dtype() != stack.dtype())) {
        fail<ShapeError>("scan output {} is {} {} in trip {}, and {} {} before", k, item.dtype(), item.shape(), count_,
                         stack.dtype(), stack[0].shape());
      }
      if (count_ == 0 || count_ == stack.size(0)) grow(stack, item);
      stack[count_].copyCast(item);
    }
    outputs.resize(first_);
    ++count_;
  }

  /// `inputs` gives those that a first trip would have had, if there was none.
  [[nodiscard]] std::vector<Tensor> finish(const std::function<std::vector<Value>()>& inputs) {
    std::vector<Value> previewed = count_ == 0 && !stacks_.empty() ? body_.preview(inputs()) : std::vector<Value>();
    for (std::size_t k = 0; k < stacks_.size(); ++k) {
      if (count_ == 0)
        stacks_[k] = stackFor(previewed.empty() ? declared(first_ + k) : previewed[first_ + k].on(device_), 0);
      stacks_[k] = stacks_[k].slice(0, {.stop = count_});
    }
    return std::move(stacks_);
  }

 private:
  [[nodiscard]] Tensor stackFor(const Tensor& item, std::int64_t count) const {
    Shape shape = item.shape();
    shape.insert(0, count);
    return Tensor(shape, item.dtype(), device_);
  }

  /// An extent that is not declared is 0.
  [[nodiscard]] Tensor declared(std::size_t output) const {
    const Port& port = ports_.outputs[output];
    Shape shape;
    for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>())) shape.append(axis.extent.value_or(0));
    return Tensor(shape, port.dtype.value_or(DType::Float32), device_);
  }

  void grow(Tensor& stack, const Tensor& item) const {
    const Tensor larger = stackFor(item, std::min(std::max<std::int64_t>(2 * count_, 1), maxTrips_));
    body_.hold(bytesOf(larger));
    if (count_ > 0) {
      larger.slice(0, {.stop = count_}).copyCast(stack);
      body_.hold(-bytesOf(stack));
    }
    stack = larger;
  }

  Body& body_;
  Device device_;
  const BodyPorts& ports_;
  std::size_t first_;
  std::int64_t maxTrips_;
  std::vector<Tensor> stacks_;
  std::int64_t count_ = 0;
};

/// It waits for the value unless that is known.
template <class T>
T onlyValueOf(std::string_view name, Value& value, Device device) {
  const Tensor& x = value.host.defined() ? value.host : value.on(device);
  if (x.size() != 1 || isFloat(x.dtype()))
    fail<ValueError>("the {} is {} {}, not one integer or bool", name, x.dtype(), x.shape());
  return value.host.defined() ? Call::precomputed([&] { return x.item<T>(); }) : x.item<T>();
}

ValueKernel loadLoop(NodeInfo& node) {
  const BodyPorts ports(node);
  const std::size_t count = std::max<std::size_t>(node.inputCount(), 2);
  ports.require(count, std::max(count - 1, node.outputCount() + 1));
  // The trip's number and the condition are scalars, unless the body declares them as vectors.
  const auto shapeOf = [&](std::size_t i) {
    return ports.inputs[i].shape && ports.inputs[i].shape->size() == 1 ? Shape{1} : Shape{};
  };
  return [=, numberShape = shapeOf(0), truth = ones(shapeOf(1), {DType::Bool, hostDevice()})](Call& in) {
    const std::int64_t maxTrips =
        in.has(0) ? onlyValueOf<std::int64_t>("trip count", in.at(0), in.device()) : INT64_MAX;
    bool goesOn = !in.has(1) || onlyValueOf<bool>("condition", in.at(1), in.device());
    std::vector<Value> carried = inputsFrom(in, 2, count);
    const auto inputsOf = [&](std::int64_t trip, std::vector<Value> values) {
      values.insert(values.begin(), {{.device = full(numberShape, trip, {DType::Int64, in.device()})},
                                     {.host = truth, .isConstant = true}});
      return values;
    };
    ScanOutputs scans(in, ports, count - 1, maxTrips);
    for (std::int64_t trip = 0; goesOn && trip < maxTrips; ++trip) {
      carried = in.body().run(inputsOf(trip, std::move(carried)));
      scans.takeFrom(carried);
      goesOn = onlyValueOf<bool>("body's condition", carried[0], in.device());
      carried.erase(carried.begin());
    }
    for (const Tensor& stack : scans.finish([&] { return inputsOf(0, carried); })) carried.push_back({.device = stack});
    return carried;
  };
}

class Scan {
 public:
  explicit Scan(NodeInfo& node)
      : ports_(node),
        first_(node.opset < 9 ? 1 : 0),
        scanned_(static_cast<std::size_t>(node.count("num_scan_inputs", 1))),
        inputAxes_(node.integers("scan_input_axes")),
        inputDirections_(node.integers(node.opset < 9 ? "directions" : "scan_input_directions")),
        outputAxes_(node.integers("scan_output_axes")),
        outputDirections_(node.integers("scan_output_directions")) {
    if (first_ + scanned_ > node.inputCount()) fail<UnsupportedError>("num_scan_inputs is {}", scanned_);
    states_ = node.inputCount() - first_ - scanned_;
    ports_.require(states_ + scanned_, std::max(states_, node.outputCount()));
    for (Ints* const list : {&inputAxes_, &inputDirections_, &outputAxes_, &outputDirections_}) {
      const std::size_t count =
          list == &inputAxes_ || list == &inputDirections_ ? scanned_ : ports_.outputs.size() - states_;
      if (!list->empty() && list->size() != count)
        fail<UnsupportedError>("the axes or directions {} are not {}", *list, count);
      list->resize(count);
    }
  }

  std::vector<Value> operator()(Call& in) const {
    std::vector<Tensor> inputs;
    for (std::size_t i = first_; i < in.count(); ++i) inputs.push_back(in[i]);
    std::vector<Value> outputs;
    for (const Tensor& output : first_ == 0 ? scan(in, inputs) : scanEachItem(in, inputs))
      outputs.push_back({.device = output});
    return outputs;
  }

 private:
  [[nodiscard]] std::vector<Tensor> scan(Call& in, std::vector<Tensor> inputs) const {
    const std::span sources = std::span(inputs).subspan(states_);
    for (std::size_t k = 0; k < scanned_; ++k) {
      sources[k] = movedAxis(sources[k], axisOf(inputAxes_[k], sources[k].rank()), 0);
      if (inputDirections_[k] != 0) sources[k] = sources[k].flip(0);
      if (sources[k].size(0) != sources[0].size(0))
        fail<ShapeError>("its scan inputs have the lengths {} and {}", sources[0].size(0), sources[k].size(0));
    }
    const std::int64_t length = sources[0].size(0);
    std::vector<Value> carried;
    for (const Tensor& state : std::span(inputs).first(states_)) carried.push_back({.device = state});
    const auto inputsOf = [&](std::int64_t trip, std::vector<Value> values) {
      for (const Tensor& x : sources) {
        values.push_back(
            {.device = length > 0 ? x[trip] : Tensor({x.shape().begin() + 1, x.shape().end()}, x.dtype(), x.device())});
      }
      return values;
    };
    ScanOutputs scans(in, ports_, states_, length);
    for (std::int64_t trip = 0; trip < length; ++trip) {
      carried = in.body().run(inputsOf(trip, std::move(carried)));
      scans.takeFrom(carried);
    }
    std::vector<Tensor> outputs;
    for (Value& state : carried) outputs.push_back(state.on(in.device()));
    for (std::size_t k = 0; const Tensor& stack : scans.finish([&] { return inputsOf(0, carried); })) {
      outputs.push_back(
          movedAxis(outputDirections_[k] != 0 ? stack.flip(0) : stack, 0, axisOf(outputAxes_[k], stack.rank())));
      ++k;
    }
    return outputs;
  }

  /// In opset 8 there is a batch, whose items may be of different lengths. Their scan outputs are padded with zeros.
  [[nodiscard]] std::vector<Tensor> scanEachItem(Call& in, const std::vector<Tensor>& inputs) const {
    const std::int64_t batch = inputs.back().size(0);
    const std::int64_t most = inputs.back().size(1);
    const Ints lengths = in.has(0) ? in[0].toVector<std::int64_t>() : Ints();
    const auto isOutOfRange = [&](std::int64_t length) { return length < 0 || length > most; };
    if (batch == 0 || (in.has(0) && std::ssize(lengths) != batch) || std::ranges::any_of(lengths, isOutOfRange))
      fail<ValueError>("the lengths {} do not suit a scan input of {}", lengths, inputs.back().shape());
    std::vector<std::vector<Tensor>> items(ports_.outputs.size());
    for (std::int64_t item = 0; item < batch; ++item) {
      const std::int64_t length = in.has(0) ? lengths[item] : most;
      std::vector<Tensor> own;
      for (const Tensor& x : inputs) own.push_back(own.size() < states_ ? x[item] : x[item].slice(0, {.stop = length}));
      for (std::size_t k = 0; const Tensor& output : scan(in, own)) {
        std::vector<PadWidth> widths(k < states_ ? 0 : output.rank());
        if (!widths.empty()) widths[0].after = most - length;
        items[k++].push_back(pad(output, widths));
      }
    }
    std::vector<Tensor> outputs(items.size());
    std::ranges::transform(items, outputs.begin(), [](const std::vector<Tensor>& parts) { return stack(parts); });
    return outputs;
  }

  BodyPorts ports_;
  std::size_t first_;  // Of the inputs that the body takes.
  std::size_t scanned_;
  std::size_t states_ = 0;
  Ints inputAxes_;
  Ints inputDirections_;
  Ints outputAxes_;
  Ints outputDirections_;
};

ValueKernel loadSequenceMap(NodeInfo& node) {
  BodyPorts(node).require(node.inputCount(), node.outputCount());
  return [count = node.outputCount()](Call& in) {
    std::vector<Sequence> results(count);
    for (std::int64_t item = 0; item < in.sequence(0).size(); ++item) {
      std::vector<Value> inputs = inputsFrom(in, 0, in.count());
      for (Value& input : inputs) {
        if (!input.sequence) continue;
        if (input.sequence->size() != in.sequence(0).size())
          fail<ShapeError>("its sequences have the lengths {} and {}", in.sequence(0).size(), input.sequence->size());
        input = {.device = (*input.sequence)[item]};
      }
      std::vector<Value> outputs = in.body().run(std::move(inputs));
      for (std::size_t k = 0; k < count; ++k) {
        in.body().hold(bytesOf(outputs[k].on(in.device())));
        results[k] = results[k].appended(outputs[k].device);
      }
    }
    std::vector<Value> outputs(count);
    for (std::size_t k = 0; k < count; ++k) outputs[k].sequence = results[k];
    return outputs;
  };
}

Operator withBody(std::int64_t since, const std::function<ValueKernel(NodeInfo&)>& load, InputSet hostInputs = {}) {
  return {.since = since,
          .leastInputs = 0,
          .maxInputs = Operator::kAny,
          .hostInputs = hostInputs,
          .regions = {"body"},
          .loadValueKernel = load};
}

}  // namespace

Operators loopOperators() {
  return {
      {"Loop", withBody(1, loadLoop, {0, 1})},
      {"Scan", withBody(8, [](NodeInfo& node) { return Scan(node); })},
      {"SequenceMap", withBody(17, loadSequenceMap)},
  };
}

}  // namespace tenon::onnx
