// Products in any dtype and layout, without cooperative matrices. A workgroup keeps a tile of each operand in shared
// memory, and a thread a few rows by a few columns of the results.
// Variants: FLOAT32 FLOAT64 INT64

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"
#include "number.glsl"
#include "packet.glsl"
#include "activated.glsl"
#include "product.glsl"

layout(constant_id = 7) const bool kLeftRunsDeep = false;  ///< Whether its depth is innermost in memory.
layout(constant_id = 8) const bool kRightRunsDeep = false;
layout(constant_id = 9) const uint kThreadRows = 1;
layout(constant_id = 10) const uint kThreadColumns = 1;

const uint kScalarThreadsAcross = 16;
const uint kScalarTileDepth = 16;
const uint kThreadsDown = kThreads / kScalarThreadsAcross;
const uint kTileRows = kThreadsDown * kThreadRows;
const uint kTileColumns = kScalarThreadsAcross * kThreadColumns;
const uint kLeftLoads = kTileRows * kScalarTileDepth / kThreads;
const uint kRightLoads = kTileColumns * kScalarTileDepth / kThreads;

shared Number lefts[kScalarTileDepth][kTileRows + 1];
shared Number rights[kScalarTileDepth][kTileColumns + 1];

/// The row and the depth within a tile of what this thread loads.
uvec2 shareOf(const uint load, const uint rows, const bool runsDeep) {
  const uint at = load * kThreads + thread();
  return runsDeep ? uvec2(at / kScalarTileDepth, at % kScalarTileDepth) : uvec2(at % rows, at / rows);
}

Number loadOperand(const uint64_t first, const int64_t index) {
#ifdef FLOAT32
  return loadFloat(first, index, kDType);
#else
  return loadNumber(first, index, kDType);
#endif
}

void addProduct(inout Number sum, const Number a, const Number b) {
#ifdef INT64
  sum += a * b;
#else
  sum = fma(a, b, sum);
#endif
}

void main() {
  uint batch = group();
  const uint left = peel(batch, args.tilesAcross) * kTileColumns;
  const uint top = peel(batch, args.tilesDown) * kTileRows;
  const uint across = thread() % kScalarThreadsAcross;
  const uint down = thread() / kScalarThreadsAcross;
  Coordinate rows[kLeftLoads];
  [[unroll]] for (uint i = 0; i < kLeftLoads; ++i) rows[i] = rowAt(min(top + shareOf(i, kTileRows, kLeftRunsDeep).x, args.rows - 1));

  // Long sums are added up in blocks, which keeps their error down.
  Number totals[kThreadRows * kThreadColumns];
  [[unroll]] for (uint i = 0; i < totals.length(); ++i) totals[i] = Number(0);
  for (uint block = 0; block < args.depth; block += 128) {
    Number sums[kThreadRows * kThreadColumns];
    [[unroll]] for (uint i = 0; i < sums.length(); ++i) sums[i] = Number(0);
    for (uint first = block; first < min(block + 128, args.depth); first += kScalarTileDepth) {
      Number fetched[kLeftLoads + kRightLoads];
      [[unroll]] for (uint i = 0; i < kLeftLoads; ++i) {
        const uint deep = first + shareOf(i, kTileRows, kLeftRunsDeep).y;
        const Coordinate depth = depthAt(deep);
        const int64_t at = batch * args.left.batchStride + rows[i].offset + depth.offset;
        fetched[i] = deep < args.depth && isInside(rows[i], depth) ? loadOperand(args.left.data, at) : Number(0);
      }
      [[unroll]] for (uint i = 0; i < kRightLoads; ++i) {
        const uvec2 share = uvec2(left, first) + shareOf(i, kTileColumns, kRightRunsDeep);
        const int64_t at = batch * args.right.batchStride + share.x * args.right.rowStride + share.y * args.right.depthStride;
        fetched[kLeftLoads + i] = share.x < args.columns && share.y < args.depth ? loadOperand(args.right.data, at) : Number(0);
      }
      barrier();
      [[unroll]] for (uint i = 0; i < kLeftLoads; ++i) {
        const uvec2 share = shareOf(i, kTileRows, kLeftRunsDeep);
        lefts[share.y][share.x] = fetched[i];
      }
      [[unroll]] for (uint i = 0; i < kRightLoads; ++i) {
        const uvec2 share = shareOf(i, kTileColumns, kRightRunsDeep);
        rights[share.y][share.x] = fetched[kLeftLoads + i];
      }
      barrier();
      for (uint deep = 0; deep < kScalarTileDepth; ++deep) {
        Number factors[kThreadColumns];
        [[unroll]] for (uint j = 0; j < kThreadColumns; ++j) factors[j] = rights[deep][j * kScalarThreadsAcross + across];
        [[unroll]] for (uint i = 0; i < kThreadRows; ++i) {
          const Number factor = lefts[deep][down * kThreadRows + i];
          [[unroll]] for (uint j = 0; j < kThreadColumns; ++j) addProduct(sums[i * kThreadColumns + j], factor, factors[j]);
        }
      }
    }
    [[unroll]] for (uint i = 0; i < sums.length(); ++i) totals[i] += sums[i];
  }

  [[unroll]] for (uint i = 0; i < totals.length(); ++i) {
    const uint row = top + down * kThreadRows + i / kThreadColumns;
    const uint column = left + i % kThreadColumns * kScalarThreadsAcross + across;
    if (row >= args.rows || column >= args.columns) continue;
#ifdef FLOAT32
    Packet sum = kZeros;
    sum.at[0] = totals[i];
    storeSums(sum, resultAt(batch, row, column), featureOf(batch, column));
#else
    storeNumber(args.results, resultAt(batch, row, column), kDType, totals[i]);
#endif
  }
}
