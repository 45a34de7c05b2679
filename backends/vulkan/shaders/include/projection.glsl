// kernels::Projections: products of a few rows, which are bound by reading the weights. A team of threads splits the
// depth of four neighbouring outputs. The norm's scale is found on the way, and applied to the sums.

layout(constant_id = 6) const uint kRows = 1;
layout(constant_id = 8) const bool kIsGated = false;
layout(constant_id = 9) const bool kNormalizes = false;
layout(constant_id = 10) const bool kHasNormWeight = false;

const uint kSides = kIsGated ? 2 : 1;

struct Projection {
  Panels weight;  ///< A plain matrix has `codes` alone.
  int64_t weightStride;
  uint64_t bias;
  uint64_t results;
  uint outputs;
  uint firstGroup;
};

layout(scalar, binding = 0) uniform ProjectArguments {
  Projection products[3];
  uint64_t x;
  uint64_t normWeight;
  uint64_t residual;
  int64_t rowStride;
  uint rows;
  uint depth;
  uint team;
  float epsilon;
  Divisor rowBlocks;
} args;

uint which;  // The product that this workgroup has a part of.
uint top;
uint feature;
vec4 sums[kSides * kRows];
vec4 squares;

/// Finds the work of the `team`th team of this workgroup.
void begin(const uint team) {
  uint unit = group();
  top = peel(unit, args.rowBlocks) * kRows;
  which = uint(unit >= args.products[1].firstGroup) + uint(unit >= args.products[2].firstGroup);
  feature = ((unit - args.products[which].firstGroup) * over(kThreads, args.team) + team) * 4;
  [[unroll]] for (uint i = 0; i < sums.length(); ++i) sums[i] = vec4(0);
  squares = vec4(0);
}

/// A packet of a row, times the norm's weights. Past the depth it is 0.
Packet loadInputs(const uint row, const uint at) {
  const uint place = min(at, args.depth - kWidth);
  const Words fetched = fetchPacket(args.x, min(top + row, args.rows - 1) * args.rowStride + place);
  Packet x = packetOf(at < args.depth ? fetched : kNoWords);
  Packet weights = kZeros;
  if (kHasNormWeight) weights = loadPacket(args.normWeight, place);
  if (kNormalizes) squares[row] = addProducts(squares[row], x, x);
  [[unroll]] for (uint i = 0; i < kWidth && kHasNormWeight; ++i) x.at[i] *= weights.at[i];
  return x;
}

/// The team's threads lie `stride` apart, and this is the `member`th. Its first four each store one output.
void finish(const uint stride, const uint member) {
  const uint mine = feature + member;
  const uint outputs = args.products[which].outputs;
  const bool stores = member < 4 && mine < outputs;
  vec2 biases = vec2(0);
  vec4 residuals = vec4(0);
  [[unroll]] for (uint side = 0; side < kSides; ++side) {
    if (stores && args.products[which + side].bias != 0) biases[side] = loadFloat(args.products[which + side].bias, mine, kDType);
  }
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    if (stores && which == 0 && args.residual != 0 && top + row < args.rows) residuals[row] = loadFloat(args.residual, int64_t(top + row) * outputs + mine, kDType);
  }
  const vec4 scales = kNormalizes ? inversesqrt(foldTeam(squares, kAdds, stride, args.team) / float(args.depth) + args.epsilon) : vec4(1);
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    vec2 totals = biases;
    [[unroll]] for (uint side = 0; side < kSides; ++side) totals[side] += foldTeam(sums[row * kSides + side], kAdds, stride, args.team)[member % 4] * scales[row];
    const float result = which == 0 ? activated(totals.x + residuals[row]) : totals.x;
    if (stores && top + row < args.rows) storeFloat(args.products[which].results, int64_t(top + row) * outputs + mine, kIsGated ? result * totals.y : result);
  }
}
