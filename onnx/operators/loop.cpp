#include <algorithm>

#include "onnx/trips.hpp"

namespace tenon::onnx {
namespace {

std::vector<Value> inputsFrom(Call& in, std::size_t first, std::size_t end) {
  std::vector<Value> values;
  for (std::size_t i = first; i < end; ++i) values.emplace_back(in.at(i)).isConstant = false;
  return values;
}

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

}  // namespace

Operators loopOperators() {
  return {
      {"Loop", withBody(1, loadLoop, {0, 1})},
      {"SequenceMap", withBody(17, loadSequenceMap)},
  };
}

}  // namespace tenon::onnx
