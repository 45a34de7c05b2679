// One pass of a reduction of [outer, count, inner]. A team of threads folds one chunk of the middle axis for a few
// columns. If there are several chunks, it leaves their states for another pass.
// Variants: FLOAT32 FLOAT64 INT64

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"
#include "number.glsl"

layout(constant_id = 3) const uint kOp = 0;
layout(constant_id = 4) const uint kFrom = 0;
layout(constant_id = 5) const uint kTo = 0;
layout(constant_id = 6) const bool kIsUnsigned = false;
layout(constant_id = 7) const bool kIsFirst = false;
layout(constant_id = 8) const bool kIsLast = false;
layout(constant_id = 9) const uint kWidth = 1;
layout(constant_id = 10) const bool kPacksCount = false;  ///< Packets lie along the middle axis, as `inner` is 1.

// In the order of kernels::Reductions.
const uint kSum = 0;
const uint kMean = 1;
const uint kVar = 2;
const uint kStd = 3;
const uint kLogSumExp = 4;
const uint kProd = 5;
const uint kMin = 6;
const uint kMax = 7;
const uint kArgMin = 8;
const uint kArgMax = 9;
const uint kAny = 10;
const uint kAll = 11;

/// Steps and columns count packets.
layout(scalar, binding = 0) uniform ReduceArguments {
  uint64_t results;
  uint64_t resultIndices;
  uint64_t x;
  uint64_t indices;
  uint64_t centers;
  uint64_t divisor;  ///< A Number's bits.
  int64_t steps;
  uint columns;
  uint chunk;
  uint teams;
  uint across;  ///< A team's threads along the columns, and along the middle axis.
  uint down;
  Divisor columnBlocks;
  Divisor chunks;
} args;

const bool kHasIndex = kOp == kArgMin || kOp == kArgMax;
const bool kSeeksGreatest = kOp == kMax || kOp == kArgMax || kOp == kAny;
const uint kInFlight = kWidth > 1 ? 4 : 1;
const uint kWorking = kIsUnsigned ? kUInt64 : kNumber;

struct State {
  Number value;
  int64_t index;
};

#ifdef INT64
bool isNan(const Number x) { return false; }
bool isLess(const Number a, const Number b) { return kIsUnsigned ? uint64_t(a) < uint64_t(b) : a < b; }
Number worst() { return Number(kSeeksGreatest ? 0UL : ~0UL) ^ (kIsUnsigned ? 0L : 1L << 63); }
#else
bool isNan(const Number x) { return isnan(x); }
bool isLess(const Number a, const Number b) { return a < b; }
Number worst() { return Number(kSeeksGreatest ? -kInfinity : kInfinity); }
#endif

State identity() { return State(kOp < kProd ? Number(0) : kOp == kProd ? Number(1) : worst(), int64_t(~0UL >> 1)); }

/// Packets have a dtype that widens by itself.
Number elementAt(const Words words, const uint i) {
#ifdef FLOAT32
  return widened(words, i, kFrom);
#else
  const uint64_t bits = elementOf(words, i, itemSize(kFrom));
  return numberOf(kFrom == kBool ? uint64_t(bits != 0) : uint64_t(extended(bits, kFrom)));
#endif
}

Number lift(const Number x, const Number center) {
#ifndef INT64
  if (kOp == kVar || kOp == kStd) return (x - center) * (x - center);
  if (kOp == kLogSumExp) return expOf(x - center);
#endif
  return kOp >= kAny ? Number(x != 0) : x;
}

State combine(const State a, const State b, const uint op) {
  if (op <= kProd) return State(op == kProd ? a.value * b.value : a.value + b.value, 0L);
  const bool ties = a.value == b.value || (isNan(a.value) && isNan(b.value));
  const bool isBetter = isNan(a.value) || (kSeeksGreatest ? isLess(b.value, a.value) : isLess(a.value, b.value));
  const bool takesFirst = kHasIndex && ties ? a.index < b.index : isBetter;
  return State(takesFirst ? a.value : b.value, kHasIndex ? (takesFirst ? a.index : b.index) : 0L);
}

