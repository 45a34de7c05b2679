#include <algorithm>
#include <cmath>

#include <tenon/kernels/integer.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/axis_order.hpp"
#include "ops/integer_products.hpp"
#include "ops/promotion.hpp"
#include "ops/results.hpp"
#include "ops/spatial.hpp"

namespace tenon::kernels {
namespace {

Tensor withChannelsAtEnd(const Tensor& x) { return moveAxis(x, 1, x.rank() - 1); }

/// `CodeRange::codeOf`.
Tensor codesOf(const Tensor& sums, const Operand& scales, const CodeRange& range) {
  const Tensor steps =
      clip(sums.to(DType::Float32) * scales, range.low - range.zeroPoint, range.high - range.zeroPoint);
  return round(steps) + range.zeroPoint;
}

/// The sums with their channels at the end. A convolution's are exact in float64.
Tensor composeSums(const Tensor& x, const IntegerWeight& weight, const Windows& windows, const Requantization& given) {
  const DType wide = windows.rank() == 0 ? DType::Float32 : DType::Float64;
  Tensor values = x.to(wide);
  Tensor filters = weight.unpacked().to(wide);
  if (given.inputZeroPoint) values = values - given.inputZeroPoint->reshape({});
  if (given.weightZeroPoints) filters = (filters.transpose(0, -1) - *given.weightZeroPoints).transpose(0, -1);
  if (windows.rank() == 0) return matmulAsInt32(values, filters.transpose());
  const ConvOptions options{
      {}, windows.stride, Padding::uneven(windows.before, windows.after), windows.dilation, weight.groups};
  return round(withChannelsAtEnd(tenon::conv(values, filters, options))).to(DType::Int32);
}

void runIntegerConv(Tensor& out, const Tensor& x, const IntegerWeight& weight, const Windows& windows,
                    const Requantization& given) {
  requireCodes(IntegerConv::name, "x", x);
  const std::optional<Tensor>& zeroPoint = given.inputZeroPoint;
  if (zeroPoint && zeroPoint->dtype() != x.dtype())
    fail<DTypeError>(IntegerConv::name, "x is {} but its zero point {}", x.dtype(), zeroPoint->dtype());
  for (const std::optional<Tensor>& one : {zeroPoint, given.inputScale}) {
    if (one && one->size() != 1)
      fail<ShapeError>(IntegerConv::name, "x has one scale and one zero point, not {}", one->shape());
  }
  if (out.size() == 0) return;
  if (x.size() > 0 && backend::tryDispatch<IntegerConv>(out.dtype(), out, x, weight, windows, given, {})) return;

  Tensor results;
  if (isExact() && isFloat(out.dtype())) {  // No kernel's scaling is exact mode's, but its sums are.
    results = Tensor(withChannelsAtEnd(out).shape(), DType::Int32, out.device());
    Tensor sums = moveAxis(results, out.rank() - 1, 1);
    runIntegerConv(sums, x, weight, windows,
                   {.inputZeroPoint = given.inputZeroPoint, .weightZeroPoints = given.weightZeroPoints});
  } else {
    results = composeSums(x, weight, windows, given);
  }
  if (given.bias) results = results + *given.bias;
  if (given.scales) {
    const Tensor scales = given.inputScale ? given.inputScale->reshape({}) * *given.scales : *given.scales;
    results = isFloat(out.dtype()) ? results.to(DType::Float32) * scales : codesOf(results, scales, given.range);
  }
  withChannelsAtEnd(out).copyCast(results);
}

}  // namespace

IntegerWeight::IntegerWeight(const Tensor& weight, std::int64_t groupCount)
    : shape(weight.shape()), groups(groupCount) {
  const std::int64_t stacks = isDepthwise() ? 1 : groups;
  const Tensor rows = withChannelsAtEnd(weight).reshape({stacks, shape[0] / stacks, depth()});
  const Tensor whole = pad(rows, {{0, -rows.size(1) & (kPanelOutputs - 1)}, {0, -depth() & (kStepDepth - 1)}});
  panels = whole.reshape({stacks, -1, kPanelOutputs, whole.size(2) / 4, 4}).transpose(2, 3).contiguous();
  sums = sum(rows, {2}).to(DType::Int32).view({shape[0]});
}

Tensor IntegerWeight::unpacked() const {
  const std::int64_t stacks = panels.size(0);
  const Tensor whole = panels.transpose(2, 3).reshape({stacks, -1, panels.size(2) * 4});
  Shape stored = shape;
  stored.erase(1);
  stored.append(shape[1]);
  const Tensor rows = whole.slice(1, {.stop = shape[0] / stacks}).slice(2, {.stop = depth()});
  return moveAxis(rows.reshape(stored), shape.size() - 1, 1);
}

Tensor integerLinear(const Tensor& x, const IntegerWeight& weight, const Requantization& requantization, DType dtype) {
  Tensor result(checkedLinearShape(x, weight.shape), dtype, x.device());
  Tensor out = result.view({-1, weight.shape[0]});
  runIntegerConv(out, x.contiguous().view({-1, weight.shape[1]}), weight, {}, requantization);
  return result;
}

Tensor integerConv(const Tensor& x, const IntegerWeight& weight, const ConvOptions& options,
                   const Requantization& requantization, DType dtype) {
  constexpr std::string_view kOp = Conv::name;
  const Shape lengths = spatialShape(kOp, x);
  if (x.rank() != weight.shape.size() || x.size(1) != weight.shape[1] * weight.groups)
    fail<ShapeError>(kOp, "x is {} and the weight {}, in {} groups", x.shape(), weight.shape, weight.groups);
  const Shape kernel(weight.shape.begin() + 2, weight.shape.end());
  const Windows windows = checkedWindows(kOp, lengths, kernel, options.stride, options.dilation, options.padding);
  const Shape shape = imageShape(x.size(0), weight.shape[0], placesOf(kOp, lengths, windows));
  Tensor out = makeChannelsLast(shape, dtype, x.device());
  runIntegerConv(out, moveAxis(withChannelsAtEnd(x).contiguous(), x.rank() - 1, 1), weight, windows, requantization);
  return out;
}

CodeSum::CodeSum(double aRatio, std::int32_t aZeroPoint, double bRatio, std::int32_t bZeroPoint, CodeRange codes)
    : range(codes) {
  constexpr int kFactorBits = 21;  // Two products with 8-bit codes, and the offset, then fit 32 bits.
  int exponent = 0;
  std::frexp(std::max(std::abs(aRatio), std::abs(bRatio)), &exponent);
  aFactor = static_cast<std::int32_t>(std::lround(std::ldexp(aRatio, kFactorBits - exponent)));
  bFactor = static_cast<std::int32_t>(std::lround(std::ldexp(bRatio, kFactorBits - exponent)));
  offset = -aFactor * aZeroPoint - bFactor * bZeroPoint;
  scale = std::ldexp(1.0F, std::min(exponent - kFactorBits, 64));
}

Tensor addCodes(const Tensor& a, const Tensor& b, const CodeSum& sum, DType dtype) {
  requireCodes(AddCodes::name, "a", a);
  requireCodes(AddCodes::name, "b", b);
  const Shape shape = broadcastShapes(AddCodes::name, a.shape(), b.shape());
  const bool channelsLast = isChannelsLast(a.expand(shape)) || isChannelsLast(b.expand(shape));
  Tensor out = makeInOrder(shape, dtype, a.device(), channelsLast);
  if (out.size() == 0) return out;
  const auto flat = [&](const Tensor& x) { return asStored(x.expand(shape), channelsLast).contiguous().view({-1}); };
  Tensor codes = flat(out);
  const Tensor left = flat(a);
  const Tensor right = flat(b);
  if (a.dtype() == dtype && b.dtype() == dtype && backend::tryDispatch<AddCodes>(dtype, codes, left, right, sum))
    return out;
  const Tensor sums = left.to(DType::Int32) * sum.aFactor + right.to(DType::Int32) * sum.bFactor + sum.offset;
  codes.copyCast(codesOf(sums, sum.scale, sum.range));
  return out;
}

Tensor lookUp(const Tensor& codes, const Tensor& table) {
  requireCodes(LookUp::name, "x", codes);
  const bool channelsLast = isChannelsLast(codes);
  Tensor out = makeInOrder(codes.shape(), table.dtype(), codes.device(), channelsLast);
  if (out.size() == 0) return out;
  Tensor results = asStored(out, channelsLast).view({-1});
  const Tensor flat = asStored(codes, channelsLast).contiguous().view({-1});
  if (!backend::tryDispatch<LookUp>(out.dtype(), results, flat, table))
    results.copyCast(take(table, flat.to(DType::Int64), 0));  // A negative code counts from the end, as its byte does.
  return out;
}

}  // namespace tenon::kernels
