// The probabilities become integers, whose running sums are exact on every backend. So a choice that has no
// probability is never drawn.

#include <cmath>

#include <tenon/ops/attention.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/normalize.hpp>
#include <tenon/ops/reduce.hpp>
#include <tenon/ops/sort.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

constexpr std::string_view kSampleLogits = "sampleLogits";

/// Value `index` of SplitMix64 (Steele, Lea and Flood, 2014) from that seed.
Tensor splitMix(const Tensor& seed, const Tensor& index) {
  Tensor z = seed + (index + 1) * std::uint64_t{0x9E3779B97F4A7C15};
  z = (z ^ bitwiseRightShift(z, 30)) * std::uint64_t{0xBF58476D1CE4E5B9};
  z = (z ^ bitwiseRightShift(z, 27)) * std::uint64_t{0x94D049BB133111EB};
  return z ^ bitwiseRightShift(z, 31);
}

Tensor checkedForRows(std::string_view role, const Tensor& given, const Tensor& logits, const Shape& rows) {
  requireSameDevice(kSampleLogits, logits, given);
  if (!isInteger(given.dtype())) fail<DTypeError>(kSampleLogits, "the {} are {}, not integers", role, given.dtype());
  requireBroadcast(kSampleLogits, given.shape(), rows);
  return given.expand(rows);
}

}  // namespace

Tensor sampleLogits(const Tensor& logits, const Tensor& seeds, const Tensor& positions, const SampleOptions& options) {
  const auto& [temperature, topK, topP] = options;
  if (logits.rank() == 0 || logits.size(-1) == 0)
    fail<ShapeError>(kSampleLogits, "the logits are {}, which has nothing to choose from", logits.shape());
  if (!(temperature >= 0) || std::isinf(temperature))
    fail<ValueError>(kSampleLogits, "the temperature is {}; it must be finite, and 0 or more", temperature);
  if (topK.value_or(1) < 1) fail<ValueError>(kSampleLogits, "top-k is {}; it must be 1 or more", topK.value_or(1));
  if (!(topP > 0 && topP <= 1)) fail<ValueError>(kSampleLogits, "top-p is {}; it must be above 0, and 1 at most", topP);
  const DType dtype = workingDType(kSampleLogits, kernels::Domain::Floats, logits.dtype());
  const Shape rows(logits.shape().begin(), logits.shape().end() - 1);
  const Tensor rowSeeds = checkedForRows("seeds", seeds, logits, rows);
  const Tensor rowPositions = checkedForRows("positions", positions, logits, rows);
  if (temperature == 0 || topK == 1 || logits.size() == 0) return argmax(logits, {-1});

  const std::int64_t count = std::min(topK.value_or(INT64_MAX), logits.size(-1));
  const bool ranks = count < logits.size(-1) || topP < 1;
  const auto [kept, choices] = ranks ? topk(logits, count) : TopkResult{logits, {}};
  const Tensor wide = asDType(kept, wideDType(dtype));
  const Tensor shifted = temperature == 1 ? wide : (wide - max(wide, {-1, true})) / std::max(temperature, 1e-30);
  const Tensor sums = cumulativeSum((softmax(shifted) * 0x1p30).to(DType::Int64), -1);
  Tensor total = sums.slice(-1, {.start = -1});
  if (topP < 1) {
    const Tensor wanted = bitwiseRightShift(total * std::llround(topP * 0x1p31), 31);
    total = min(where(sums >= maximum(wanted, 1), sums, total), {-1, true});
  }
  const Tensor bits = splitMix(rowSeeds.to(DType::UInt64), rowPositions.to(DType::UInt64));
  const Tensor target =
      bitwiseRightShift(bitwiseRightShift(bits, 32).to(DType::Int64).unsqueeze(rows.size()) * total, 32);
  const Tensor drawn = argmax(sums > target, {-1, true});
  return (ranks ? takeAlongAxis(choices, drawn, -1) : drawn).view(rows);
}

}  // namespace tenon
