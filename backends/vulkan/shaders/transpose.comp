// A copy whose two sides are dense along different axes. A workgroup turns one tile over in shared memory.

#include "common.glsl"
#include "cast.glsl"
#include "walk.glsl"

layout(constant_id = 3) const uint kTo = 0;
layout(constant_id = 4) const uint kFrom = 0;

const uint kTransposeSide = 32;

/// The destination's rows are dense, and the source's columns. The walk is over the other axes.
layout(scalar, binding = 0) uniform TransposeArguments {
  uint64_t to;
  uint64_t from;
  int64_t rowStride;
  int64_t columnStride;
  Walk walk;
  uint rows;
  uint columns;
  Divisor tilesDown;
  Divisor tilesAcross;
} args;

shared uint64_t tile[kTransposeSide][kTransposeSide + 1];

void main() {
  uint rest = group();
  const uint left = peel(rest, args.tilesAcross) * kTransposeSide;
  const uint top = peel(rest, args.tilesDown) * kTransposeSide;
  const i64vec3 offsets = offsetsAt(args.walk, rest);
  const uint near = thread() % kTransposeSide;
  [[unroll]] for (uint i = 0; i < kTransposeSide * kTransposeSide; i += kThreads) {
    const uint far = (i + thread()) / kTransposeSide;
    const int64_t at = offsets[1] + min(left + far, args.columns - 1) * args.columnStride + min(top + near, args.rows - 1);
    tile[far][near] = loadBits(args.from, at, kFrom);
  }
  barrier();
  for (uint far = thread() / kTransposeSide; far < kTransposeSide; far += kThreads / kTransposeSide) {
    if (top + far < args.rows && left + near < args.columns)
      storeBits(args.to, offsets[0] + (top + far) * args.rowStride + left + near, kTo, convert(tile[near][far], kFrom, kTo));
  }
}
