// The ops that are new.

#include "../0.1/check.hpp"

using namespace tenon;

int main() {
  const Tensor half = tensor(0.5);
  is(tan(half), 0.5463);
  is(asin(half), 0.5236);
  is(acos(half), 1.0472);
  is(atan(half), 0.4636);
  is(sinh(half), 0.5211);
  is(cosh(half), 1.1276);
  is(asinh(half), 0.4812);
  is(acosh(tensor(2)), 1.3170);
  is(atanh(half), 0.5493);
  is(atan2(half, -1), 2.6779);

  const Tensor x = tensor({{0.0, 3.0}, {3.0, 0.0}});
  is(einsum("ij,ji", {x, x}), 18);
  is(nonzero(x).at({1, 0}), 1);
  const auto [values, indices, inverse, counts] = unique(x);
  is(values[1] + indices[1] + inverse.at({1, 0}) + counts[1], 7);
  is(nms(tensor({{0, 0, 2, 2}, {0, 0, 2, 2}}), x[0], 0.5, {.scoreThreshold = -1, .maxCount = 2})[0], 1);
  const GridSampleOptions options{.mode = GridMode::Linear, .padding = GridPadding::Border, .alignCorners = true};
  is(sum(gridSample(x.view({1, 1, 2, 2}), zeros({1, 1, 1, 2}), options)), 1.5);
}
