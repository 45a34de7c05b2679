#include <cmath>

#include <tenon/creation.hpp>
#include <tenon/kernels/search.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>
#include <tenon/ops/reduce.hpp>
#include <tenon/ops/search.hpp>
#include <tenon/ops/sort.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/recorder.hpp"
#include "ops/promotion.hpp"

namespace tenon {
namespace {

Tensor lowCorners(const Tensor& boxes) { return boxes.slice(-1, {.stop = 2}); }
Tensor highCorners(const Tensor& boxes) { return boxes.slice(-1, {.start = 2}); }

/// Each round keeps the best candidate that is left in every list.
Tensor composeNms(Tensor isLeft, const Tensor& boxes, double threshold, std::int64_t maxCount) {
  const auto areaOf = [](const Tensor& sides) { return prod(maximum(sides, 0).to(DType::Float64), {-1}); };
  const Tensor areas = areaOf(highCorners(boxes) - lowCorners(boxes));
  const Tensor places = arange(boxes.size(1), {.device = boxes.device()});
  Tensor isKept = zeros(isLeft.shape(), {DType::Bool, boxes.device()});
  for (std::int64_t round = 0; round < maxCount && any(isLeft).item<bool>(); ++round) {
    const Tensor place = argmax(isLeft, {1, true});
    const Tensor best = takeAlongAxis(boxes, place.unsqueeze(2), 1);
    const Tensor shared =
        areaOf(minimum(highCorners(best), highCorners(boxes)) - maximum(lowCorners(best), lowCorners(boxes)));
    const Tensor overlaps = (shared / (takeAlongAxis(areas, place, 1) + areas - shared)).to(boxes.dtype());
    isKept = isKept | (isLeft & (places == place));
    isLeft = isLeft & (places > place) & ~(overlaps > threshold);
  }
  return isKept;
}

}  // namespace

Tensor nms(const Tensor& boxes, const Tensor& scores, double iouThreshold, const NmsOptions& options) {
  constexpr std::string_view kOp = kernels::Nms::name;
  detail::refuseWhileRecording(kOp);
  requireSameDevice(kOp, boxes, scores);
  if (scores.rank() == 0 || boxes.rank() < 2 || boxes.size(-1) != 4 || boxes.size(-2) != scores.size(-1)) {
    fail<ShapeError>(kOp, "the boxes are {} and the scores {}; they must be [..., count, 4] and [..., count]",
                     boxes.shape(), scores.shape());
  }
  Shape shape = scores.shape();
  shape.append(4);
  requireBroadcast(kOp, boxes.shape(), shape);
  if (!(iouThreshold >= 0 && iouThreshold <= 1))
    fail<ValueError>(kOp, "the threshold of intersection over union is {}, not from 0 to 1", iouThreshold);
  const std::int64_t maxCount = options.maxCount.value_or(INT64_MAX);
  if (maxCount < 0) fail<ValueError>(kOp, "the most to keep is {}", maxCount);
  const auto wideOf = [&](const Tensor& x) {
    return asDType(x, wideDType(workingDType(kOp, kernels::Domain::Floats, x.dtype())));
  };

  const Tensor given = wideOf(boxes);
  const Tensor marks = wideOf(scores);
  const Tensor isCandidate = options.scoreThreshold ? marks > *options.scoreThreshold : ~isnan(marks);
  const Tensor counts = sum(isCandidate, {-1}).view({-1, 1});
  const auto most = scores.size() > 0 && maxCount > 0 ? max(counts).item<std::int64_t>() : 0;
  if (most == 0) return empty({0}, {DType::Int64, scores.device()});

  // The smallest of these come first, and NaN, which stands for the rest, last.
  const Tensor order = topk(where(isCandidate, -marks, NAN), most, {.largest = false}).indices;
  const Tensor picked = takeAlongAxis(given.expand(shape), order.unsqueeze(order.rank()), -2).view({-1, most, 4});
  const Tensor sorted =
      concat({minimum(lowCorners(picked), highCorners(picked)), maximum(lowCorners(picked), highCorners(picked))}, -1);
  const TensorOptions here{.device = scores.device()};
  Tensor isKept = arange(most, here) < counts;
  if (!backend::tryDispatch<kernels::Nms, backend::Otherwise::BaseOrCompose>(sorted.dtype(), isKept, sorted,
                                                                             iouThreshold, maxCount))
    isKept = composeNms(isKept, sorted, iouThreshold, maxCount);
  const Tensor positions = order.view({-1, most}) + arange(0, scores.size(), scores.size(-1), here).unsqueeze(1);
  return take(positions.view({-1}), nonzero(isKept.view({-1}))[0], 0);
}

}  // namespace tenon
