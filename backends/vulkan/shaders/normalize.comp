// Softmax and the norms. A team of threads holds a row in its registers, so that is read once.

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "float_team.glsl"

layout(constant_id = 5) const uint kKind = 0;
layout(constant_id = 6) const uint kHeld = 1;  ///< Packets, for each thread.

const uint kSoftmax = 0;
const uint kLogSoftmax = 1;
const uint kLayerNorm = 2;
const uint kRmsNorm = 3;

layout(scalar, binding = 0) uniform NormalizeArguments {
  uint64_t results;
  uint64_t x;
  uint64_t weight;
  uint64_t bias;
  uint rows;
  uint count;
  uint team;
  float epsilon;
} args;

uint placeOf(const uint packet) { return (packet * args.team + within(thread(), args.team)) * kWidth; }

void main() {
  const uint row = group() * over(kThreads, args.team) + over(thread(), args.team);
  const int64_t first = int64_t(min(row, args.rows - 1)) * args.count;
  const bool isSoftmax = kKind <= kLogSoftmax;
  Packet held[kHeld];
  [[unroll]] for (uint j = 0; j < kHeld; ++j) held[j] = loadPacket(args.x, first + min(placeOf(j), args.count - kWidth));

  // The maximum, or a first estimate of the mean.
  float center = isSoftmax ? -kInfinity : 0;
  if (kKind != kRmsNorm) {
    [[unroll]] for (uint j = 0; j < kHeld; ++j) {
      [[unroll]] for (uint i = 0; i < kWidth; ++i)
        center = isSoftmax ? max(center, held[j].at[i]) : center + (placeOf(j) < args.count ? held[j].at[i] : 0);
    }
    center = foldTeam(vec4(center, 0, 0, 0), isSoftmax ? kTakesMaximum : kAdds, 1, args.team).x;
    if (!isSoftmax) center = divide(center, float(args.count));
  }

  vec2 sums = vec2(0);
  [[unroll]] for (uint j = 0; j < kHeld; ++j) {
    vec2 part = vec2(0);
    [[unroll]] for (uint i = 0; i < kWidth; ++i) {
      precise float shifted = held[j].at[i] - center;
      const float term = !isSoftmax ? shifted : kDType == kFloat32 ? expOf(shifted) : exp(shifted);
      part += vec2(term, isSoftmax ? 0 : term * term);
      held[j].at[i] = kKind == kSoftmax ? term : shifted;
    }
    if (placeOf(j) < args.count) sums += part;
  }
  sums = foldTeam(vec4(sums, 0, 0), kAdds, 1, args.team).xy;

  const vec2 means = sums / float(args.count);
  const float shift = kKind == kLogSoftmax ? logOf(sums.x) : kKind == kLayerNorm ? means.x : 0;
  const float scale = kKind == kSoftmax ? divide(1.0, sums.x) : isSoftmax ? 1 : inversesqrt(reluOf(means.y - shift * shift) + args.epsilon);
  [[unroll]] for (uint j = 0; j < kHeld; ++j) {
    if (row >= args.rows || placeOf(j) >= args.count) continue;
    [[unroll]] for (uint i = 0; i < kWidth; ++i) held[j].at[i] = (held[j].at[i] - shift) * scale;
    if (!isSoftmax && args.weight != 0) {
      const Packet weights = loadPacket(args.weight, placeOf(j));
      [[unroll]] for (uint i = 0; i < kWidth; ++i) held[j].at[i] *= weights.at[i];
    }
    if (!isSoftmax && args.bias != 0) {
      const Packet biases = loadPacket(args.bias, placeOf(j));
      [[unroll]] for (uint i = 0; i < kWidth; ++i) held[j].at[i] += biases.at[i];
    }
    storePacket(args.results, first + placeOf(j), held[j]);
  }
}