State exchange(const State state, const uint gap) {
  const uint64_t index = kHasIndex ? pack64(subgroupShuffleXor(unpack32(uint64_t(state.index)), gap)) : 0;
  return State(numberOf(pack64(subgroupShuffleXor(unpack32(bitsOfNumber(state.value)), gap))), int64_t(index));
}

Number finish(const Number folded, const Number center) {
#ifndef INT64
  if (kOp == kMean || kOp == kVar) return divide(folded, numberOf(args.divisor));
  if (kOp == kStd) return squareRoot(divide(folded, numberOf(args.divisor)));
  if (kOp == kLogSumExp) return isinf(center) ? center : center + logOf(folded);
#endif
  return folded;
}

#include "team.glsl"

void main() {
  const uint team = group() * over(kThreads, args.across * args.down) + over(thread(), args.across * args.down);
  uint outer = min(team, args.teams - 1);
  const uint wanted = peel(outer, args.columnBlocks) * args.across + within(thread(), args.across);
  const uint column = min(wanted, args.columns - 1);
  const uint chunk = peel(outer, args.chunks);
  const uint down = within(over(thread(), args.across), args.down);
  const int64_t begin = int64_t(chunk) * args.chunk;
  const uint steps = uint(min(args.steps - begin, int64_t(args.chunk)));
  const uint results = kPacksCount ? 1 : kWidth;

  const int64_t firstResult = (int64_t(outer) * args.columns + column) * results;
  const bool hasCenter = kOp >= kVar && kOp <= kLogSumExp;
  State states[kWidth];
  Number centers[kWidth];
  [[unroll]] for (uint i = 0; i < kWidth; ++i) {
    states[i] = identity();
    centers[i] = hasCenter ? numberOf(loadBits(args.centers, firstResult + i % results, kNumber)) : Number(0);
  }
  const int64_t first = ((outer * args.steps + begin) * args.columns + column) * kWidth;
  for (uint step = down; step < steps; step += args.down * kInFlight) {
    Words fetched[kInFlight];
    [[unroll]] for (uint j = 0; j < kInFlight; ++j) {
      const int64_t at = first + int64_t(min(step + j * args.down, steps - 1)) * (args.columns * kWidth);
      fetched[j] = loadWords(addressOf(args.x, at, kFrom), kWidth * itemSize(kFrom));
    }
    Number single;
    if (kWidth == 1) single = numberOf(convert(elementOf(fetched[0], 0, itemSize(kFrom)), kFrom, kWorking));
    [[unroll]] for (uint n = 0; n < kInFlight * kWidth; ++n) {
      const uint i = n % kWidth;
      const uint taken = step + n / kWidth * args.down;
      const Number x = kWidth == 1 ? single : elementAt(fetched[n / kWidth], i);
      int64_t index = kPacksCount ? (begin + taken) * kWidth + i : begin + taken;
      if (kHasIndex && !kIsFirst) index = loadIndex(args.indices, first + int64_t(min(taken, steps - 1)) * args.columns * kWidth + i);
      if (taken < steps) states[i] = combine(states[i], State(kIsFirst ? lift(x, centers[i]) : x, index), kOp);
    }
  }

  [[unroll]] for (uint i = results; i < kWidth; ++i) states[0] = combine(states[0], states[i], kOp);
  [[dont_unroll]] for (uint i = 0; i < results; ++i) {
    const State state = foldTeam(states[0], kOp, args.across, args.down);
    const Number center = centers[0];
    [[unroll]] for (uint k = 1; k < results; ++k) states[k - 1] = states[k], centers[k - 1] = centers[k];  // No variable index.
    if (down != 0 || wanted != column || team >= args.teams) continue;
    const int64_t at = ((int64_t(outer) * args.chunks.value + chunk) * args.columns + column) * results + i;
    if (kHasIndex) storeBits(kIsLast ? args.results : args.resultIndices, at, kInt64, uint64_t(state.index));
    if (kHasIndex && kIsLast) continue;
    storeBits(args.results, at, kTo, convert(bitsOfNumber(kIsLast ? finish(state.value, center) : state.value), kWorking, kTo));
  }
}
