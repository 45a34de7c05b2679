// A scatter finds each item's entry, sorts the items by those, and gives each entry to one thread. So repeated indices
// count in their order, with no atomics. The walk is kernels::indexLoop.
// Variants: FLOAT32 FLOAT64 INT64

#include "common.glsl"
#include "cast.glsl"
#include "fault.glsl"
#include "number.glsl"
#include "walk.glsl"

layout(constant_id = 3) const uint kPhase = 0;
layout(constant_id = 4) const uint kDType = 0;

const uint kFindsEntries = 0;
const uint kWritesEntries = 1;
const uint kAddsToEntries = 2;

layout(scalar, binding = 0) uniform ScatterArguments {
  uint64_t items;
  uint64_t indices;
  uint64_t table;
  uint64_t entries;
  uint64_t order;
  int64_t extent;
  int64_t step;
  FaultSite site;
  Walk walk;
} args;

const int64_t kNowhere = 1L << 63;

uint itemAt(const uint rank) { return uint(loadIndex(args.order, rank)); }
int64_t entryAt(const uint rank) { return rank < args.walk.count ? loadIndex(args.entries, itemAt(rank)) : kNowhere; }

void main() {
  uint rank = invocation();
  if (rank >= args.walk.count) return;
  if (kPhase == kFindsEntries) {
    const i64vec3 at = offsetsAt(args.walk, rank);
    int64_t index = loadIndex(args.indices, at[1]);
    const bool isInRange = resolveIndex(index, args.extent, args.site);
    storeBits(args.entries, rank, kInt64, uint64_t(isInRange ? at[2] + index * args.step : kNowhere));
    return;
  }
  const int64_t entry = entryAt(rank);
  if (entry == kNowhere || entry == entryAt(kPhase == kWritesEntries ? rank + 1 : rank - 1)) return;
  if (kPhase == kWritesEntries) {
    storeBits(args.table, entry, kDType, loadBits(args.items, offsetsAt(args.walk, itemAt(rank))[0], kDType));
    return;
  }
  Number sum = loadNumber(args.table, entry, kDType);
  for (; entryAt(rank) == entry; ++rank) sum += loadNumber(args.items, offsetsAt(args.walk, itemAt(rank))[0], kDType);
  storeNumber(args.table, entry, kDType, sum);
}
