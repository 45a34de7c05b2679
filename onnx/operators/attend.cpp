#include <algorithm>
#include <cmath>

#include "onnx/attention.hpp"

namespace tenon::onnx {
namespace {

/// Exporters mask a key with this, or with less.
constexpr double kMasking = -1e4;

/// A product in which groups of `a`'s heads share one of `b`'s. They are stacked, so `b` is not repeated.
Tensor groupedProduct(const Tensor& a, const Tensor& b) {
  const Tensor stacked = a.reshape({a.size(0), b.size(1), a.size(1) / b.size(1) * a.size(2), a.size(3)});
  return matmul(stacked, b).view({a.size(0), a.size(1), a.size(2), b.size(3)});
}

}  // namespace

Tensor splitHeads(const Tensor& x, std::int64_t heads) {
  if (x.rank() != 3 || heads < 1 || x.size(2) % heads != 0)
    fail<ShapeError>("{} is not [batch, length, width] for {} heads", x.shape(), heads);
  return x.reshape({x.size(0), x.size(1), heads, x.size(2) / heads}).transpose(1, 2);
}

Tensor mergeHeads(const Tensor& x) { return x.transpose(1, 2).reshape({x.size(0), x.size(2), x.size(1) * x.size(3)}); }

AttentionBias::AttentionBias(const Tensor& queries, std::int64_t keys)
    : scores_{queries.size(0), queries.size(1), queries.size(2), keys},
      options_{queries.dtype() == DType::Float64 ? DType::Float64 : DType::Float32, queries.device()} {}

void AttentionBias::add(const Tensor& mask) {
  const auto broadcasts = [&](int axis) { return mask.size(axis) == 1 || mask.size(axis) == scores_[axis]; };
  bool fits = mask.rank() >= 1 && mask.rank() <= 4 && mask.size(-1) <= scores_[-1];
  for (int axis = -mask.rank(); fits && axis < -1; ++axis) fits = broadcasts(axis);
  if (!fits) fail<ShapeError>("the mask {} does not fit the scores {}", mask.shape(), scores_);
  const bool isBool = mask.dtype() == DType::Bool;
  Tensor term = isBool || isFloat(mask.dtype()) ? mask : asAdded(mask);
  if (!broadcasts(-1))
    term = pad(term, {{0, scores_[-1] - mask.size(-1)}}, {.value = isBool ? Scalar(false) : -INFINITY});
  std::optional<Tensor>& earlier = parts_.mask;
  earlier = !earlier                                    ? term
            : isBool && earlier->dtype() == DType::Bool ? *earlier & term
                                                        : asAdded(*earlier) + asAdded(term);
}

Tensor AttentionBias::asAdded(const Tensor& mask) const {
  return mask.dtype() == DType::Bool ? where(mask, full({}, 0, options_), -INFINITY)
                                     : asDType(mask, options_.dtype.value_or(mask.dtype()));
}

void AttentionBias::setLengths(const Tensor& lengths) {
  if (lengths.size() != scores_[0])
    fail<ShapeError>("the lengths {} are not one for each of {} items", lengths.shape(), scores_[0]);
  parts_.lengths = lengths.reshape({scores_[0]});
}

void AttentionBias::addWindow(std::int64_t left, std::int64_t right, const std::optional<Operand>& offset) {
  if (left < 0 && right < 0) return;
  const bool isAligned = !offset || (!parts_.lengths && !offset->isTensor() &&
                                     offset->scalar().to<std::int64_t>() == scores_[3] - scores_[2]);
  if (isAligned && right <= 0) {
    parts_.causal = right == 0;
    if (left >= 0) parts_.window = left + 1;
  } else {
    add(offset ? isInWindow(left, right, *offset) : isInAlignedWindow(left, right));
  }
}

Tensor AttentionBias::isInWindow(std::int64_t left, std::int64_t right, const Operand& offset) const {
  const Tensor rows = iota(scores_[2], options_.device).unsqueeze(1);
  const Tensor positions = offset.isTensor() ? rows + alongAxis(offset.tensor(), 0, 4) : tenon::add(rows, offset);
  const Tensor ahead = iota(scores_[3], options_.device) - positions;
  return left < 0 ? ahead <= right : right < 0 ? ahead >= -left : (ahead <= right) & (ahead >= -left);
}

Tensor AttentionBias::isInAlignedWindow(std::int64_t left, std::int64_t right) const {
  return parts_.lengths ? isInWindow(left, right, *parts_.lengths - scores_[2])
                        : isInWindow(left, right, scores_[3] - scores_[2]);
}

std::optional<Tensor> AttentionBias::total() const {
  AttentionBias whole = *this;
  if (parts_.lengths) whole.add(isBefore(*parts_.lengths));
  if (parts_.causal || parts_.window)
    whole.add(isInAlignedWindow(parts_.window.value_or(0) - 1, parts_.causal ? 0 : -1));
  return whole.parts_.mask ? std::optional(asAdded(*whole.parts_.mask)) : std::nullopt;
}

Tensor AttentionBias::isBefore(const Tensor& lengths) const {
  if (lengths.size() != scores_[0])
    fail<ShapeError>("the lengths {} are not one for each of {} items", lengths.shape(), scores_[0]);
  return iota(scores_[3], options_.device) < alongAxis(lengths, 0, 4);
}

Attended attend(const Tensor& queries, const Tensor& keys, const Tensor& values, const AttentionBias& bias,
                const ScoreOptions& options) {
  requireShape("the keys", keys, {queries.size(0), -1, -1, queries.size(3)});
  requireShape("the values", values, {keys.size(0), keys.size(1), keys.size(2), -1});
  if (keys.size(1) == 0 || queries.size(1) % keys.size(1) != 0)
    fail<ShapeError>("{} heads of queries cannot share {} of keys", queries.size(1), keys.size(1));
  const bool capsMask =
      options.capsBias && options.softCap > 0 && bias.parts().mask && isFloat(bias.parts().mask->dtype());
  if (!options.showsScores && !options.sinks && !capsMask && queries.size(3) > 0) {
    AttentionOptions plain = bias.parts();
    plain.scale = options.scale;
    plain.softCap = std::max(options.softCap, 0.0);
    return {attention(queries, keys, values, plain)};
  }

  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(queries.size(3))));
  const std::optional<Tensor> added = bias.total();
  const auto cleared = [&](const Tensor& cache) {  // What is not in use may be NaN.
    return bias.parts().lengths ? where(bias.isBefore(*bias.parts().lengths).transpose(), widened(cache), 0)
                                : widened(cache);
  };
  const auto capped = [cap = options.softCap](const Tensor& x) { return cap > 0 ? tanh(x / cap) * cap : x; };
  const auto biased = [&](const Tensor& x) { return added ? x + *added : x; };

  Attended result;
  auto& [products, between, scores] = result.scores;
  products =
      groupedProduct(widened(queries) * scale, (options.showsScores ? widened(keys) : cleared(keys)).transpose());
  between = options.capsBias ? biased(products) : capped(products);
  scores = options.capsBias ? capped(between) : biased(between);
  Tensor logits =
      options.capsBias && options.softCap > 0 && added ? where(*added <= kMasking, between, scores) : scores;
  if (options.sinks) {
    Shape column = logits.shape();
    column[-1] = 1;
    // It comes first, so that its place in the sum does not depend on the number of keys.
    logits = concat({alongAxis(widened(*options.sinks), 1, 4).expand(column), logits}, -1);
  }
  result.weights = softmax(logits).slice(-1, {.start = options.sinks ? 1 : 0});
  result.output = groupedProduct(result.weights, cleared(values));
  if (added) {
    const Tensor seesNothing = all(*added == -INFINITY, {-1, true});
    result.weights = where(seesNothing, 0, result.weights);
    result.output = where(seesNothing, 0, result.output);
  }
  return result;
}

Tensor rotated(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaves) {
  requireShape("the cosines", cosines, {cosines.rank() == 3 && cosines.size(0) == 1 ? 1 : x.size(0), x.size(2), -1});
  requireShape("the sines", sines, cosines.shape());
  const std::int64_t pairs = cosines.size(2);
  if (2 * pairs > x.size(3)) fail<ShapeError>("a head of {} values has no {} pairs to turn", x.size(3), pairs);
  return rotaryEmbedding(x, cosines, sines, {interleaves});
}

Tensor rotatedAt(const Tensor& x, const Tensor& positions, const Tensor& cosines, const Tensor& sines,
                 bool interleaves) {
  const Tensor rows = withoutWrapping(positions);
  return rotated(x, take(cosines, rows, 0), take(sines, rows, 0), interleaves);
}

}  // namespace tenon::onnx
