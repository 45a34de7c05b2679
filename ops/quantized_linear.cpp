// The ops that read a QuantizedMatrix, and their compositions.

#include <algorithm>
#include <utility>

#include <tenon/kernels/quantized.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/quantized_matrix.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/indices.hpp"
#include "ops/promotion.hpp"
#include "ops/results.hpp"

namespace tenon {
namespace {

using kernels::kBlockInputs;
using kernels::kPanelOutputs;
using kernels::QuantizedPanels;

void requireFloats(std::string_view op, DType dtype) {
  requireValid(op, dtype);
  if (!contains(kernels::Domain::Floats, dtype))
    fail<DTypeError>(op, "it takes floats of 16 bits or more, not {}", dtype);
}

/// The words of some outputs, as bytes, for `kernels::quadOf`. Its shifts and masks never cross a byte.
struct ByteWords {
  Tensor bytes;

  ByteWords operator>>(int count) const { return {bitwiseRightShift(bytes, count)}; }
  ByteWords operator<<(int count) const { return {bitwiseLeftShift(bytes, count)}; }
  ByteWords operator&(std::uint32_t mask) const { return {bitwiseAnd(bytes, mask & 0xFF)}; }
  ByteWords operator|(const ByteWords& other) const { return {bitwiseOr(bytes, other.bytes)}; }
};

Tensor composeRows(const QuantizedPanels& matrix, const std::optional<Tensor>& indices) {
  const kernels::QuantizedFormat& format = matrix.format;
  // From [panels, a, b, 32, ...] to [rows, a, b, ...].
  const auto rowsOf = [&](const Tensor& panels) {
    const Tensor byOutput = panels.transpose(2, 3).transpose(1, 2);
    Shape shape = byOutput.shape();
    shape.erase(0);
    shape[0] *= panels.size(0);
    const Tensor all = byOutput.reshape(shape).slice(0, {.stop = matrix.outputs});
    return indices ? take(all, *indices, 0) : all;
  };
  const Tensor words = rowsOf(matrix.codes);
  const std::int64_t count = words.size(0);
  const auto spread = [&](const Tensor& panels, int term, std::int64_t each) {
    const Tensor values = rowsOf(panels).select(2, term).to(DType::Float32).unsqueeze(2);
    return values.expand({count, values.size(1), std::min(each, matrix.inputs)})
        .reshape({count, -1})
        .slice(1, {.stop = matrix.inputs});
  };
  const auto termOf = [&](int term) {
    const Tensor values = spread(matrix.scales, term, std::int64_t{1} << format.groupLog2);
    return matrix.factors ? values * spread(*matrix.factors, term, kernels::kFactorInputs) : values;
  };
  std::vector<Tensor> quads(8);
  for (int i = 0; i < 8; ++i)
    quads[i] = kernels::quadOf(format.bits, i, [&](int word) { return ByteWords{words.select(2, word)}; }).bytes;
  const Tensor steps = stack(quads, 2).view({count, -1}).slice(1, {.stop = matrix.inputs}).to(DType::Float32);
  if (format.shift == kernels::GroupShift::Offset) return termOf(0) * steps + termOf(1);
  return termOf(0) * (format.terms() == 1 ? steps - format.middle() : steps - termOf(1));
}

Tensor dequantizeRows(const QuantizedPanels& matrix, const std::optional<Tensor>& indices, DType dtype) {
  Tensor out({indices ? indices->size() : matrix.outputs, matrix.inputs}, dtype, matrix.codes.device());
  // Only with such a format does it matter whether a kernel fuses the product and the sum.
  const bool mayDiffer =
      matrix.format.shift == kernels::GroupShift::Offset && matrix.format.scaleDType == DType::Float32;
  if (out.size() > 0 &&
      ((isExact() && mayDiffer) ||
       !backend::tryDispatch<kernels::DequantizeRows, backend::Otherwise::BaseOrCompose>(dtype, out, matrix, indices)))
    out.copyCast(composeRows(matrix, indices));
  return out;
}

/// What `quantizesActivations` makes of a matrix.
Tensor roundedToInt8(const Tensor& x) {
  const Tensor blocks =
      pad(x.to(DType::Float32), {{0, -x.size(1) & (kBlockInputs - 1)}}).view({x.size(0), -1, kBlockInputs});
  const Tensor magnitudes = maximum(max(abs(blocks), {2, true}), kernels::kMinBlockMagnitude);
  const Tensor rounded = round(blocks * (127 / magnitudes)) * (magnitudes / 127);
  return rounded.view({x.size(0), -1}).slice(1, {.stop = x.size(1)}).to(x.dtype());
}

/// A plain product for each slab of outputs, so that the float matrix never exists whole.
void multiplyBySlabs(Tensor& out, const Tensor& x, const QuantizedPanels& weight, const LinearOptions& options) {
  constexpr std::int64_t kSlabBytes = std::int64_t{32} << 20;
  const std::int64_t panels = weight.codes.size(0);
  const std::int64_t most =
      std::max<std::int64_t>(kSlabBytes / (kPanelOutputs * weight.inputs * itemSize(x.dtype())), 1);
  const std::int64_t step = backend::ceilDiv(panels, backend::ceilDiv(panels, most));
  for (std::int64_t first = 0; first < panels; first += step) {
    const Slice outputs{first * kPanelOutputs, (first + step) * kPanelOutputs};
    const Tensor results = out.slice(1, outputs);
    QuantizedPanels slab = weight;
    slab.outputs = results.size(1);
    slab.codes = slab.codes.slice(0, {first, first + step});
    slab.scales = slab.scales.slice(0, {first, first + step});
    if (slab.factors) slab.factors = slab.factors->slice(0, {first, first + step});
    linear(x, dequantizeRows(slab, {}, x.dtype()),
           {options.bias ? std::optional(options.bias->slice(0, outputs)) : std::nullopt, options.activation},
           Tensor(results));
  }
}

void multiplyQuantized(Tensor& out, const Tensor& x, QuantizedPanels weight, const LinearOptions& options) {
  if (backend::tryDispatch<kernels::QuantizedLinear>(x.dtype(), out, x, weight, {options.bias, options.activation}))
    return;
  if (!std::exchange(weight.quantizesActivations, false)) return multiplyBySlabs(out, x, weight, options);
  multiplyQuantized(out, roundedToInt8(x), weight, options);
}

}  // namespace

Tensor QuantizedMatrix::dequantize(DType dtype) const {
  requireFloats("dequantize", dtype);
  return dequantizeRows(*panels_, {}, dtype);
}

Tensor embedding(const Tensor& indices, const QuantizedMatrix& table, DType dtype) {
  constexpr std::string_view kOp = "embedding";
  requireFloats(kOp, dtype);
  const Tensor rows = checkedIndices(kOp, table.panels().codes, indices).reshape({indices.size()}).contiguous();
  Shape shape = indices.shape();
  shape.append(table.shape()[1]);
  return dequantizeRows(table.panels(), rows, dtype).view(shape);
}

Tensor linear(const Tensor& x, const QuantizedMatrix& weight, const LinearOptions& options, Out out) {
  constexpr std::string_view kOp = "linear";
  const QuantizedPanels& panels = weight.panels();
  requireSameDevice(kOp, x, panels.codes);
  requireFloats(kOp, x.dtype());
  const Shape shape = checkedLinearShape(x, weight.shape(), options.bias);
  DType dtype = x.dtype();
  std::optional<Tensor> bias = options.bias;
  if (bias) {
    dtype = promote(kOp, dtype, bias->dtype());
    bias = asDense(*bias, dtype);
  }
  if (panels.codes.size() == 0) return linear(x, Tensor(weight.shape(), dtype, x.device()), options, out);
  DenseResult result(kOp, out, shape, dtype, x.device(), {&x, bias ? &*bias : nullptr});
  if (x.size() > 0) {
    Tensor rows = result.tensor().view({-1, panels.outputs});
    multiplyQuantized(rows, asDense(x, dtype).view({-1, panels.inputs}), panels, {bias, options.activation});
  }
  return result.finish();
}

}  // namespace tenon
