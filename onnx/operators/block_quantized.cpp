// Operators whose weights are quantised in blocks. Where those are constants, a pass makes them QuantizedMatrix, and
// these kernels, which dequantise in every run, are not used.

#include <bit>

#include "onnx/quantized.hpp"

namespace tenon::onnx {
namespace {

int bitsOf(NodeInfo& node) {
  const std::int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail<UnsupportedError>("its codes have {} bits, not 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

std::int64_t blockSizeOf(NodeInfo& node, std::optional<std::int64_t> otherwise = {}) {
  const std::int64_t size = node.count("block_size", 16, otherwise);
  if (!std::has_single_bit(static_cast<std::uint64_t>(size)))
    fail<UnsupportedError>("its block_size is {}, which is no power of two", size);
  return size;
}

Tensor asMatrixOf(std::string_view name, const Tensor& stored, std::int64_t rows, std::int64_t columns) {
  if (stored.size() != rows * columns)
    fail<ShapeError>("{} are {}, and must have {} by {} values", name, stored.shape(), rows, columns);
  return stored.reshape({rows, columns});
}

Kernel loadMatMulNBits(NodeInfo& node) {
  enum Input : std::size_t { kA, kCodes, kScales, kZeroPoints, kGroups, kBias };
  return [layout = NBitsLayout(node)](Call& in) {
    const Tensor groups = in.has(kGroups) ? in[kGroups].reshape({-1}).slice(0, {.stop = layout.inputs})
                                          : floorDivide(iota(layout.inputs, in.device()), layout.blockSize);
    const auto spread = [&](const Tensor& values) { return take(values.to(DType::Float32), groups, 1); };
    const Tensor codes = layout.codes(in[kCodes], layout.outputs).to(DType::Float32);
    const Tensor steps =
        in.has(kZeroPoints) ? codes - spread(layout.zeroPoints(in[kZeroPoints])) : codes - (1 << (layout.bits - 1));
    return linear(in[kA], asDType(steps * spread(layout.scales(in[kScales])), in[kA].dtype()), {in.optional(kBias)});
  };
}

Kernel loadGatherBlockQuantized(NodeInfo& node) {
  return [layout = GatherBlocksLayout(node)](Call& in) {
    const Tensor& scales = in[2];
    requireRank("the data", in[0], std::max(scales.rank(), 1), scales.rank());
    const int rank = scales.rank();
    const int along = axisOf(layout.gatherAxis, rank);
    const int axis = axisOf(layout.quantizeAxis, rank);
    const bool gathersFirst = along != axis && (along < rank - 1 || !layout.isPacked);
    const auto gathered = [&](const Tensor& x) { return gathersFirst ? take(x, in[1], along) : x; };
    if (in.has(3) && in[3].rank() != rank)
      fail<ShapeError>("the zero points are {}, and the scales {}", in[3].shape(), scales.shape());
    const Tensor middle = full({}, layout.isPacked && in[0].dtype() == DType::UInt8 ? 1 << (layout.bits - 1) : 0,
                               {DType::Int32, in.device()});
    const Tensor values =
        dequantize(layout.codes(gathered(in[0]), INT64_MAX), gathered(scales),
                   {in.has(3) ? layout.codes(gathered(in[3]), along == rank - 1 ? INT64_MAX : scales.size(-1)) : middle,
                    gathersFirst && axis > along ? axis + in[1].rank() - 1 : axis, layout.blockSize});
    return gathersFirst ? values : take(values, in[1], along);
  };
}

/// The rows of its second input that its first names.
Outputs lookUp(Call& in) {
  const Packed* const table = in.packed(1);
  return table != nullptr ? embedding(in[0], std::get<QuantizedMatrix>(table->form), table->dtype)
                          : take(in[1], in[0], 0);
}

}  // namespace

Tensor unpackedBits(const Tensor& bytes, int bits) {
  if (bytes.dtype() != DType::UInt8) fail<DTypeError>("packed codes are {}, not uint8", bytes.dtype());
  if (bits == 8) return bytes;
  std::vector<Tensor> parts;
  for (int shift = 0; shift < 8; shift += bits)
    parts.push_back(bitwiseAnd(bitwiseRightShift(bytes, shift), (1 << bits) - 1));
  Shape shape = bytes.shape();
  shape[-1] *= 8 / bits;
  return stack(parts, -1).view(shape);
}

NBitsLayout::NBitsLayout(NodeInfo& node)
    : inputs(node.count("K", 1)),
      outputs(node.count("N", 1)),
      bits(bitsOf(node)),
      blockSize(blockSizeOf(node)),
      blocks(backend::ceilDiv(inputs, blockSize)),
      mayQuantizeActivations(node.integer("accuracy_level", 0) == 4) {
  if (node.flag("weight_prepacked"))
    throw UnsupportedError("its weight is packed for one of ONNX Runtime's GPU kernels");
}

Tensor NBitsLayout::codes(const Tensor& stored, std::int64_t rows) const {
  return unpackedBits(asMatrixOf("the codes", stored, rows, blocks * blockSize * bits / 8), bits)
      .slice(1, {.stop = inputs});
}

Tensor NBitsLayout::scales(const Tensor& stored) const { return asMatrixOf("the scales", stored, outputs, blocks); }

Tensor NBitsLayout::zeroPoints(const Tensor& stored) const {
  if (isFloat(stored.dtype())) return asMatrixOf("the zero points", stored, outputs, blocks);
  const Tensor bytes = asMatrixOf("the zero points", stored, outputs, backend::ceilDiv(blocks * bits, 8));
  return unpackedBits(bytes, bits).slice(1, {.stop = blocks});
}

GatherBlocksLayout::GatherBlocksLayout(NodeInfo& node)
    : gatherAxis(node.axis(0, "gather_axis")),
      quantizeAxis(node.axis(1, "quantize_axis")),
      blockSize(blockSizeOf(node, 128)),
      bits(bitsOf(node)),
      isPacked(!node.hasFourBits(0)) {}

Tensor GatherBlocksLayout::codes(const Tensor& stored, std::int64_t extent) const {
  return isPacked && stored.dtype() == DType::UInt8 ? unpackedBits(stored, bits).slice(-1, {.stop = extent}) : stored;
}

Operators blockQuantizedOperators() {
  const auto own = [](NodeInfo& /*node*/, const Shape& /*shape*/) { return WeightForm::Own; };
  return {
      {"com.microsoft.GatherBlockQuantized", withScales({1, 3, 4, loadGatherBlockQuantized})},
      {"com.microsoft.MatMulNBits", withScales({1, 3, 6, loadMatMulNBits})},
      {"tenon.Embedding", {.since = 1, .minInputs = 2, .maxInputs = 2, .load = plain(lookUp), .weightForm = own}},
  };
}

}  // namespace tenon::onnx
