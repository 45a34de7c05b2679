// A thread runs along one chunk of the middle axis of [outer, count, inner]. It writes the chunk's total, or else the
// running sums, from the sum of the totals before.
// Variants: FLOAT32 FLOAT64 INT64

#include "common.glsl"
#include "cast.glsl"
#include "number.glsl"

layout(constant_id = 3) const uint kTo = 0;
layout(constant_id = 4) const uint kFrom = 0;
layout(constant_id = 5) const bool kWritesTotals = false;

const uint kCumsumChunk = 32;

layout(scalar, binding = 0) uniform CumsumArguments {
  uint64_t results;
  uint64_t x;
  uint64_t carries;
  int64_t count;
  uint threads;
  Divisor inner;
  Divisor chunks;
} args;

void main() {
  uint outer = invocation();
  if (outer >= args.threads) return;
  const uint column = peel(outer, args.inner);
  const int64_t begin = int64_t(peel(outer, args.chunks)) * kCumsumChunk;
  const uint steps = uint(min(args.count - begin, int64_t(kCumsumChunk)));
  const Number carry = kWritesTotals || begin == 0 ? Number(0) : loadNumber(args.carries, invocation() - args.inner.value, kNumber);
  Number sum = Number(0);
  for (uint step = 0; step < steps; ++step) {
    const int64_t at = (outer * args.count + begin + step) * args.inner.value + column;
    sum += loadNumber(args.x, at, kFrom);
    if (!kWritesTotals) storeNumber(args.results, at, kTo, carry + sum);
  }
  if (kWritesTotals) storeNumber(args.results, invocation(), kNumber, sum);
}
