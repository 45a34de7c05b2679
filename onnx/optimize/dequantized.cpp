#include "onnx/dequantized.hpp"

#include "onnx/quantized.hpp"

namespace tenon::onnx {

std::optional<DequantizedWeight> DequantizedWeight::find(const Program& program, const Rewriter& rewriter, ValueId id) {
  const Node* const turn = rewriter.anyMaker(id, "Transpose");
  const Node* const node = rewriter.anyMaker(turn != nullptr ? turn->inputs[0] : id, "DequantizeLinear");
  if (node == nullptr || !program.hasConstantInputs(*node)) return std::nullopt;
  NodeInfo info(*node, program);
  const ConstantPtr& codes = program.constants[node->inputs[0]];
  const Tensor scales = program.constants[node->inputs[1]]->values();
  const std::optional<Tensor> zeroPoints = info.constantInput(2);
  const int rank = codes->shape().size();
  if (turn != nullptr && (rank != 2 || NodeInfo(*turn, program).find<Ints>("perm").value_or(Ints{1, 0}) != Ints{1, 0}))
    return std::nullopt;
  if (!isByteCode(codes->dtype()) || codes->size() == 0 || !isMatrixScale(scales.dtype()) ||
      info.dtype("output_dtype").value_or(scales.dtype()) != scales.dtype() ||
      (zeroPoints && (zeroPoints->size() != scales.size() || zeroPoints->dtype() != codes->dtype()))) {
    return std::nullopt;
  }
  DequantizedWeight weight{codes, scales, zeroPoints, std::nullopt, 0, turn != nullptr};
  if (scales.size() == 1) return weight;
  const int axis = info.axis(1);
  if (axis < -rank || axis >= rank) return std::nullopt;
  weight.axis = axisOf(axis, rank);
  weight.blockSize = info.count("block_size", 0, 0);
  Shape wanted = weight.blockSize > 0 ? codes->shape() : Shape{codes->shape()[axis]};
  if (weight.blockSize > 0) wanted[axis] = backend::ceilDiv(wanted[axis], weight.blockSize);
  return scales.shape() == wanted && (!zeroPoints || zeroPoints->shape() == wanted) ? std::optional(weight)
                                                                                    : std::nullopt;
}

}  // namespace tenon::onnx
