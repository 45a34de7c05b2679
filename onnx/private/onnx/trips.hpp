#pragma once

#include <algorithm>

#include "onnx/operator.hpp"

// What the operators that have a body share.
namespace tenon::onnx {

[[nodiscard]] inline Operator withBody(std::int64_t since, const std::function<ValueKernel(NodeInfo&)>& load,
                                       InputSet hostInputs = {}) {
  return {.since = since,
          .minInputs = 0,
          .maxInputs = Operator::kAny,
          .hostInputs = hostInputs,
          .regions = {"body"},
          .loadValueKernel = load};
}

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

}  // namespace tenon::onnx
