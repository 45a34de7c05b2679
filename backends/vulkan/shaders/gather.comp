// The walk is kernels::indexLoop, in units of kBytes.

#include "common.glsl"
#include "fault.glsl"
#include "walk.glsl"

layout(constant_id = 3) const uint kBytes = 1;

layout(scalar, binding = 0) uniform GatherArguments {
  uint64_t items;
  uint64_t indices;
  uint64_t table;
  int64_t extent;
  int64_t step;
  FaultSite site;
  Walk walk;
} args;

void main() {
  if (invocation() >= args.walk.count) return;
  const i64vec3 at = offsetsAt(args.walk, invocation());
  int64_t index = loadIndex(args.indices, at[1]);
  Words words = kNoWords;
  if (resolveIndex(index, args.extent, args.site)) words = loadWords(args.table + uint64_t((at[2] + index * args.step) * kBytes), kBytes);
  storeWords(args.items + uint64_t(at[0] * kBytes), kBytes, words);
}
