#include <cmath>

#include <tenon/creation.hpp>
#include <tenon/kernels/attention.hpp>
#include <tenon/ops/activation.hpp>
#include <tenon/ops/attention.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/normalize.hpp>
#include <tenon/ops/reduce.hpp>

#include "core/checks.hpp"
#include "ops/heads.hpp"

namespace tenon {
namespace {

using kernels::AttentionSettings;

constexpr std::string_view kAttention = kernels::Attention::name;

/// Whether each of the queries from `top` to `bottom` sees each key, as what broadcasts to their scores.
Tensor visibleKeys(const Tensor& queries, std::int64_t keys, std::int64_t top, std::int64_t bottom,
                   const AttentionSettings& settings) {
  const TensorOptions indices{DType::Int64, queries.device()};
  const Tensor places = arange(keys, indices);
  const Tensor lengths =
      (settings.lengths ? clip(*settings.lengths, 0, keys) : full({1}, keys, indices)).view({-1, 1, 1, 1});
  const Tensor positions = (arange(bottom - top, indices) + (top - queries.size(2))).unsqueeze(1) + lengths;
  Tensor isVisible = settings.band.causal ? places <= positions : places < lengths;
  if (settings.band.window > 0) isVisible = isVisible & (positions - places < settings.band.window);
  if (!settings.mask) return isVisible;
  const Tensor mask = settings.mask->slice(2, {top, bottom});
  return isVisible & (mask.dtype() == DType::Bool ? mask : mask != -INFINITY);
}

/// It takes a block of queries at a time, so that the scores have a bounded size.
void composeAttention(const Tensor& out, const Tensor& queries, const Tensor& keys, const Tensor& values,
                      const AttentionSettings& settings) {
  constexpr std::int64_t kMaxScores = 1 << 24;
  const DType wide = wideDType(out.dtype());
  const auto groupedProduct = [&](const Tensor& a, const Tensor& b) {
    return matmul(a.reshape({a.size(0), b.size(1), -1, a.size(3)}), b).view({a.size(0), a.size(1), a.size(2), -1});
  };
  const Tensor wideKeys = asDType(keys, wide).transpose();
  // A weight of 0 would make NaN of a hidden value that is not finite, so those are counted apart.
  const Tensor finiteValues = where(isnan(values) | isinf(values), 0, asDType(values, wide));
  const Tensor mayRise = (isnan(values) | (values == INFINITY)).to(wide);
  const Tensor mayFall = (isnan(values) | (values == -INFINITY)).to(wide);
  const std::int64_t step = std::max<std::int64_t>(kMaxScores / (out.size(0) * out.size(1) * keys.size(2)), 1);
  for (std::int64_t top = 0; top < out.size(2); top += step) {
    const Slice rows{top, std::min(top + step, out.size(2))};
    Tensor scores = groupedProduct(asDType(queries.slice(2, rows), wide), wideKeys) * settings.scale;
    if (settings.softCap > 0) scores = tanh(scores / settings.softCap) * settings.softCap;
    if (settings.mask && settings.mask->dtype() != DType::Bool) scores += settings.mask->slice(2, rows);
    const Tensor isVisible = visibleKeys(queries, keys.size(2), top, top + scores.size(2), settings);
    const Tensor weights = softmax(where(isVisible, scores, -INFINITY));
    Tensor sums = groupedProduct(weights, finiteValues);
    sums = where(groupedProduct(weights, mayRise) > 0, sums + INFINITY, sums);
    sums = where(groupedProduct(weights, mayFall) > 0, sums - INFINITY, sums);
    out.slice(2, rows).copyCast(where(any(isVisible, {-1, true}), sums, 0));
  }
}

Tensor checkedMask(const Tensor& mask, const Shape& scores, DType dtype) {
  if (mask.dtype() != DType::Bool && !isFloat(mask.dtype()))
    fail<DTypeError>(kAttention, "the mask is {}, not bool or floats", mask.dtype());
  requireBroadcast(kAttention, mask.shape(), scores);
  const DType kept = mask.dtype() == DType::Bool || mask.dtype() == dtype ? mask.dtype() : wideDType(dtype);
  return (mask.rank() == 0 ? asDType(mask, kept) : withDenseRows(mask, kept)).expand(scores);
}

}  // namespace

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const AttentionOptions& options) {
  requireHeads(kAttention, "the queries are", queries);
  requireHeads(kAttention, "the keys are", keys);
  requireHeads(kAttention, "the values are", values);
  for (const Tensor* other :
       {&keys, &values, options.mask ? &*options.mask : &keys, options.lengths ? &*options.lengths : &keys})
    requireSameDevice(kAttention, queries, *other);
  const std::int64_t batch = queries.size(0);
  const std::int64_t heads = queries.size(1);
  if (keys.size(0) != batch || keys.size(3) != queries.size(3) ||
      values.shape() != Shape{batch, keys.size(1), keys.size(2), values.size(3)}) {
    fail<ShapeError>(kAttention, "the queries {}, keys {} and values {} do not fit together", queries.shape(),
                     keys.shape(), values.shape());
  }
  if (heads != keys.size(1) && (keys.size(1) == 0 || heads % keys.size(1) != 0))
    fail<ShapeError>(kAttention, "{} heads of queries cannot share {} of keys", heads, keys.size(1));
  if (queries.size(3) == 0) fail<ShapeError>(kAttention, "the queries are {}, which has no width", queries.shape());
  if (options.window.value_or(1) < 1)
    fail<ValueError>(kAttention, "the window is {}; it must be 1 or more", options.window.value_or(1));
  if (!(options.softCap >= 0) || std::isinf(options.softCap))
    fail<ValueError>(kAttention, "the soft cap is {}; it must be finite, and 0 or more", options.softCap);
  const DType dtype =
      workingDType(kAttention, kernels::Domain::Floats,
                   promote(kAttention, promote(kAttention, queries.dtype(), keys.dtype()), values.dtype()));

  AttentionSettings settings{options.scale.value_or(1 / std::sqrt(static_cast<double>(queries.size(3)))),
                             options.softCap,
                             {options.causal, options.window.value_or(0)}};
  if (!std::isfinite(settings.scale)) fail<ValueError>(kAttention, "the scale is {}", settings.scale);
  if (options.mask) settings.mask = checkedMask(*options.mask, {batch, heads, queries.size(2), keys.size(2)}, dtype);
  if (options.lengths) settings.lengths = checkedPerItem(kAttention, "lengths", *options.lengths, batch);

  Tensor out = Tensor({batch, queries.size(2), heads, values.size(3)}, dtype, queries.device()).transpose(1, 2);
  if (out.size() == 0 || keys.size() == 0) return out.fill(0), out;
  const Tensor q = withDenseRows(queries, dtype);
  const Tensor k = withDenseRows(keys, dtype);
  const Tensor v = withDenseRows(values, dtype);
  if (!backend::tryDispatch<kernels::Attention, backend::Otherwise::BaseOrCompose>(dtype, out, q, k, v, settings))
    composeAttention(out, q, k, v, settings);
  return out;
}

}  // namespace tenon
