// A matrix that the file has as codes, and that meets float activations, becomes a QuantizedMatrix with the same
// values. Its node becomes a plain MatMul or a lookup, whose weight is a float constant that knows that form.

#include <algorithm>
#include <bit>
#include <map>

#include <tenon/kernels/quantized.hpp>

#include "onnx/dequantized.hpp"
#include "onnx/passes.hpp"
#include "onnx/quantized.hpp"

namespace tenon::onnx {
namespace {

/// The arguments of `kernels::packCodes`, which are read from the file only when it is called.
struct StoredMatrix {
  std::array<ConstantPtr, 3> sources;  ///< The codes, the scales and the zero points.
  bool hasOutputsFirst;                ///< In the codes.
  Shape shape;
  int bits;
  std::int64_t groupSize;
  std::function<Tensor(std::int64_t first, std::int64_t count)> codes;
  std::function<Tensor()> scales;
  std::function<Tensor()> zeroPoints;
};

class WeightKeeping {
 public:
  explicit WeightKeeping(Program& program) : program_(program), rewriter_(program) {}

  void visit(Node& node) try {
    if (node.outputs.size() != 1 || rewriter_.usesOf(node.outputs[0]) == 0) return;
    if (node.is("com.microsoft.MatMulNBits"))
      keepNBits(node);
    else if (node.is("com.microsoft.GatherBlockQuantized"))
      keepBlocks(node);
    else if (node.is("MatMul") || node.is("Gemm") || node.is("Gather"))
      keepDequantized(node);
  } catch (const ShapeError&) {  // The run that reaches the node reports these.
    return;
  } catch (const DTypeError&) {
    return;
  }

 private:
  /// The codes, the scales and the zero points, which are null if they are left out. Absent if one of them is computed.
  [[nodiscard]] std::optional<std::array<ConstantPtr, 3>> constantsAt(const Node& node,
                                                                      std::array<std::size_t, 3> inputs) const {
    std::array<ConstantPtr, 3> found;
    for (std::size_t i = 0; i < 3; ++i) {
      if (!NodeInfo(node, program_).has(inputs[i])) continue;
      if (program_.constantOf(node.inputs[inputs[i]]) == nullptr) return std::nullopt;
      found[i] = program_.constants[node.inputs[inputs[i]]];
    }
    return isMatrixScale(found[1]->dtype()) ? std::optional(found) : std::nullopt;
  }

  /// For checks that need only a shape and a dtype.
  static Tensor placeholder(const Constant& constant) {
    return zeros({}, {constant.dtype(), hostDevice()}).expand(constant.shape());
  }

  void keepNBits(Node& node) {
    NodeInfo info(node, program_);
    const NBitsLayout layout(info);
    const auto found = constantsAt(node, {1, 2, 3});
    if (!found || info.has(4)) return;
    const auto& [codes, scales, zeroPoints] = *found;
    if (codes->dtype() != DType::UInt8 ||
        codes->shape() != Shape{layout.outputs, layout.blocks, layout.blockSize * layout.bits / 8})
      return;
    const auto zeroPointsOf = [=] {
      return zeroPoints ? layout.zeroPoints(zeroPoints->read())
                        : full({}, 1 << (layout.bits - 1), {.device = hostDevice()});
    };
    static_cast<void>(layout.scales(placeholder(*scales))), static_cast<void>(zeroPointsOf());
    const StoredMatrix matrix{
        *found,
        true,
        {layout.outputs, layout.inputs},
        std::max(layout.bits, 4),
        layout.blockSize,
        [=](std::int64_t first, std::int64_t count) { return layout.codes(codes->slice(first, count), count); },
        [=] { return layout.scales(scales->read()); },
        zeroPointsOf};
    std::vector inputs{node.inputs[0], constantOf(matrix, /*isTransposed=*/false, layout.mayQuantizeActivations)};
    if (info.has(5)) inputs.push_back(node.inputs[5]);
    rewriter_.replace(node, "tenon.Linear", inputs, {{"transB", std::int64_t{1}}});
  }

  void keepBlocks(Node& node) {
    NodeInfo info(node, program_);
    const GatherBlocksLayout layout(info);
    const auto found = constantsAt(node, {0, 2, 3});
    if (!found) return;
    const auto& [codes, scales, zeroPoints] = *found;
    if (codes->shape().size() != 2 || codes->size() == 0 || axisOf(layout.gatherAxis, 2) != 0 ||
        axisOf(layout.quantizeAxis, 2) != 1 || (layout.isPacked && codes->dtype() != DType::UInt8)) {
      return;
    }
    const Shape shape{codes->shape()[0], codes->shape()[1] * (layout.isPacked ? 8 / layout.bits : 1)};
    const Shape groups{shape[0], backend::ceilDiv(shape[1], layout.blockSize)};
    const int shift = codes->dtype() == DType::Int8 ? 8 : 0;
    const auto zeroPointsOf = [=] {
      return zeroPoints ? layout.codes(zeroPoints->read(), groups[1]).to(DType::Float32) + shift
                        : full({}, layout.isPacked ? 1 << (layout.bits - 1) : shift, {.device = hostDevice()});
    };
    if (scales->shape() != groups ||
        (zeroPoints && (zeroPoints->shape().size() != 2 || zeroPointsOf().shape() != groups)))
      return;
    const StoredMatrix matrix{*found,
                              true,
                              shape,
                              layout.isPacked ? std::max(layout.bits, 4) : 4,
                              layout.blockSize,
                              [=](std::int64_t first, std::int64_t count) {
                                return layout.codes(codes->slice(first, count), shape[1]) + shift;
                              },
                              [=] { return scales->read(); },
                              zeroPointsOf};
    rewriter_.replace(node, "tenon.Embedding", {node.inputs[1], constantOf(matrix, false, false)}, {});
  }

