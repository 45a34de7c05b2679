#include <algorithm>
#include <cmath>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// Before opset 13 it works on all the axes from `axis` on, as one.
Operator softmaxOf(Tensor (*f)(const Tensor&, int, Out)) {
  return {1, 1, 1, [f](NodeInfo& node) -> Kernel {
            if (node.opset >= 13) return [f, axis = node.axis(-1)](Call& in) { return f(in[0], axis, {}); };
            return [f, axis = node.axis(1)](Call& in) {
              return f(flattened(in[0], axisOf(axis, in[0].rank())), 1, {}).reshape(in[0].shape());
            };
          }};
}

double epsilonOf(NodeInfo& node) { return node.number("epsilon", 1e-5F); }

/// The dtype in which it is asked to keep its statistics. Tenon works in float32 or wider in any case.
DType stashOf(NodeInfo& node) { return file::dtypeOf(node.integer("stash_type", 1)); }

/// 1 at the first of the greatest, and 0 elsewhere.
Tensor hardmax(const Tensor& x, int given, Out /*out*/) {
  const int axis = axisOf(given, x.rank());
  if (x.size() == 0) return x;
  return (alongAxis(iota(x.size(axis), x.device()), axis, x.rank()) == argmax(x, {axis, true})).to(x.dtype());
}

Kernel loadBatchNorm(NodeInfo& node) {
  const double epsilon = epsilonOf(node);
  const double momentum = node.number("momentum", 0.9F);
  const bool isSpatial = node.opset >= 9 || node.flag("spatial", true);
  if (!node.flag("training_mode")) {
    if (node.wants(1)) throw UnsupportedError("it trains in the manner of the opsets before 14");
    return [=](Call& in) {
      // A vector is a batch with one channel. Unless the norm is spatial, each element of an item is a channel.
      const Tensor& x = in[0];
      const bool isImage = x.rank() == 0 || (isSpatial && x.rank() > 1);
      const auto list = [&](std::size_t input) { return isSpatial ? in[input] : in[input].reshape({-1}); };
      const Tensor y = batchNorm(isImage ? x : flattened(x, 1), list(3), list(4), {list(1), list(2), epsilon});
      return isImage ? y : y.reshape(x.shape());
    };
  }
  return [=](Call& in) -> Outputs {
    Axes others = axesBetween(2, in[0].rank());
    others.insert(0, 0);
    const Tensor wide = widened(in[0]);
    const Tensor average = mean(wide, {others});
    const Tensor variance = var(wide, {others});
    const auto moved = [&](const Tensor& running, const Tensor& now) {
      return asDType(widened(running) * momentum + now * (1 - momentum), running.dtype());
    };
    return {batchNorm(in[0], average, variance, {in[1], in[2], epsilon}), moved(in[3], average),
            moved(in[4], variance)};
  };
}

Kernel loadInstanceNorm(NodeInfo& node) {
  return [epsilon = epsilonOf(node)](Call& in) { return instanceNorm(in[0], {in[1], in[2], epsilon}); };
}

Kernel loadGroupNorm(NodeInfo& node) {
  static_cast<void>(stashOf(node));
  return [epsilon = epsilonOf(node), groups = node.required<std::int64_t>("num_groups"),
          scalesGroups = node.opset < 21](Call& in) {
    const auto byChannel = [&](const Tensor& x) {
      return scalesGroups && groups > 0 ? x.reshape({groups, 1}).expand({groups, in[0].size(1) / groups}).reshape({-1})
                                        : x;
    };
    return groupNorm(in[0], groups, {byChannel(in[1]), byChannel(in[2]), epsilon});
  };
}

/// ONNX lets the scale and the bias broadcast to all of `x`, and Tenon's ops take those of the normalised axes' shape.
Tensor normalized(Tensor (*norm)(const Tensor&, const NormOptions&, Out), Call& in, int axis, double epsilon,
                  DType result) {
  const Tensor& x = in[0];
  const Shape shape(x.shape().begin() + axisOf(axis, x.rank()), x.shape().end());
  if (x.dtype() == result && in[1].shape() == shape && (!in.has(2) || in[2].shape() == shape))
    return norm(x, {in[1], in.optional(2), epsilon, axis}, {});
  const Tensor scaled = norm(widened(x), {{}, {}, epsilon, axis}, {}) * in[1];
  return asDType(in.has(2) ? scaled + in[2] : scaled, result);
}

Kernel loadLayerNorm(NodeInfo& node) {
  return [axis = node.axis(-1), epsilon = epsilonOf(node), stash = stashOf(node),
          wantsStatistics = node.wants(1) || node.wants(2)](Call& in) -> Outputs {
    const Tensor y = normalized(layerNorm, in, axis, epsilon, in[0].dtype());
    if (!wantsStatistics) return y;
    const Tensor x = stash == DType::Float64 ? asDType(in[0], stash) : widened(in[0]);
    const Axes axes = axesBetween(axisOf(axis, x.rank()), x.rank());
    return {y, asDType(mean(x, {axes, true}), stash), asDType(rsqrt(var(x, {axes, true}) + epsilon), stash)};
  };
}

