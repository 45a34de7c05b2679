#include <array>
#include <cmath>

#include <tenon/kernels/domain.hpp>

#include "onnx/operator.hpp"

namespace tenon::onnx {
namespace {

/// Tenon's casts to float8 saturate. This one gives NaN or infinity for what would round past the largest value.
Tensor withoutSaturating(const Tensor& x, DType dtype) {
  const Tensor wide = asDType(x, x.dtype() == DType::Float64 ? x.dtype() : DType::Float32);
  if (dtype == DType::Float8E4M3FN) return where(abs(wide) > 464, NAN, wide).to(dtype);
  constexpr std::array<Float8E5M2, 2> kInfinities{{{0x7C}, {0xFC}}};
  const Tensor choices = concat({x.to(dtype).view({-1}), tensor(kInfinities, {dtype, x.device()})});
  const Tensor own = arange(x.size(), {.device = x.device()}).view(x.shape());
  return take(choices, where(wide >= 61440, -2, where(wide <= -61440, -1, own)), 0);
}

std::function<Tensor(const Tensor&, DType)> converter(NodeInfo& node) {
  node.ignore("round_mode");  // It is for float8_e8m0 alone.
  return [saturates = node.flag("saturate", true)](const Tensor& x, DType dtype) {
    return converted(x, dtype, saturates);
  };
}

Kernel loadCast(NodeInfo& node) {
  return [convert = converter(node), dtype = file::dtypeOf(node.required<std::int64_t>("to"))](Call& in) {
    return convert(in[0], dtype);
  };
}

Kernel loadCastLike(NodeInfo& node) {
  return [convert = converter(node)](Call& in) { return convert(in[0], in.like(1).dtype()); };
}

}  // namespace

Tensor asDType(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.isContiguous() || x.rank() < 3 || x.rank() == kMaxRank) return x.to(dtype);
  const Tensor pixels = x.unsqueeze(x.rank()).transpose(1, -1);
  if (!pixels.isContiguous()) return x.to(dtype);
  // A cast fuses with its neighbours only if it has their shape.
  Tensor image = Tensor(pixels.shape(), dtype, x.device()).transpose(1, -1).squeeze(-1);
  image.copyCast(x);
  return image;
}

Tensor converted(const Tensor& x, DType dtype, bool saturates) {
  return saturates || !kernels::isFloat8(dtype) || x.dtype() == dtype ? asDType(x, dtype) : withoutSaturating(x, dtype);
}

Tensor narrowed(const Tensor& x) {
  constexpr double kLargest = 65504;
  return x.dtype() == DType::Float32 ? where(isinf(x), x, clip(x, -kLargest, kLargest)).to(DType::Float16) : x;
}

Operators castOperators() {
  return {
      {"Cast", {6, 1, 1, loadCast}},
      {"CastLike", {15, 2, 2, loadCastLike, /*hostInputs=*/{}, /*shapeOnlyInputs=*/{1}}},
      {"tenon.Narrow", {1, 1, 1, plain([](Call& in) { return narrowed(in[0]); })}},
      {"tenon.Widen",
       {1, 1, 1, plain([](Call& in) { return in[0].dtype() == DType::Float16 ? widened(in[0]) : in[0]; })}},
  };
}

}  // namespace tenon::onnx
