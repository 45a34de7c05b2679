// Products of 8-bit operands that come as plain tensors.

#include <tenon/creation.hpp>
#include <tenon/kernels/integer.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/quantize.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/integer_products.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

/// A value for the whole of `x`, or for each of its rows (axis -2) or columns (-1), shaped to broadcast to it.
Tensor perLine(std::string_view op, const Tensor& given, const Tensor& x, int axis) {
  requireSameDevice(op, x, given);
  if (given.size() == 1) return given.reshape({});
  Tensor values = given.rank() == 1 && axis == -2 ? given.unsqueeze(1) : given;
  Shape lines = x.shape();
  if (x.rank() < 2) fail<ShapeError>(op, "a vector has one scale or zero point, not {}", given.shape());
  lines[axis == -2 ? -1 : -2] = 1;
  requireBroadcast(op, values.shape(), lines);
  return values;
}

/// The operands of a slot, for `a` of [m, k] and `b` of [k, n].
std::pair<Tensor, Tensor> withDepthInnermost(const Tensor& a, const Tensor& b) {
  const auto rows = [](const Tensor& x) {
    const Tensor dense = x.contiguous();
    return dense.withLayout({{1, x.size(0), x.size(1)}, {0, x.size(1), 1}, dense.layout().offset});
  };
  return {rows(a), rows(b.transpose()).transpose()};
}

/// An operand as int8, and what must be taken from that, as int32.
struct SignedOperand {
  SignedOperand(const Tensor& x, const std::optional<Tensor>& zeroPoint) : codes(x) {
    if (zeroPoint) shift = zeroPoint->to(DType::Int32);
    if (x.dtype() == DType::Int8) return;
    codes = bitwiseXor(x, 0x80).to(DType::Int8);
    shift = shift ? *shift - 128 : full({}, -128, {DType::Int32, x.device()});
  }

  Tensor codes;
  std::optional<Tensor> shift;
};

Tensor multiplySigned(const SignedOperand& a, const SignedOperand& b) {
  Tensor sums({1, a.codes.size(0), b.codes.size(1)}, DType::Int32, a.codes.device());
  const auto [left, right] = withDepthInnermost(a.codes, b.codes);
  if (!backend::tryDispatch<kernels::IntegerMatmul>(DType::Int32, sums, left, right))
    sums = integerLinear(left, kernels::IntegerWeight(right[0].transpose(), 1), {}, DType::Int32);
  const auto totals = [](const Tensor& x, int axis) { return sum(x, {axis, true}).to(DType::Int32); };
  if (b.shift) sums -= totals(a.codes, 1) * *b.shift;
  if (a.shift) sums -= *a.shift * (b.shift ? totals(b.codes, 0) - *b.shift * b.codes.size(0) : totals(b.codes, 0));
  return sums;
}

}  // namespace

void requireCodes(std::string_view op, std::string_view name, const Tensor& x) {
  if (x.dtype() != DType::Int8 && x.dtype() != DType::UInt8)
    fail<DTypeError>(op, "{} is {}, not int8 or uint8", name, x.dtype());
}

Tensor matmulAsInt32(const Tensor& a, const Tensor& b) {
  constexpr std::int64_t kExactDepth = 256;  // So many products stay below 2^24.
  const auto part = [&](std::int64_t first) {
    const Slice depth{first, first + kExactDepth};
    return matmul(a.slice(-1, depth), b.slice(b.rank() > 1 ? -2 : 0, depth)).to(DType::Int32);
  };
  Tensor sums = part(0);
  for (std::int64_t first = kExactDepth; first < a.size(-1); first += kExactDepth) sums += part(first);
  return sums;
}

Tensor integerMatmul(const Tensor& a, const Tensor& b, const IntegerMatmulOptions& options) {
  constexpr std::string_view kOp = kernels::IntegerMatmul::name;
  requireSameDevice(kOp, a, b);
  requireCodes(kOp, "a", a);
  requireCodes(kOp, "b", b);
  if (a.rank() == 0 || b.rank() == 0 || a.size(-1) != b.size(b.rank() > 1 ? -2 : 0))
    fail<ShapeError>(kOp, "inner sizes differ: a is {}, b is {}", a.shape(), b.shape());
  const auto zeroPointOf = [&](const std::optional<Tensor>& given, const Tensor& x, int axis) {
    if (given && given->dtype() != x.dtype())
      fail<DTypeError>(kOp, "an operand is {} but its zero point {}", x.dtype(), given->dtype());
    return given ? std::optional(perLine(kOp, *given, x, axis)) : std::nullopt;
  };
  std::optional<Tensor> aZero = zeroPointOf(options.aZeroPoint, a, -2);
  const std::optional<Tensor> bZero = zeroPointOf(options.bZeroPoint, b, -1);
  if (b.rank() != 2 || a.size() == 0 || b.size() == 0) {
    const auto centered = [](const Tensor& x, const std::optional<Tensor>& zero) {
      return zero ? x.to(DType::Float32) - *zero : x.to(DType::Float32);
    };
    return matmulAsInt32(centered(a, aZero), centered(b, bZero));
  }
  Shape shape = a.shape();
  shape[-1] = 1;
  if (aZero && aZero->rank() > 0) aZero = aZero->expand(shape).reshape({-1, 1});
  shape[-1] = b.size(1);
  return multiplySigned({a.reshape({-1, a.size(-1)}), aZero}, {b, bZero}).view(shape);
}

Tensor scaledMatmul(const Tensor& a, const Tensor& b, const Tensor& aScale, const Tensor& bScale, DType dtype) {
  constexpr std::string_view kOp = kernels::ScaledMatmul::name;
  requireSameDevice(kOp, a, b);
  requireValid(kOp, dtype);
  if (!kernels::isFloat8(a.dtype()) || !kernels::isFloat8(b.dtype()) || !contains(kernels::Domain::Floats, dtype))
    fail<DTypeError>(kOp, "it makes wider floats of float8 ones, not {} of {} and {}", dtype, a.dtype(), b.dtype());
  if (a.rank() != 2 || b.rank() != 2 || a.size(1) != b.size(0))
    fail<ShapeError>(kOp, "a is {} and b {}; they must be [m, k] and [k, n]", a.shape(), b.shape());
  const Tensor rowScales = asDType(perLine(kOp, aScale, a, -2), DType::Float32);
  const Tensor columnScales = asDType(perLine(kOp, bScale, b, -1), DType::Float32);

  const bool isPerTensor = rowScales.rank() == 0 && columnScales.rank() == 0;
  Tensor sums({1, a.size(0), b.size(1)}, isPerTensor ? dtype : DType::Float32, a.device());
  const auto multiplyNatively = [&] {
    const auto [left, right] = withDepthInnermost(a, b);
    const Tensor first = isPerTensor ? rowScales : ones({}, {DType::Float32, a.device()});
    return backend::tryDispatch<kernels::ScaledMatmul>(sums.dtype(), sums, left, right, first,
                                                       isPerTensor ? columnScales : first);
  };
  const bool isNative = a.size() > 0 && b.size() > 0 && multiplyNatively();
  if (isNative && isPerTensor) return sums[0];
  const Tensor unscaled = isNative ? sums[0] : matmul(a.to(DType::Float32), b.to(DType::Float32));
  return asDType(unscaled * rowScales * columnScales, dtype);
}

}  // namespace tenon
