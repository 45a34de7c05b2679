// The operators of com.microsoft that take codes and give codes, with one scale for each tensor.

#include <cmath>

#include "onnx/quantized.hpp"
#include "onnx/windows.hpp"

namespace tenon::onnx {
namespace {

/// A scale is at this input, and its zero point at the next.
class CodesAt {
 public:
  CodesAt(Call& in, std::size_t scale) : in_(in), scale_(scale) {
    if (in.like(scale).size() != 1 || (in.has(scale + 1) && in.like(scale + 1).size() != 1))
      fail<ShapeError>("inputs {} and {}, a scale and a zero point, must have one value each", scale, scale + 1);
  }

  /// Of the input before the scale.
  [[nodiscard]] Tensor values() const {
    return dequantize(in_[scale_ - 1], in_[scale_], {zeroPointAt(in_, scale_ + 1)});
  }
  [[nodiscard]] Tensor codes(const Tensor& values, DType dtype) const {
    return quantize(values, in_[scale_], {.zeroPoint = zeroPointAt(in_, scale_ + 1), .dtype = dtype});
  }

  /// Whether fixed point can take the place of floats.
  [[nodiscard]] bool isFixed() const {
    const bool hasByte = !in_.has(scale_ + 1) || (in_.isKnown(scale_ + 1) && isByteCode(in_.like(scale_ + 1).dtype()));
    return hasByte && in_.isKnown(scale_) && std::isnormal(in_.value<float>(scale_));
  }
  [[nodiscard]] double scale() const { return in_.value<double>(scale_); }
  [[nodiscard]] std::int32_t zeroPoint() const { return in_.value<std::int32_t>(scale_ + 1); }

