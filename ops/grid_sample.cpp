#include <utility>
#include <vector>

#include <tenon/creation.hpp>
#include <tenon/kernels/grid_sample.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "ops/promotion.hpp"
#include "ops/spatial.hpp"

namespace tenon {
namespace {

/// One element for each point, as [batch, 1, points].
struct GridTap {
  Tensor place;
  Tensor weight;
  Tensor isInside;
};

/// As `GridSampler` finds them.
std::vector<GridTap> composeTaps(const Tensor& coordinates, std::int64_t extent, const GridSampleOptions& options) {
  const auto length = static_cast<double>(extent);
  const auto padded = [&](Tensor at) {
    if (options.padding == GridPadding::Zeros) return at;
    if (options.padding == GridPadding::Reflection && extent > 1) {
      const double margin = options.alignCorners ? 0 : 0.5;
      const double span = length - 1 + 2 * margin;
      const Tensor phase = abs(at + margin) % (2 * span);
      at = minimum(phase, 2 * span - phase) - margin;
    }
    return clip(at, 0, length - 1);
  };
  const Tensor exact = coordinates.to(DType::Float64) * ((options.alignCorners ? length - 1 : length) / 2);
  Tensor at = asDType(exact + (length - 1) / 2, coordinates.dtype());
  const Tensor isFinite = ~(isinf(at) | isnan(at));
  if (options.mode != GridMode::Cubic) at = padded(at);
  const Tensor first = floor(at);
  const Tensor share = at - first;
  std::vector<GridTap> taps;
  const auto add = [&](const Tensor& place, const Tensor& weight) {
    const Tensor isInside = isFinite & (place >= 0) & (place <= length - 1);
    taps.push_back({minimum(where(isInside, place, 0).to(DType::Int64), extent - 1), weight, isInside});
  };
  switch (options.mode) {
    case GridMode::Nearest: add(round(at), ones({}, {at.dtype(), at.device()})); break;
    case GridMode::Linear: add(first, 1 - share), add(first + 1, share); break;
    case GridMode::Cubic:
      add(padded(first - 1), kernels::cubicFar(share + 1));
      add(padded(first), kernels::cubicNear(share));
      add(padded(first + 1), kernels::cubicNear(1 - share));
      add(padded(first + 2), kernels::cubicFar(2 - share));
  }
  return taps;
}

Tensor composeGridSample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  std::vector<GridTap> taps = composeTaps(grid.select(2, -1).unsqueeze(1), x.size(2), options);
  for (int axis = 3; axis < x.rank(); ++axis) {
    const std::vector<GridTap> inner = composeTaps(grid.select(2, 1 - axis).unsqueeze(1), x.size(axis), options);
    for (const GridTap& a : std::exchange(taps, {})) {
      for (const GridTap& b : inner)
        taps.push_back({a.place * x.size(axis) + b.place, a.weight * b.weight, a.isInside & b.isInside});
    }
  }
  const Tensor table = x.reshape({x.size(0), x.size(1), -1});
  Tensor total;
  for (const auto& [place, weight, isInside] : taps) {
    const Tensor term = where(isInside, takeAlongAxis(table, place, 2) * weight, 0);
    total = total.defined() ? add(total, term, total) : term;
  }
  return total;
}

}  // namespace

Tensor gridSample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  constexpr std::string_view kOp = kernels::GridSample::name;
  requireSameDevice(kOp, x, grid);
  const Shape lengths = spatialShape(kOp, x);
  if (grid.rank() != x.rank() || grid.size(0) != x.size(0) || grid.size(-1) != lengths.size()) {
    fail<ShapeError>(kOp, "x is {} and the grid {}, which must be [batch, ..., {}] with as many axes", x.shape(),
                     grid.shape(), lengths.size());
  }
  if (lengths.product() == 0) fail<ShapeError>(kOp, "x is {}, which has an empty spatial axis", x.shape());
  static_cast<void>(workingDType(kOp, kernels::Domain::Floats, grid.dtype()));
  const Tensor image = asDType(x, workingDType(kOp, kernels::Domain::Floats, x.dtype()));
  Tensor result = makeImageLike(image, x.size(1), {grid.shape().begin() + 1, grid.shape().end() - 1});
  if (result.size() == 0) return result;
  Tensor out = result.view({x.size(0), x.size(1), -1});
  const Tensor points = asDense(grid, wideDType(out.dtype())).view({x.size(0), -1, lengths.size()});
  if (!backend::tryDispatch<kernels::GridSample>(out.dtype(), out, image, points, options))
    out.copyCast(composeGridSample(image, points, options));
  return result;
}

}  // namespace tenon