  void keepDequantized(Node& node) {
    NodeInfo info(node, program_);
    const bool looksUp = node.is("Gather");
    const auto weight = DequantizedWeight::find(program_, rewriter_, node.inputs[looksUp ? 0 : 1]);
    if (!weight || weight->codes->shape().size() != 2 || (looksUp && axisOf(info.axis(0), 2) != 0)) return;
    const bool takesRows = looksUp || info.flag("transB");
    const bool hasOutputsFirst = takesRows != weight->isTransposed;
    const int inner = hasOutputsFirst ? 1 : 0;
    const ConstantPtr codes = weight->codes;
    const Shape shape{codes->shape()[1 - inner], codes->shape()[inner]};
    const std::int64_t block = weight->blockSize;
    const bool isBlocked = block > 0 && block < shape[1];
    if (shape[1] > 1 << 30 || (weight->axis && *weight->axis != (block > 0 ? inner : 1 - inner)) ||
        (isBlocked && (block < 16 || !std::has_single_bit(static_cast<std::uint64_t>(block))))) {
      return;
    }
    const int bits = codes->hasFourBits ? 4 : 8;
    const int shift = codes->dtype() == DType::Int8 ? 1 << (bits - 1) : 0;
    const auto byOutput = [=](const Tensor& x) {
      return block > 0 ? hasOutputsFirst ? x : x.transpose() : x.reshape({-1, 1}).expand({shape[0], 1});
    };
    const auto held = [](const std::optional<Tensor>& x) { return x ? std::make_shared<Constant>(*x) : nullptr; };
    const StoredMatrix matrix{
        {codes, held(weight->scales), held(weight->zeroPoints)},
        hasOutputsFirst,
        shape,
        bits,
        isBlocked ? block : static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(shape[1], 32))),
        [=](std::int64_t first, std::int64_t count) {
          const Tensor rows = hasOutputsFirst ? codes->slice(first, count)
                                              : codes->values().transpose().slice(0, {first, first + count});
          return rows.to(DType::UInt8) + shift;
        },
        [=] { return byOutput(weight->scales); },
        [=] {
          return weight->zeroPoints ? byOutput(*weight->zeroPoints).to(DType::Float32) + shift
                                    : full({}, shift, {.device = hostDevice()});
        }};
    std::vector<ValueId> inputs = node.inputs;
    if (looksUp) inputs[0] = inputs[1];
    inputs[1] = constantOf(matrix, !takesRows, false);
    looksUp ? rewriter_.replace(node, "tenon.Embedding", inputs, {})
            : rewriter_.replace(node, node.op, inputs, node.attributes, node.opset);
  }

  /// A model may look its embeddings up in a reshaped view of its last layer's codes, and the two then share one
  /// matrix.
  ValueId constantOf(const StoredMatrix& stored, bool isTransposed, bool mayQuantizeActivations) {
    Ints key{stored.shape[0], stored.shape[1], stored.bits, stored.groupSize, stored.hasOutputsFirst};
    for (const ConstantPtr& source : stored.sources) {
      const bool isInMemory = source && !source->reader() && source->values().isContiguous();
      key.push_back(isInMemory ? reinterpret_cast<std::intptr_t>(&source->values().impl())
                               : reinterpret_cast<std::intptr_t>(source.get()));
      key.push_back(isInMemory ? source->values().layout().offset : 0);
    }
    std::shared_ptr<std::optional<QuantizedMatrix>>& shared = matrices_[key];
    if (!shared) shared = std::make_shared<std::optional<QuantizedMatrix>>();
    const auto make = [stored](Device device) {
      const Tensor scales = stored.scales();
      return QuantizedMatrix(kernels::packCodes(stored.shape, stored.bits, stored.groupSize, stored.codes, scales,
                                                stored.zeroPoints().expand(scales.shape()), device));
    };
    const DType dtype = stored.sources[1]->dtype();
    const ConstantPtr constant =
        Constant::madeBy(isTransposed ? Shape{stored.shape[1], stored.shape[0]} : stored.shape, dtype, [=] {
          const Tensor values = make(hostDevice()).dequantize(dtype);
          return isTransposed ? values.transpose() : values;
        });
    constant->pack = [=](Device device) {
      if (!*shared) *shared = make(device);
      return mayQuantizeActivations && device.isHost() && !isExact() ? (*shared)->withInt8Activations()
                                                                     : **shared;  // A GPU would not gain.
    };
    return program_.addValue(constant);
  }

  Program& program_;
  Rewriter rewriter_;
  std::map<Ints, std::shared_ptr<std::optional<QuantizedMatrix>>> matrices_;
};

}  // namespace

void keepWeightsQuantized(Program& program) {
  WeightKeeping keeping(program);
  forEachNode(program.graph, [&](Node& node) { keeping.visit(node); });
}

}  // namespace tenon::onnx