 private:
  Call& in_;
  std::size_t scale_;
};

Outputs qLinearAdd(Call& in) {
  const CodesAt a(in, 1);
  const CodesAt b(in, 4);
  const CodesAt y(in, 6);
  const DType dtype = in[0].dtype();
  if (!a.isFixed() || !b.isFixed() || !y.isFixed()) return y.codes(a.values() + b.values(), dtype);
  const kernels::CodeSum sum(a.scale() / y.scale(), a.zeroPoint(), b.scale() / y.scale(), b.zeroPoint(),
                             codesOf(dtype, y.zeroPoint()));
  return addCodes(in[0], in[3], sum, dtype);
}

Outputs qLinearMul(Call& in) {
  return CodesAt(in, 6).codes(CodesAt(in, 1).values() * CodesAt(in, 4).values(), in[0].dtype());
}

Outputs qLinearWhere(Call& in) {
  return CodesAt(in, 7).codes(where(in[0], CodesAt(in, 2).values(), CodesAt(in, 5).values()), in[1].dtype());
}

Kernel loadQLinearConcat(NodeInfo& node) {
  if (node.inputCount() % 3 != 2) throw UnsupportedError("each of its tensors needs a scale and a zero point");
  static_cast<void>(node.required<std::int64_t>("axis"));
  return [axis = node.axis(0)](Call& in) {
    const CodesAt y(in, 0);
    const DType dtype = in.like(1).dtype();
    std::vector<Tensor> parts;
    for (std::size_t i = 2; i < in.count(); i += 3) {
      const CodesAt x(in, i + 1);
      if (!x.isFixed() || !y.isFixed()) {
        parts.push_back(y.codes(x.values(), dtype));
      } else if (x.scale() == y.scale() && x.zeroPoint() == y.zeroPoint() && in[i].dtype() == dtype) {
        parts.push_back(in[i]);
      } else {
        parts.push_back(addCodes(
            in[i], in[i], kernels::CodeSum(x.scale() / y.scale(), x.zeroPoint(), 0, 0, codesOf(dtype, y.zeroPoint())),
            dtype));
      }
    }
    return concat(parts, axis);
  };
}

/// A function of one tensor, whose channels the attribute may put at its end.
Kernel betweenCodes(const std::function<Tensor(const Tensor&)>& f, bool hasChannelsAtEnd = false) {
  return [=](Call& in) {
    const Tensor x = CodesAt(in, 1).values();
    if (hasChannelsAtEnd) requireRank("the input", x, 3, 5);
    const Tensor y = hasChannelsAtEnd ? movedAxis(f(movedAxis(x, x.rank() - 1, 1)), 1, x.rank() - 1) : f(x);
    return CodesAt(in, 3).codes(y, in[0].dtype());
  };
}

Kernel loadQLinearAveragePool(NodeInfo& node) {
  const auto pool = [kernel = loadAveragePool(node)](const Tensor& x) {
    Value value{.device = x};
    const std::array inputs{&value};
    Call call(inputs, x.device(), /*isOnHost=*/false);
    return kernel(call)[0];
  };
  return betweenCodes(pool, node.flag("channels_last"));
}

Kernel loadQLinearGlobalAveragePool(NodeInfo& node) {
  return betweenCodes([](const Tensor& x) { return mean(x, {axesBetween(2, x.rank()), true}); },
                      node.flag("channels_last"));
}

Kernel loadQLinearLeakyRelu(NodeInfo& node) {
  return betweenCodes([slope = node.number("alpha", 0.01F)](const Tensor& x) { return leakyRelu(x, slope); });
}

/// Its `opset` is that of the Softmax that it stands for. Before 13, that took all the axes from `axis` on as one.
Kernel loadQLinearSoftmax(NodeInfo& node) {
  return betweenCodes([axis = node.axis(-1), flattens = node.required<std::int64_t>("opset") < 13](const Tensor& x) {
    return flattens ? softmax(flattened(x, axisOf(axis, x.rank()))).view(x.shape()) : softmax(x, axis);
  });
}

/// Its attributes are the arguments of a CodeSum, and `to`, the result's DType.
Kernel loadAddCodes(NodeInfo& node) {
  const auto ratios = node.required<Numbers>("ratios");
  const auto narrowed = [&](const char* name) {
    const Ints values = node.required<Ints>(name);
    return std::vector<std::int32_t>(values.begin(), values.end());
  };
  const auto [zeroPoints, range] = std::pair(narrowed("zero_points"), narrowed("range"));
  return [sum = kernels::CodeSum(ratios[0], zeroPoints[0], ratios[1], zeroPoints[1], {range[0], range[1], range[2]}),
          dtype = static_cast<DType>(node.integer("to", 0))](Call& in) { return addCodes(in[0], in[1], sum, dtype); };
}

}  // namespace

Operators qLinearOperators() {
  const Kernel qLinearSigmoid = betweenCodes([](const Tensor& x) { return sigmoid(x); });
  return {
      {"com.microsoft.QLinearAdd", withScales({1, 2, 8, plain(qLinearAdd)})},
      {"com.microsoft.QLinearAveragePool", withScales({1, 2, 5, loadQLinearAveragePool})},
      {"com.microsoft.QLinearConcat", withScales({1, 5, Operator::kAny, loadQLinearConcat})},
      {"com.microsoft.QLinearGlobalAveragePool", withScales({1, 5, 5, loadQLinearGlobalAveragePool})},
      {"com.microsoft.QLinearLeakyRelu", withScales({1, 2, 5, loadQLinearLeakyRelu})},
      {"com.microsoft.QLinearMul", withScales({1, 2, 8, plain(qLinearMul)})},
      {"com.microsoft.QLinearSigmoid", withScales({1, 2, 5, plain(qLinearSigmoid)})},
      {"com.microsoft.QLinearSoftmax", withScales({1, 2, 5, loadQLinearSoftmax})},
      {"com.microsoft.QLinearWhere", withScales({1, 9, 9, plain(qLinearWhere)})},
      {"tenon.AddCodes", {1, 2, 2, loadAddCodes}},
      {"tenon.LookUp", {1, 2, 2, plain([](Call& in) { return kernels::lookUp(in[0], in[1]); })}},
  };
}

}  // namespace tenon::onnx
