// float16 attention on cooperative matrices, with a running softmax. A subgroup takes kM queries, and the workgroup
// shares each tile of keys and values. Which lane holds which element of a matrix is the device's secret, so the scores
// pass through shared memory, where a few lanes take each query.

#include "common.glsl"
#include "cast.glsl"
#include "fault.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "heads.glsl"
#include "attention.glsl"
#include "matrices.glsl"

layout(constant_id = 8) const uint kRoom = 64;  ///< The width of a head, rounded up to whole matrices.
layout(constant_id = 9) const uint kTileKeys = 64;

// Lengths and starts in shared memory count packets of 16 bytes. Lines have a spare one, against bank conflicts.
const uint kQueries = kThreads / kSubgroup * kM;
const uint kHeadLine = kRoom / 8 + 1;
const uint kScoreLine = kTileKeys / 4 + 1;
const uint kWeightLine = kTileKeys / 8 + 1;
const uint kValueStart = kTileKeys * kHeadLine;
const uint kLanes = kSubgroup / kM;
const uint kShare = kTileKeys / kLanes;

shared uvec4 tiles[2 * kValueStart + kQueries * kScoreLine];

/// Copies `count` lines of a head, with zeros from line `end` on and past its width.
void stage(const uint to, const uint64_t from, const int64_t stride, const uint first, const uint end, const uint count, const uint width) {
  [[unroll]] for (uint step = 0; step < count * kRoom / 8; step += kThreads) {
    const uint line = (step + thread()) / (kRoom / 8);
    const uint packet = (step + thread()) % (kRoom / 8);
    uvec4 bits = uvec4(0);
    if (line < count && first + line < end && packet * 8 < width) bits = Bytes16(addressOf(from, (first + line) * stride + packet * 8, kFloat16)).bits;
    if (line < count) tiles[to + line * kHeadLine + packet] = bits;
  }
}

/// One packet of a query's sums, from the keys that it sees alone. A matrix product multiplies a hidden value by 0,
/// which does not clear a NaN.
Packet sumPlainly(const uint item, const uint head, const uint query, const uvec2 range, const float maximum, const uint at) {
  const uint64_t own = lineOf(args.queries, item, head, query, kFloat16);
  Packet sums = kZeros;
  for (uint key = range.x; key < range.y; ++key) {
    const float added = maskAt(lineOf(args.mask, item, head, query, kMaskDType), key);
    if (added == -kInfinity) continue;
    const uint64_t line = lineOf(args.keys, item, keyHeadOf(head), key, kFloat16);
    float product = 0;
    for (uint i = 0; i < args.keyWidth; ++i) product += loadFloat(own, i, kFloat16) * loadFloat(line, i, kFloat16);
    const float weight = weightOf(scoreOf(product, added), maximum);
    const Packet value = loadPacket(lineOf(args.values, item, keyHeadOf(head), key, kFloat16), at);
    [[unroll]] for (uint i = 0; i < 8; ++i) sums.at[i] += weight * value.at[i];
  }
  return sums;
}

void storeResults(const uint64_t line, const uint at, Packet sums, const float total) {
  [[unroll]] for (uint i = 0; i < 8; ++i) sums.at[i] = total == 0 ? args.fullyMaskedResult : sums.at[i] / total;
  storePacket(line, at, sums);
}

