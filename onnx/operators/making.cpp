#include <array>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

Kernel loadShape(Node& node) {
  return [start = node.integer("start", 0), end = node.integer("end", kMaxRank)](Call& in) {
    const Shape& shape = in.like(0).shape();
    return tensor(Ints(shape.begin(), shape.end()), {.device = in.device()}).slice(0, {start, end});
  };
}

Kernel loadConstantOfShape(Node& node) {
  return [value = node.find<Tensor>("value").value_or(zeros({}, {.device = "cpu"})).reshape({})](Call& in) {
    const Shape shape = dimsOf(in.values(0));
    return in.remembered([&] { return value.to(in.device()); }).expand(shape);
  };
}

Kernel loadRange(Node& node) {
  node.ignore("stash_type");  // It is worked out in float64.
  return [](Call& in) {
    const DType dtype = in.like(0).dtype();
    const auto bound = [&](std::size_t i) {
      return isFloat(dtype) ? Scalar(in.value<double>(i)) : Scalar(in.value(i));
    };
    const std::array bounds{bound(0), bound(1), bound(2)};
    return arange(bounds[0], bounds[1], bounds[2], {dtype, in.device()});
  };
}

}  // namespace

Operators makingOperators() {
  return {
      {"ConstantOfShape", {9, 1, 1, loadConstantOfShape}},
      {"Range", {11, 3, 3, loadRange}},
      {"Shape", {1, 1, 1, loadShape, 0}},
      {"Size", {1, 1, 1, plain([](Call& in) { return full({}, in.like(0).size(), {DType::Int64, in.device()}); }), 0}},
  };
}

}  // namespace tenon::onnx
