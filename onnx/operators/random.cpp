#include <bit>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

using Draw = std::function<Tensor(const Shape&, const TensorOptions&)>;

Draw normalOf(NodeInfo& node) {
  return [generator = node.generator(), mean = node.number("mean", 0), deviation = node.number("scale", 1)](
             const Shape& shape, const TensorOptions& options) {
    return generator->normal(shape, mean, deviation, options);
  };
}

Draw uniformOf(NodeInfo& node) {
  return
      [generator = node.generator(), low = node.number("low", 0), high = node.number("high", 1)](
          const Shape& shape, const TensorOptions& options) { return generator->uniform(shape, low, high, options); };
}

Operator ofShape(Draw (*load)(NodeInfo&)) {
  return {1, 0, 0, [load](NodeInfo& node) -> Kernel {
            return [draw = load(node), shape = dimsOf(node.required<Ints>("shape")),
                    dtype = node.dtype("dtype")](Call& in) { return draw(shape, {dtype, in.device()}); };
          }};
}

Operator likeInput(Draw (*load)(NodeInfo&)) {
  const auto loadKernel = [load](NodeInfo& node) -> Kernel {
    return [draw = load(node), dtype = node.dtype("dtype")](Call& in) {
      return draw(in.like(0).shape(), {dtype.value_or(in.like(0).dtype()), in.device()});
    };
  };
  return {.since = 1, .minInputs = 1, .maxInputs = 1, .load = loadKernel, .shapeOnlyInputs = {0}};
}

Kernel loadBernoulli(NodeInfo& node) {
  return [generator = node.generator(), dtype = node.dtype("dtype")](Call& in) {
    const Tensor chances = widened(in[0]);
    return asDType(generator->uniform(chances.shape(), 0, 1, like(chances)) < chances, dtype.value_or(in[0].dtype()));
  };
}

/// A binary search in the running sums of the probabilities finds how many are not above a uniform value.
Kernel loadMultinomial(NodeInfo& node) {
  return [generator = node.generator(), dtype = node.dtype("dtype").value_or(DType::Int32),
          samples = node.count("sample_size", 0, 1)](Call& in) {
    requireRank("the input", in[0], 2, 2);
    const std::int64_t classes = in[0].size(1);
    const Tensor sums = cumulativeSum(softmax(in[0].to(DType::Float64)), 1);
    const Tensor drawn =
        generator->uniform({sums.size(0), samples}, 0, 1, like(sums)) * sums.select(1, -1).unsqueeze(1);
    Tensor count = zeros(drawn.shape(), {DType::Int64, in.device()});
    for (auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(classes))); step > 0;
         step /= 2) {
      const Tensor further = minimum(count + step, classes - 1);
      count = where(takeAlongAxis(sums, further - 1, 1) <= drawn, further, count);
    }
    return asDType(count, dtype);
  };
}

/// It drops values only if it is set to train.
Kernel loadDropout(NodeInfo& node) {
  node.ignore("seed");
  if (node.opset < 12) node.ignore("ratio");
  const std::optional<Tensor> trains = node.constantInput(2);
  const bool mayTrain = node.has(2) && (!trains || any(*trains).item<bool>() || node.hasDefault(2));
  return [generator = mayTrain ? node.generator() : nullptr, wantsMask = node.wants(1),
          masksByBool = node.opset >= 10](Call& in) -> Outputs {
    const Tensor& x = in[0];
    const double ratio = in.value(2) != 0 ? in.value(1, 0.5) : 0;
    if (!(ratio >= 0 && ratio < 1)) fail<ValueError>("the ratio is {}, not from 0 up to 1", ratio);
    if (ratio == 0 && !wantsMask) return x;
    if (ratio == 0) return {x, ones(x.shape(), {masksByBool ? DType::Bool : x.dtype(), in.device()})};
    const Tensor isKept = generator->uniform(x.shape(), 0, 1, {.device = in.device()}) >= ratio;
    return {asDType(widened(x) * isKept / (1 - ratio), x.dtype()), isKept};
  };
}

}  // namespace

Operators randomOperators() {
  return {
      {"Bernoulli", {15, 1, 1, loadBernoulli}},    {"Dropout", {7, 1, 3, loadDropout, /*hostInputs=*/{1, 2}}},
      {"Multinomial", {7, 1, 1, loadMultinomial}}, {"RandomNormal", ofShape(normalOf)},
      {"RandomNormalLike", likeInput(normalOf)},   {"RandomUniform", ofShape(uniformOf)},
      {"RandomUniformLike", likeInput(uniformOf)},
  };
}

}  // namespace tenon::onnx
