// A thread makes one element.

#include "common.glsl"
#include "packet.glsl"
#include "heads.glsl"

layout(scalar, binding = 0) uniform RotaryArguments {
  Heads results;
  Heads x;
  Heads cosines;
  Heads sines;
  uint pairs;
  uint threads;
  Divisor heads;
  Divisor places;
  Divisor width;
} args;

void main() {
  uint item = invocation();
  if (item >= args.threads) return;
  const uint i = peel(item, args.width);
  const uint place = peel(item, args.places);
  const uint head = peel(item, args.heads);
  const float value = rotated(lineOf(args.x, item, head, place, kDType), i, args.cosines, args.sines, args.pairs, item, place);
  storeFloat(lineOf(args.results, item, head, place, kDType), i, value);
}
