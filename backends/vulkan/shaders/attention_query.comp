// Attention with a workgroup for each query, or for each split of its keys. A few lanes share a key, and keep a running
// softmax of the keys that fall to them. With kAppends it first rotates the token and writes it into the cache.

#include "common.glsl"
#include "cast.glsl"
#include "fault.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "float_team.glsl"
#include "heads.glsl"
#include "attention.glsl"

layout(constant_id = 8) const uint kLanes = 1;  ///< No more than a subgroup has.
layout(constant_id = 9) const uint kHeld = 1;   ///< The packets of a head that a lane takes.
layout(constant_id = 10) const uint kInFlight = 1;
layout(constant_id = 11) const bool kAppends = false;

const uint kRoom = kLanes * kHeld * kWidth;
const uint kTeams = kThreads / kLanes;

shared float token[3][kRoom];  // The query, the new key and the new value.
shared float subgroupSums[kThreads / kSubgroup][kRoom];

uint placeOf(const uint packet) { return (packet * kLanes + thread() % kLanes) * kWidth; }

Packet tokenPacket(const uint part, const uint packet) {
  Packet x = kZeros;
  [[unroll]] for (uint i = 0; i < kWidth; ++i) x.at[i] = token[part][placeOf(packet) + i];
  return x;
}

float rotatedAndRounded(const uint64_t head, const uint i, const uint item) {
  return widened(narrowed(rotated(head, i, args.cosines, args.sines, args.pairs, item, 0)), 0, kDType);
}

void main() {
  uint item = group();
  const uint split = peel(item, args.splits);
  const uint query = peel(item, args.queryBlocks);
  const uint head = peel(item, args.heads);
  const uint keyHead = keyHeadOf(head);
  const uint64_t keys = lineOf(args.keys, item, keyHead, 0, kDType);
  const uint64_t values = lineOf(args.values, item, keyHead, 0, kDType);
  const uint64_t mask = lineOf(args.mask, item, head, query, kMaskDType);
  const uvec2 range = keysOf(query, keysInUse(item));
  const uint share = (max(range.y, range.x) - range.x + args.splits.value - 1) / args.splits.value;
  const uint begin = range.x + split * share;
  const uint end = min(begin + share, range.y);
  const int64_t start = kAppends ? loadIndex(args.starts, item * args.startStride) : -1;

  for (uint i = thread(); i < kRoom; i += kThreads) {
    const uint64_t line = lineOf(args.queries, item, head, query, kDType);
    token[0][i] = i >= args.keyWidth ? 0 : kAppends ? rotatedAndRounded(line, i, item) : loadFloat(line, i, kDType);
    if (!kAppends) continue;
    token[1][i] = i < args.keyWidth ? rotatedAndRounded(lineOf(args.newKey, item, keyHead, 0, kDType), i, item) : 0;
    token[2][i] = i < args.valueWidth ? loadFloat(lineOf(args.newValue, item, keyHead, 0, kDType), i, kDType) : 0;
    if (split != 0 || head != keyHead * args.headsForEachKey.value) continue;
    if (start < 0 || start >= args.keyCount) {
      reportBadIndex(args.site, start, args.keyCount);
    } else {
      if (i < args.keyWidth) storeFloat(keys, start * args.keys.strides[2] + i, token[1][i]);
      if (i < args.valueWidth) storeFloat(values, start * args.values.strides[2] + i, token[2][i]);
    }
  }
  barrier();

  Packet own[kHeld];
  Packet sums[kHeld];
  [[unroll]] for (uint j = 0; j < kHeld; ++j) own[j] = tokenPacket(0, j), sums[j] = kZeros;
  float maximum = -kInfinity;
  float total = 0;
  for (uint first = begin; first < end; first += kTeams * kInFlight) {
    Words fetchedKeys[kInFlight * kHeld];
    Words fetchedValues[kInFlight * kHeld];
    float scores[kInFlight];
    [[unroll]] for (uint n = 0; n < kInFlight; ++n) {
      const uint key = first + n * kTeams + thread() / kLanes;
      scores[n] = key < end ? maskAt(mask, key) : -kInfinity;
      [[unroll]] for (uint j = 0; j < kHeld; ++j) {
        Words fetchedKey = kNoWords;
        Words fetchedValue = kNoWords;
        if (kAppends && key == start) {  // The cache may not have it yet.
          fetchedKey = wordsOf(tokenPacket(1, j));
          fetchedValue = wordsOf(tokenPacket(2, j));
        } else if (key < end) {
          if (placeOf(j) < args.keyWidth) fetchedKey = fetchPacket(keys, key * args.keys.strides[2] + placeOf(j));
          if (placeOf(j) < args.valueWidth) fetchedValue = fetchPacket(values, key * args.values.strides[2] + placeOf(j));
        }
        fetchedKeys[n * kHeld + j] = fetchedKey;
        fetchedValues[n * kHeld + j] = fetchedValue;
      }
    }
    const float before = maximum;
    [[unroll]] for (uint n = 0; n < kInFlight; ++n) {
      float product = 0;
      [[unroll]] for (uint j = 0; j < kHeld; ++j) product = addProducts(product, own[j], packetOf(fetchedKeys[n * kHeld + j]));
      [[unroll]] for (uint gap = 1; gap < kLanes; gap *= 2) product += subgroupShuffleXor(product, gap);
      scores[n] = scoreOf(product, scores[n]);
      maximum = max(maximum, scores[n]);
    }
    const float decay = weightOf(before, maximum);
    total *= decay;
    [[unroll]] for (uint i = 0; i < kHeld * kWidth; ++i) sums[i / kWidth].at[i % kWidth] *= decay;
    [[unroll]] for (uint n = 0; n < kInFlight; ++n) {
      if (scores[n] == -kInfinity) continue;
      const float weight = weightOf(scores[n], maximum);
      total += weight;
      [[unroll]] for (uint j = 0; j < kHeld; ++j) {
        const Packet value = packetOf(fetchedValues[n * kHeld + j]);
        [[unroll]] for (uint i = 0; i < kWidth; ++i) sums[j].at[i] = fma(weight, value.at[i], sums[j].at[i]);
      }
    }
  }

  const float greatest = foldTeam(vec4(maximum, 0, 0, 0), kTakesMaximum, kLanes, kTeams).x;
  const float decay = weightOf(maximum, greatest);
  [[unroll]] for (uint i = 0; i < kHeld * kWidth; ++i) {
    float sum = sums[i / kWidth].at[i % kWidth] * decay;
    [[unroll]] for (uint gap = kLanes; gap < kSubgroup; gap *= 2) sum += subgroupShuffleXor(sum, gap);
    if (gl_SubgroupInvocationID < kLanes) subgroupSums[gl_SubgroupID][placeOf(i / kWidth) + i % kWidth] = sum;
  }
  total = foldTeam(vec4(total * decay, 0, 0, 0), kAdds, kLanes, kTeams).x;
  barrier();
  const int64_t partial = int64_t(group()) * (args.valueWidth + 2);
  for (uint i = thread(); i < args.valueWidth; i += kThreads) {
    float sum = 0;
    for (uint other = 0; other < kThreads / kSubgroup; ++other) sum += subgroupSums[other][i];
    if (args.partials != 0) storeBits(args.partials, partial + i, kFloat32, floatBitsToUint(sum));
    else storeFloat(lineOf(args.results, item, head, query, kDType), i, total == 0 ? args.fullyMaskedResult : sum / total);
  }
  if (args.partials != 0 && thread() < 2) storeBits(args.partials, partial + args.valueWidth + thread(), kFloat32, floatBitsToUint(thread() == 0 ? greatest : total));
}
