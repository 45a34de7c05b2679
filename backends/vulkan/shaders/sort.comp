// One pass of a merge sort, in which each element finds its own rank. The first pass counts within short runs, and each
// later one searches the neighbouring run. A run keeps no more elements than are wanted in the end.

#include "common.glsl"
#include "cast.glsl"

layout(constant_id = 3) const uint kDType = 0;
layout(constant_id = 4) const bool kIsFirst = false;

const uint kFirstRun = 64;

layout(scalar, binding = 0) uniform SortArguments {
  uint64_t keys;  ///< In the first pass, the values.
  uint64_t places;
  uint64_t sortedKeys;  ///< 0 in the last pass, whose places are the results.
  uint64_t sortedPlaces;
  uint64_t flip;  ///< All ones for a descending order.
  uint threads;
  uint run;  ///< The length of the runs that this pass makes.
  uint wanted;
  Divisor rowLength;
} args;

/// As kernels::sortKey orders them.
uint64_t keyAt(const uint at) {
  if (!kIsFirst) return loadBits(args.keys, at, kUInt64);
  const uint64_t bits = loadBits(args.keys, at, kDType);
  const uint64_t top = signBit(kDType);
  if (!isFloat(kDType)) return args.flip ^ (kDType == kBool ? uint64_t(bits != 0) : isSigned(kDType) ? bits ^ top : bits);
  return args.flip ^ (isNanBits(bits, kDType) ? ~0UL : bits > top ? ~bits & allBits(kDType) : bits | top);
}

uint keptFrom(const uint begin, const uint run) {
  return begin < args.rowLength.value ? min(min(args.rowLength.value - begin, run), args.wanted) : 0;
}

void main() {
  uint row = invocation();
  if (row >= args.threads) return;
  const uint place = peel(row, args.rowLength);
  const uint first = invocation() - place;
  const uint begin = place & -args.run;
  const uint64_t key = keyAt(invocation());
  uint rank = 0;
  if (kIsFirst) {
    for (uint other = begin; other < min(begin + args.run, args.rowLength.value); ++other) {
      const uint64_t theirs = keyAt(first + other);
      rank += uint(theirs < key || (theirs == key && other < place));
    }
  } else {
    const uint side = args.run / 2;
    const uint sibling = place & -side ^ side;
    if ((place & side - 1) >= args.wanted) return;
    for (uint end = keptFrom(sibling, side); rank < end;) {
      const uint middle = (rank + end) / 2;
      const uint64_t theirs = keyAt(first + sibling + middle);
      if (theirs < key || (theirs == key && sibling < place)) rank = middle + 1;
      else end = middle;
    }
    rank += place & side - 1;
  }
  if (rank >= args.wanted) return;
  const uint64_t origin = kIsFirst ? place : loadBits(args.places, invocation(), kUInt32);
  if (args.sortedKeys == 0) {
    storeBits(args.sortedPlaces, row * args.wanted + rank, kInt64, origin);
  } else {
    storeBits(args.sortedKeys, first + begin + rank, kUInt64, key);
    storeBits(args.sortedPlaces, first + begin + rank, kUInt32, origin);
  }
}
