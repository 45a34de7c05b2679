#include <tenon/kernels/attention.hpp>
#include <tenon/ops/attention.hpp>
#include <tenon/ops/elementwise.hpp>

#include "core/checks.hpp"
#include "ops/heads.hpp"

namespace tenon {
namespace {

void composeRotation(const Tensor& out, const Tensor& x, const kernels::Angles& angles) {
  const std::int64_t pairs = angles.cosines.size(3);
  const Slice first = angles.interleaved ? Slice{0, 2 * pairs, 2} : Slice{0, pairs};
  const Slice second = angles.interleaved ? Slice{1, 2 * pairs, 2} : Slice{pairs, 2 * pairs};
  const Tensor a = asDType(x.slice(3, first), wideDType(x.dtype()));
  const Tensor b = asDType(x.slice(3, second), wideDType(x.dtype()));
  const Tensor cosines = angles.cosines.select(2, 0).unsqueeze(1);
  const Tensor sines = angles.sines.select(2, 0).unsqueeze(1);
  out.slice(3, first).copyCast(a * cosines - b * sines);
  out.slice(3, second).copyCast(b * cosines + a * sines);
  out.slice(3, {.start = 2 * pairs}).copyCast(x.slice(3, {.start = 2 * pairs}));
}

}  // namespace

Tensor rotaryEmbedding(const Tensor& x, const Tensor& cosines, const Tensor& sines, const RotaryOptions& options) {
  constexpr std::string_view kOp = kernels::RotaryEmbedding::name;
  requireHeads(kOp, "x is", x);
  requireSameDevice(kOp, x, cosines);
  requireSameDevice(kOp, x, sines);
  const bool fits =
      (cosines.rank() == 2 || (cosines.rank() == 3 && (cosines.size(0) == 1 || cosines.size(0) == x.size(0)))) &&
      cosines.size(-2) == x.size(2) && 2 * cosines.size(-1) <= x.size(3);
  if (!fits || sines.shape() != cosines.shape()) {
    fail<ShapeError>(
        kOp, "the cosines are {} and the sines {}; for x of {}, both must be [length, pairs] or [batch, length, pairs]",
        cosines.shape(), sines.shape(), x.shape());
  }
  const DType dtype = workingDType(kOp, kernels::Domain::Floats, x.dtype());
  if (x.size() == 0 || cosines.size() == 0) return x.to(dtype);

  const DType angleType = cosines.dtype() == dtype && sines.dtype() == dtype ? dtype : wideDType(dtype);
  std::array parts{withDenseRows(cosines, angleType), withDenseRows(sines, angleType)};
  const bool hasSameStrides = parts[0].strides() == parts[1].strides();
  for (Tensor& part : parts)
    part = (hasSameStrides ? part : part.clone())
               .unsqueeze(part.rank() - 1)
               .expand({x.size(0), x.size(2), 2, part.size(-1)});
  const kernels::Angles angles{parts[0], parts[1], options.interleaved};
  const Tensor heads = withDenseRows(x, dtype);
  Tensor out(x.shape(), dtype, x.device());
  if (!backend::tryDispatch<kernels::RotaryEmbedding, backend::Otherwise::BaseOrCompose>(dtype, out, heads, angles))
    composeRotation(out, heads, angles);
  return out;
}

}  // namespace tenon
