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

  const Tensor heads = x.view({1, 1, 2, 2});
  const Tensor one = tensor({1});
  const AttentionOptions limits{.mask = x >= 0, .causal = true, .scale = 1, .lengths = one, .window = 2, .softCap = 5};
  is(sum(attention(heads, heads, heads, limits)), 3);
  is(sum(rotaryEmbedding(heads, zeros({2, 1}), ones({2, 1}), {.interleaved = true})[0][0][0]), -3);
  sliceUpdate(x, ones({1, 2}), one, 0);
  is(sum(x), 5);
  is(sampleLogits(x[0], one[0], one[0], {.temperature = 0.5, .topK = 2, .topP = 0.5}), 1);
}
