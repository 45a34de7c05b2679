// A thread writes one block of one row.

#include "common.glsl"
#include "fault.glsl"
#include "packet.glsl"
#include "quantized.glsl"

layout(scalar, binding = 0) uniform DequantizeArguments {
  uint64_t results;
  uint64_t indices;
  Panels matrix;
  FaultSite site;
  uint outputs;
  uint inputs;
  Divisor rows;
} args;

void main() {
  uint index = invocation();
  const uint row = peel(index, args.rows);
  if (index >= args.matrix.blocks) return;
  int64_t chosen = args.indices != 0 ? loadIndex(args.indices, row) : row;
  const uint feature = resolveIndex(chosen, args.outputs, args.site) ? uint(chosen) : 0;
  const Block block = loadBlock(args.matrix, feature & ~3U, index);
  [[unroll]] for (uint first = 0; first < 32; first += 16) {
    if (index * 32 + first >= args.inputs) continue;
    const float scale = loadTerm(args.matrix, feature & ~3U, index * 32 + first, 0)[feature % 4];
    const float shift = kTerms == 1 ? float(1 << kBits - 1) : loadTerm(args.matrix, feature & ~3U, index * 32 + first, 1)[feature % 4];
    [[unroll]] for (uint at = first; at < first + 16; at += kWidth) {
      Packet values = kZeros;
      [[unroll]] for (uint i = 0; i < kWidth; ++i) {
        const float steps = stepsOf(block, at + i, 0)[feature % 4];
        precise float value = kShift == kOffset ? scale * steps + shift : scale * (steps - shift);
        values.at[i] = value;
      }
      if (index * 32 + at < args.inputs) storePacket(args.results, int64_t(row) * args.inputs + index * 32 + at, values);
    }
  }
}
