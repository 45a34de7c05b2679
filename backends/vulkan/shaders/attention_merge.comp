// Joins the splits of attention_query.comp. A workgroup takes a query.

#include "common.glsl"
#include "cast.glsl"
#include "fault.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "heads.glsl"
#include "attention.glsl"

float partialOf(const uint split, const uint i) {
  return loadFloat(args.partials, (int64_t(group()) * args.splits.value + split) * (args.valueWidth + 2) + i, kFloat32);
}

void main() {
  uint item = group();
  const uint query = peel(item, args.queryBlocks);
  const uint head = peel(item, args.heads);
  float greatest = -kInfinity;
  for (uint split = 0; split < args.splits.value; ++split) greatest = max(greatest, partialOf(split, args.valueWidth));
  for (uint i = thread(); i < args.valueWidth; i += kThreads) {
    vec2 sums = vec2(0);
    for (uint split = 0; split < args.splits.value; ++split)
      sums += weightOf(partialOf(split, args.valueWidth), greatest) * vec2(partialOf(split, i), partialOf(split, args.valueWidth + 1));
    storeFloat(lineOf(args.results, item, head, query, kDType), i, sums.y == 0 ? args.fullyMaskedResult : sums.x / sums.y);
  }
}