void main() {
  uint item = group();
  const uint top = peel(item, args.queryBlocks) * kQueries;
  const uint head = peel(item, args.heads);
  const uint keyHead = keyHeadOf(head);
  const uint query = top + thread() / kLanes;
  const uint lane = thread() % kLanes;
  const int inUse = keysInUse(item);
  const uvec2 own = keysOf(min(query, args.queryCount - 1), inUse);
  const uint end = keysOf(min(top + kQueries, args.queryCount) - 1, inUse).y;
  const uint64_t mask = lineOf(args.mask, item, head, min(query, args.queryCount - 1), kMaskDType);
  const uint scratch = 2 * kValueStart + gl_SubgroupID * kM * kScoreLine;  // The subgroup's own.
  const uint row = gl_SubgroupInvocationID / kLanes;

  stage(0, lineOf(args.queries, item, head, 0, kFloat16), args.queries.strides[2], top, args.queryCount, kQueries, args.keyWidth);
  barrier();
  LeftMatrix queries[kRoom / kK];
  [[unroll]] for (uint i = 0; i < queries.length(); ++i) coopMatLoad(queries[i], tiles, gl_SubgroupID * kM * kHeadLine + i * kK / 8, kHeadLine, kByRows);
  SumMatrix sums[kRoom / kN];
  [[unroll]] for (uint i = 0; i < sums.length(); ++i) sums[i] = SumMatrix(0);
  float maximum = -kInfinity;
  float total = 0;

  for (uint first = keysOf(top, inUse).x; first < end; first += kTileKeys) {
    barrier();
    stage(0, lineOf(args.keys, item, keyHead, 0, kFloat16), args.keys.strides[2], first, end, kTileKeys, args.keyWidth);
    stage(kValueStart, lineOf(args.values, item, keyHead, 0, kFloat16), args.values.strides[2], first, end, kTileKeys, args.valueWidth);
    barrier();
    [[unroll]] for (uint key = 0; key < kTileKeys; key += kN) {
      SumMatrix products = SumMatrix(0);
      [[unroll]] for (uint i = 0; i < queries.length(); ++i) {
        RightMatrix keys;
        coopMatLoad(keys, tiles, key * kHeadLine + i * kK / 8, kHeadLine, kByColumns);
        products = coopMatMulAdd(queries[i], keys, products);
      }
      coopMatStore(products, tiles, scratch + key / 4, kScoreLine, kByRows);
    }
    subgroupBarrier();

    float scores[kShare];
    const float before = maximum;
    [[unroll]] for (uint i = 0; i < kShare; ++i) {
      const uint key = first + lane * kShare + i;
      const float added = key >= own.x && key < own.y ? maskAt(mask, key) : -kInfinity;
      scores[i] = scoreOf(uintBitsToFloat(tiles[scratch + row * kScoreLine + lane * kShare / 4 + i / 4][i % 4]), added);
      maximum = max(maximum, scores[i]);
    }
    [[unroll]] for (uint gap = 1; gap < kLanes; gap *= 2) maximum = max(maximum, subgroupShuffleXor(maximum, gap));
    const float decay = weightOf(before, maximum);
    total *= decay;
    subgroupBarrier();
    for (uint i = lane; i < kN / 4; i += kLanes) tiles[scratch + row * kScoreLine + i] = uvec4(floatBitsToUint(decay));
    subgroupBarrier();
    SumMatrix factors;
    coopMatLoad(factors, tiles, scratch, kScoreLine, kByRows);
    [[unroll]] for (uint i = 0; i < sums.length(); ++i) {  // By elements, since lavapipe gets `*` of two matrices wrong.
      [[unroll]] for (int j = 0; j < factors.length(); ++j) sums[i][j] *= factors[j];
    }
    subgroupBarrier();
    [[unroll]] for (uint at = 0; at < kShare; at += 8) {
      Packet weights;
      [[unroll]] for (uint i = 0; i < 8; ++i) total += weights.at[i] = weightOf(scores[at + i], maximum);
      const Words words = wordsOf(weights);
      tiles[scratch + row * kWeightLine + (lane * kShare + at) / 8] = uvec4(words.at[0], words.at[1], words.at[2], words.at[3]);
    }
    subgroupBarrier();

    [[unroll]] for (uint key = 0; key < kTileKeys; key += kK) {
      LeftMatrix weights;
      coopMatLoad(weights, tiles, scratch + key / 8, kWeightLine, kByRows);
      [[unroll]] for (uint i = 0; i < sums.length(); ++i) {
        RightMatrix values;
        coopMatLoad(values, tiles, kValueStart + key * kHeadLine + i * kN / 8, kHeadLine, kByRows);
        sums[i] = coopMatMulAdd(weights, values, sums[i]);
      }
    }
  }

  [[unroll]] for (uint gap = 1; gap < kLanes; gap *= 2) total += subgroupShuffleXor(total, gap);
  const uint64_t results = lineOf(args.results, item, head, query, kFloat16);
  bool hasNan = false;
  [[unroll]] for (uint j = 0; j < sums.length(); ++j) {
    subgroupBarrier();
    coopMatStore(sums[j], tiles, scratch, kScoreLine, kByRows);
    subgroupBarrier();
    for (uint at = lane * 8; at < kN && j * kN + at < args.valueWidth && query < args.queryCount; at += kLanes * 8) {
      Packet packet;
      [[unroll]] for (uint i = 0; i < 8; ++i) {
        packet.at[i] = uintBitsToFloat(tiles[scratch + row * kScoreLine + at / 4 + i / 4][i % 4]);
        hasNan = hasNan || isnan(packet.at[i]);
      }
      storeResults(results, j * kN + at, packet, total);
    }
  }
  for (uint at = 0; hasNan && !isnan(total) && at < args.valueWidth; at += 8) {
    if (at % kN / 8 % kLanes == lane) storeResults(results, at, sumPlainly(item, head, query, own, maximum, at), total);
  }
}
