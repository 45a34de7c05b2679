// A layer scale multiplies each output of a linear layer by a constant of its own, as in ConvNeXt, BEiT and DINOv2.

#include <utility>

#include "onnx/folding.hpp"
#include "onnx/passes.hpp"
#include "onnx/rewriter.hpp"

namespace tenon::onnx {
namespace {

/// Whether the scales run along a layer's last axis, once `turn`, if there is one, has moved that.
bool runsAlongOutputs(const Shape& scales, std::int64_t outputs, const Node* turn, Program& program) {
  const Ints order = turn != nullptr ? NodeInfo(*turn, program).find<Ints>("perm").value_or(Ints{}) : Ints{0};
  const std::int64_t rank = std::ssize(order);
  if (scales.size() > rank) return false;
  int found = 0;
  for (int back = 1; back <= scales.size(); ++back) {
    const bool isOutputs = order[rank - back] == rank - 1;
    if (scales[-back] != (isOutputs ? outputs : 1)) return false;
    found += isOutputs ? 1 : 0;
  }
  return found == 1;
}

/// `Mul(Add(MatMul(x, weight), bias), scales)`, with or without a Transpose before the Mul.
void foldIntoLayer(Node& multiply, Program& program, Rewriter& rewriter) {
  const auto constantLast = [&](const Node& node) {
    return program.constantOf(node.inputs[0]) != nullptr ? std::pair(node.inputs[1], node.inputs[0])
                                                         : std::pair(node.inputs[0], node.inputs[1]);
  };
  const auto [scaled, scalesId] = constantLast(multiply);
  const Node* const turn = rewriter.maker(scaled, "Transpose");
  Node* const add = rewriter.maker(turn != nullptr ? turn->inputs[0] : scaled, "Add");
  if (add == nullptr || !add->attributes.empty() || !multiply.attributes.empty()) return;
  const auto [sums, biasId] = constantLast(*add);
  Node* const product = rewriter.maker(sums, "MatMul");
  if (product == nullptr || rewriter.usesOf(product->inputs[1]) > 1) return;  // A shared weight is not copied.
  for (const ValueId id : {scalesId, biasId, product->inputs[1]}) {
    if (program.constantOf(id) == nullptr) return;
  }

  const Constant& scales = *program.constants[scalesId];
  const Constant& bias = *program.constants[biasId];
  const Constant& weight = *program.constants[product->inputs[1]];
  const DType dtype = weight.dtype();
  if (weight.pack || !isFloat(dtype) || itemSize(dtype) == 1 || scales.dtype() != dtype || bias.dtype() != dtype ||
      weight.shape().size() != 2 || weight.size() == 0 || bias.shape() != Shape{weight.shape()[1]} ||
      !runsAlongOutputs(scales.shape(), bias.size(), turn, program)) {
    return;
  }
  const Tensor matrix = weight.read();
  if (isLargeBroadcast(matrix)) return;
  const Tensor row = scales.read().reshape(bias.shape());
  const Tensor foldedWeight = matrix * row;
  const Tensor foldedBias = bias.read() * row;
  if (!fitFloat16(foldedWeight, foldedBias)) return;

  const auto named = [&](const Tensor& values) {
    const ValueId id = program.addValue();
    program.constants[id] = std::make_shared<Constant>(values);
    return id;
  };
  rewriter.replace(*product, "MatMul", {product->inputs[0], named(foldedWeight)}, {}, product->opset);
  rewriter.replace(*add, "Add", {sums, named(foldedBias)}, {}, add->opset);
  rewriter.replace(multiply, "Identity", {scaled}, {}, multiply.opset);
}

}  // namespace

void foldLayerScales(Program& program) {
  Rewriter rewriter(program);
  forEachNode(program.graph, [&](Node& node) {
    if (node.is("Mul")) foldIntoLayer(node, program, rewriter);
  });
}

}  // namespace tenon::onnx
