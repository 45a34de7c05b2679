#include <algorithm>
#include <cmath>
#include <vector>

#include <tenon/kernels/attention.hpp>
#include <tenon/kernels/index.hpp>

#include "kernels/elements.hpp"

namespace tenon::reference {
namespace {

/// The last axis of a tensor of rank 4, at those indices of the others.
struct Line {
  Line(const Tensor& x, std::int64_t i, std::int64_t j, std::int64_t k)
      : elements(x), start(i * x.strides()[0] + j * x.strides()[1] + k * x.strides()[2]), stride(x.strides()[3]) {}

  [[nodiscard]] double operator[](std::int64_t i) const { return elements.get(start + i * stride); }
  void set(std::int64_t i, double value) const { elements.set(start + i * stride, value); }

  Elements elements;
  std::int64_t start;
  std::int64_t stride;
};

template <class F>
void forEachLine(const Tensor& x, const F& f) {
  for (std::int64_t item = 0; item < x.size(0); ++item) {
    for (std::int64_t head = 0; head < x.size(1); ++head) {
      for (std::int64_t place = 0; place < x.size(2); ++place) f(item, head, place);
    }
  }
}

bool attention(Context& /*context*/, Tensor& out, const Tensor& queries, const Tensor& keys, const Tensor& values,
               const kernels::AttentionSettings& settings) {
  if (backend::isDryRun()) return true;
  const auto& [scale, softCap, band, mask, lengths, fullyMaskedResult] = settings;
  forEachLine(out, [&](std::int64_t item, std::int64_t head, std::int64_t place) {
    const std::int64_t keyHead = head / (out.size(1) / keys.size(1));
    const std::int64_t used = lengths ? Elements(*lengths).get<std::int64_t>(item * lengths->strides()[0]) : INT64_MAX;
    const auto [begin, end] = band.keysOf(place, out.size(2), kernels::clampedLength(used, keys.size(2)));
    const Line query(queries, item, head, place);
    std::vector<std::pair<std::int64_t, double>> scores;
    double max = -INFINITY;
    for (std::int64_t k = begin; k < end; ++k) {
      double added = mask ? Line(*mask, item, head, place)[k] : 0;
      if (mask && mask->dtype() == DType::Bool) added = added != 0 ? 0 : -INFINITY;
      if (added == -INFINITY) continue;
      const Line key(keys, item, keyHead, k);
      double score = 0;
      for (std::int64_t i = 0; i < keys.size(3); ++i) score += query[i] * key[i];
      score = (softCap > 0 ? softCap * std::tanh(score * scale / softCap) : score * scale) + added;
      max = std::max(max, scores.emplace_back(k, score).second);
    }
    double total = 0;
    std::vector<double> sums(out.size(3));
    for (const auto& [k, score] : scores) {
      const double weight = std::exp(score - max);
      const Line value(values, item, keyHead, k);
      total += weight;
      for (std::int64_t i = 0; i < out.size(3); ++i) sums[i] += weight * value[i];
    }
    const Line result(out, item, head, place);
    for (std::int64_t i = 0; i < out.size(3); ++i) result.set(i, scores.empty() ? fullyMaskedResult : sums[i] / total);
  });
  return true;
}

bool rotaryEmbedding(Context& /*context*/, Tensor& out, const Tensor& x, const kernels::Angles& angles) {
  if (backend::isDryRun()) return true;
  const std::int64_t pairs = angles.cosines.size(3);
  forEachLine(out, [&](std::int64_t item, std::int64_t head, std::int64_t place) {
    const Line from(x, item, head, place);
    const Line to(out, item, head, place);
    const auto angle = [&](const Tensor& table, int side) { return Line(table, item, place, side); };
    for (std::int64_t i = 0; i < pairs; ++i) {
      const std::int64_t a = angles.interleaved ? 2 * i : i;
      const std::int64_t b = a + (angles.interleaved ? 1 : pairs);
      to.set(a, from[a] * angle(angles.cosines, 0)[i] - from[b] * angle(angles.sines, 0)[i]);
      to.set(b, from[b] * angle(angles.cosines, 1)[i] + from[a] * angle(angles.sines, 1)[i]);
    }
    for (std::int64_t i = 2 * pairs; i < x.size(3); ++i) to.set(i, from[i]);
  });
  return true;
}

bool sliceUpdate(Context& /*context*/, Tensor& x, const Tensor& updates, const Tensor& starts, int axis) {
  if (backend::isDryRun()) return true;
  const std::int64_t count = updates.size(axis);
  const auto startOf = [&](std::int64_t item) {
    return backend::data<std::int64_t>(starts)[item * starts.strides()[0]];
  };
  for (std::int64_t item = 0; item < x.size(0); ++item) {
    if (const std::int64_t start = startOf(item); start < 0 || start > x.size(axis) - count)
      kernels::throwBadIndex(kernels::SliceUpdate::name, start < 0 ? start : std::max(start, x.size(axis)),
                             x.size(axis));
  }
  for (std::int64_t item = 0; item < x.size(0); ++item)
    x[item].slice(axis - 1, {startOf(item), startOf(item) + count}).copyCast(updates[item]);
  return true;
}

const Registrar<kernels::Attention> attentionRegistrar(kName, dtypesOf(Domain::Floats), attention);
const Registrar<kernels::RotaryEmbedding> rotaryRegistrar(kName, dtypesOf(Domain::Floats), rotaryEmbedding);
const Registrar<kernels::SliceUpdate> sliceUpdateRegistrar(kName, kAllDTypes, sliceUpdate);

}  // namespace
}  // namespace tenon::reference
