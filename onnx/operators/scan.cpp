#include <algorithm>

#include "onnx/trips.hpp"

namespace tenon::onnx {
namespace {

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
    outputs.reserve(carried.size());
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
      own.reserve(inputs.size());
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

}  // namespace

Operators scanOperators() {
  return {{"Scan", withBody(8, [](NodeInfo& node) { return Scan(node); })}};
}

}  // namespace tenon::onnx
