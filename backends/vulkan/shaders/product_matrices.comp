// float16 products on cooperative matrices. The operands move in packets of 8, and the next tiles wait in registers
// while these are multiplied. A workgroup's subgroups split its rows, its columns and, for small products, its depth.

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "activated.glsl"
#include "product.glsl"
#include "matrices.glsl"

layout(constant_id = 7) const bool kLeftRunsDeep = false;
layout(constant_id = 8) const bool kRightRunsDeep = false;
layout(constant_id = 9) const uint kTileRows = 64;
layout(constant_id = 10) const uint kTileColumns = 64;
layout(constant_id = 11) const uint kTileDepth = 32;
layout(constant_id = 12) const uint kSubgroupsDown = 1;
layout(constant_id = 13) const uint kSubgroupsAcross = 1;
layout(constant_id = 14) const uint kSubgroupsDeep = 1;
layout(constant_id = 15) const uint kSharedPackets = 1;

// A tile's lines have one spare packet each, which spreads a column over the banks.
const uint kLeftLine = (kLeftRunsDeep ? kTileDepth : kTileRows) / 8;
const uint kRightLine = (kRightRunsDeep ? kTileDepth : kTileColumns) / 8;
const uint kLeftLoads = kTileRows * kTileDepth / 8 / kThreads;
const uint kRightLoads = kTileColumns * kTileDepth / 8 / kThreads;
const uint kRightStart = kLeftLoads * kThreads / kLeftLine * (kLeftLine + 1);
const uint kMatricesDown = kTileRows / kSubgroupsDown / kM;
const uint kMatricesAcross = kTileColumns / kSubgroupsAcross / kN;
const uint kSumsLine = kTileColumns / 4 + 1;

shared uvec4 tiles[kSharedPackets];

uvec4 fetchedLeft[kLeftLoads];
uvec4 fetchedRight[kRightLoads];
Coordinate rows[kLeftLoads];  // With addresses for offsets.
uint64_t columns[kRightLoads];

/// The row and the depth within a tile of a packet that this thread loads.
uvec2 shareOf(const uint load, const uint line, const bool runsDeep) {
  const uvec2 share = uvec2(load * (kThreads / line) + thread() / line, thread() % line * 8);
  return runsDeep ? share : share.yx;
}

void fetch(const uint first) {
  [[unroll]] for (uint i = 0; i < kLeftLoads; ++i) {
    const uint deep = first + shareOf(i, kLeftLine, kLeftRunsDeep).y;
    const Coordinate depth = kAxes == 0 && kLeftRunsDeep ? Coordinate(int64_t(deep), ivec3(0)) : depthAt(deep);
    fetchedLeft[i] = uvec4(0);
    if (deep < args.depth && isInside(rows[i], depth)) fetchedLeft[i] = Bytes16(addressOf(uint64_t(rows[i].offset), depth.offset, kFloat16)).bits;
  }
  [[unroll]] for (uint i = 0; i < kRightLoads; ++i) {
    const uint deep = first + shareOf(i, kRightLine, kRightRunsDeep).y;
    fetchedRight[i] = uvec4(0);
    if (deep < args.depth) fetchedRight[i] = Bytes16(addressOf(columns[i], deep * (kRightRunsDeep ? 1L : args.right.depthStride), kFloat16)).bits;
  }
}

/// Rows past the last one repeat it, or its packet.
uint clampedRow(const uint row, const uint count, const bool runsDeep) { return min(row, count - 1) & (runsDeep ? ~0U : ~7U); }

