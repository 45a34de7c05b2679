// Projections by plain weights, whose depth is innermost.

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "activated.glsl"
#include "float_team.glsl"
#include "quantized.glsl"
#include "projection.glsl"

const uint kInFlight = kIsGated || kWidth == 1 ? 1 : 2;

void main() {
  begin(over(thread(), args.team));
  for (uint first = within(thread(), args.team) * kWidth; first < args.depth; first += kInFlight * args.team * kWidth) {
    Words fetched[kInFlight * kSides * 4];
    [[unroll]] for (uint i = 0; i < fetched.length(); ++i) {
      const uint product = which + i / 4 % kSides;
      const uint at = first + i / (4 * kSides) * args.team * kWidth;
      const uint line = min(feature + i % 4, args.products[product].outputs - 1);
      fetched[i] = kNoWords;
      if (at < args.depth) fetched[i] = fetchPacket(args.products[product].weight.codes, line * args.products[product].weightStride + at);
    }
    [[unroll]] for (uint j = 0; j < kInFlight; ++j) {
      [[unroll]] for (uint row = 0; row < kRows; ++row) {
        const Packet x = loadInputs(row, first + j * args.team * kWidth);
        [[unroll]] for (uint i = 0; i < 4 * kSides; ++i) {
          const Packet weights = packetOf(fetched[j * 4 * kSides + i]);
          sums[row * kSides + i / 4][i % 4] = addProducts(sums[row * kSides + i / 4][i % 4], x, weights);
        }
      }
    }
  }
  finish(1, within(thread(), args.team));
}