/// Only ONNX Runtime's SimplifiedLayerNormalization has the second output.
Kernel loadRmsNorm(NodeInfo& node) {
  static_cast<void>(stashOf(node));
  return [axis = node.axis(-1), epsilon = epsilonOf(node), wantsStatistics = node.wants(1)](Call& in) -> Outputs {
    const Tensor y = normalized(rmsNorm, in, axis, epsilon, in[1].dtype());
    if (!wantsStatistics) return y;
    const Tensor x = widened(in[0]);
    return {y, rsqrt(mean(x * x, {axesBetween(axisOf(axis, x.rank()), x.rank()), true}) + epsilon)};
  };
}

Kernel loadLpNorm(NodeInfo& node) {
  const std::int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) fail<UnsupportedError>("p is {}, not 1 or 2", order);
  return [order, axis = node.axis(-1)](Call& in) {
    const Tensor x = widened(in[0]);
    const Tensor norm = order == 1 ? sum(abs(x), {axis, true}) : sqrt(sum(x * x, {axis, true}));
    return asDType(x / where(norm == 0, INFINITY, norm), in[0].dtype());
  };
}

Kernel loadMeanVarianceNorm(NodeInfo& node) {
  return [axes = dimsOf(node.find<Ints>("axes").value_or(Ints{0, 2, 3})),
          epsilon = node.number("epsilon", 1e-9F)](Call& in) {
    const Tensor x = widened(in[0]);
    return asDType((x - mean(x, {axes, true})) / (tenon::std(x, {axes, true}) + epsilon), in[0].dtype());
  };
}

Kernel loadLocalResponseNorm(NodeInfo& node) {
  return [size = node.count("size", 1), alpha = node.number("alpha", 1e-4F), beta = node.number("beta", 0.75),
          bias = node.number("bias", 1)](Call& in) {
    requireRank("the input", in[0], 2, kMaxRank - 1);
    if (in[0].size() == 0) return in[0];
    const Tensor x = widened(in[0]);
    // The sums are a pool down the channels, as the rows of an image.
    const Shape before{std::min((size - 1) / 2, x.size(1)), 0};
    const Shape after{std::min(size / 2, x.size(1)), 0};
    const std::int64_t window = before[0] + 1 + after[0];
    const Tensor means = averagePool((x * x).reshape({x.size(0), 1, x.size(1), -1}), {window, 1},
                                     {.stride = 1, .padding = Padding::uneven(before, after), .countIncludePad = true});
    const double scale = alpha * static_cast<double>(window) / static_cast<double>(size);
    return asDType(x * pow(means.reshape(x.shape()) * scale + bias, -beta), in[0].dtype());
  };
}

/// A layer norm or an RMS norm along any one axis, as a pass has found it. It may have a scale, and then a bias too.
/// If it `casts`, the result has the scale's dtype, whatever the input's is.
Kernel loadFoundNorm(NodeInfo& node) {
  const auto norm = node.flag("centered") ? layerNorm : rmsNorm;
  return [norm, given = node.axis(-1), epsilon = epsilonOf(node), casts = node.flag("casts")](Call& in) {
    const Tensor& x = in[0];
    const int axis = axisOf(given, x.rank());
    const DType dtype = in[casts ? 1 : 0].dtype();
    if (x.size() > 0 && axis == x.rank() - 1 && in.has(1)) return normalized(norm, in, axis, epsilon, dtype);
    Tensor y = x.size() == 0 ? x : norm(x.transpose(axis, -1), {{}, {}, epsilon, -1}, {}).transpose(axis, -1);
    if (in.has(1)) y = asDType(y, dtype) * in[1];
    return in.has(2) ? y + in[2] : y;
  };
}

}  // namespace

Operators normOperators() {
  return {
      {"BatchNormalization", {7, 5, 5, loadBatchNorm}},
      {"GroupNormalization", {18, 3, 3, loadGroupNorm}},
      {"Hardmax", softmaxOf(hardmax)},
      {"InstanceNormalization", {6, 3, 3, loadInstanceNorm}},
      {"LayerNormalization", {1, 2, 3, loadLayerNorm}},  // Exporters wrote it before it was standard, in opset 17.
      {"LogSoftmax", softmaxOf(logSoftmax)},
      {"LpNormalization", {1, 1, 1, loadLpNorm}},
      {"LRN", {1, 1, 1, loadLocalResponseNorm}},
      {"MeanVarianceNormalization", {9, 1, 1, loadMeanVarianceNorm}},
      {"RMSNormalization", {23, 2, 2, loadRmsNorm}},
      {"SimplifiedLayerNormalization", {1, 2, 2, loadRmsNorm}},  // ONNX Runtime writes it into this domain.
      {"Softmax", softmaxOf(softmax)},
      {"tenon.Norm", {1, 1, 3, loadFoundNorm}},
  };
}

}  // namespace tenon::onnx