void main() {
  uint batch = group();
  const uint left = peel(batch, args.tilesAcross) * kTileColumns;
  const uint top = peel(batch, args.tilesDown) * kTileRows;
  const uint across = gl_SubgroupID % kSubgroupsAcross * kMatricesAcross * kN;
  const uint down = gl_SubgroupID / kSubgroupsAcross % kSubgroupsDown;
  const uint deep = gl_SubgroupID / (kSubgroupsAcross * kSubgroupsDown);
  [[unroll]] for (uint i = 0; i < kLeftLoads; ++i) {
    rows[i] = rowAt(clampedRow(top + shareOf(i, kLeftLine, kLeftRunsDeep).x, args.rows, kLeftRunsDeep));
    rows[i].offset = int64_t(addressOf(args.left.data, batch * args.left.batchStride + rows[i].offset, kFloat16));
  }
  [[unroll]] for (uint i = 0; i < kRightLoads; ++i) {
    const uint column = clampedRow(left + shareOf(i, kRightLine, kRightRunsDeep).x, args.columns, kRightRunsDeep);
    columns[i] = addressOf(args.right.data, batch * args.right.batchStride + column * args.right.rowStride, kFloat16);
  }

  SumMatrix sums[kMatricesDown * kMatricesAcross];
  [[unroll]] for (uint i = 0; i < sums.length(); ++i) sums[i] = SumMatrix(0);
  fetch(0);
  for (uint first = 0; first < args.depth; first += kTileDepth) {
    [[unroll]] for (uint i = 0; i < kLeftLoads; ++i)
      tiles[(i * (kThreads / kLeftLine) + thread() / kLeftLine) * (kLeftLine + 1) + thread() % kLeftLine] = fetchedLeft[i];
    [[unroll]] for (uint i = 0; i < kRightLoads; ++i)
      tiles[kRightStart + (i * (kThreads / kRightLine) + thread() / kRightLine) * (kRightLine + 1) + thread() % kRightLine] = fetchedRight[i];
    fetch(first + kTileDepth);  // Before the barrier, or a compiler puts it off until after the products.
    barrier();
    [[unroll]] for (uint step = 0; step < kTileDepth; step += kK * kSubgroupsDeep) {
      const uint depth = step + deep * kK;
      RightMatrix rights[kMatricesAcross];
      [[unroll]] for (uint j = 0; j < kMatricesAcross; ++j) {
        const uint column = across + j * kN;
        if (kRightRunsDeep) coopMatLoad(rights[j], tiles, kRightStart + column * (kRightLine + 1) + depth / 8, kRightLine + 1, kByColumns);
        else coopMatLoad(rights[j], tiles, kRightStart + depth * (kRightLine + 1) + column / 8, kRightLine + 1, kByRows);
      }
      [[unroll]] for (uint i = 0; i < kMatricesDown; ++i) {
        const uint row = (i * kSubgroupsDown + down) * kM;
        LeftMatrix lefts;
        if (kLeftRunsDeep) coopMatLoad(lefts, tiles, row * (kLeftLine + 1) + depth / 8, kLeftLine + 1, kByRows);
        else coopMatLoad(lefts, tiles, depth * (kLeftLine + 1) + row / 8, kLeftLine + 1, kByColumns);
        [[unroll]] for (uint j = 0; j < kMatricesAcross; ++j)
          sums[i * kMatricesAcross + j] = coopMatMulAdd(lefts, rights[j], sums[i * kMatricesAcross + j]);
      }
    }
    barrier();
  }

  // The sums go out through shared memory, a strip of rows at a time, so that stores are whole lines.
  const uint stripRows = kSubgroupsDown * kM;
  [[dont_unroll]] for (uint i = 0; i < kMatricesDown; ++i) {
    if (i > 0) barrier();
    [[unroll]] for (uint j = 0; j < sums.length(); ++j) {  // A variable index would take the sums out of registers.
      if (j / kMatricesAcross == i)
        coopMatStore(sums[j], tiles, (deep * stripRows + down * kM) * kSumsLine + (across + j % kMatricesAcross * kN) / 4, kSumsLine, kByRows);
    }
    barrier();
    for (uint at = thread() * kWidth; at < stripRows * kTileColumns; at += kThreads * kWidth) {
      Packet total = kZeros;
      [[unroll]] for (uint part = 0; part < kSubgroupsDeep; ++part) {
        const uint from = (part * stripRows + at / kTileColumns) * kSumsLine + at % kTileColumns / 4;
        [[unroll]] for (uint k = 0; k < kWidth; ++k) total.at[k] += uintBitsToFloat(tiles[from + k / 4][kWidth == 1 ? at % 4 : k % 4]);
      }
      const uint row = top + i * stripRows + at / kTileColumns;
      const uint column = left + at % kTileColumns;
      if (row < args.rows && column < args.columns) storeSums(total, resultAt(batch, row, column), featureOf(batch, column));
    }
  }
}
