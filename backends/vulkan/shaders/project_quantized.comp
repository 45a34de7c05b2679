// Projections by quantised weights. Neighbouring threads take neighbouring outputs, which lie side by side.

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "activated.glsl"
#include "float_team.glsl"
#include "quantized.glsl"
#include "projection.glsl"

const uint kGroupInputs = kGroupLog2 == 4 ? 16 : 32;  ///< Those of one block that share their scales.

void main() {
  const uint teams = over(kThreads, args.team);
  begin(within(thread(), teams));
  const float middle = float(1 << kBits - 1);
  for (uint index = over(thread(), teams); index * 32 < args.depth; index += args.team) {
    Block blocks[kSides];
    [[unroll]] for (uint side = 0; side < kSides; ++side) blocks[side] = loadBlock(args.products[which + side].weight, feature, index);
    [[unroll]] for (uint first = 0; first < 32; first += kGroupInputs) {
      const uint start = min(index * 32 + first, args.depth - 1);
      vec4 scales[kSides];
      vec4 offsets[kSides];
      [[unroll]] for (uint side = 0; side < kSides; ++side) {
        scales[side] = loadTerm(args.products[which + side].weight, feature, start, 0);
        const vec4 shifts = kTerms == 1 ? vec4(0) : loadTerm(args.products[which + side].weight, feature, start, 1);
        offsets[side] = kShift == kOffset ? scales[side] * middle + shifts : scales[side] * (middle - shifts);
      }
      vec4 dots[kSides * kRows];
      vec4 totals = vec4(0);
      [[unroll]] for (uint i = 0; i < dots.length(); ++i) dots[i] = vec4(0);
      [[unroll]] for (uint at = first; at < first + kGroupInputs; at += kWidth) {
        [[unroll]] for (uint row = 0; row < kRows; ++row) {
          const Packet x = loadInputs(row, index * 32 + at);
          [[unroll]] for (uint i = 0; i < kWidth; ++i) {
            totals[row] += x.at[i];
            [[unroll]] for (uint side = 0; side < kSides; ++side)
              dots[row * kSides + side] = fma(stepsOf(blocks[side], at + i, middle), vec4(x.at[i]), dots[row * kSides + side]);
          }
        }
      }
      [[unroll]] for (uint i = 0; i < dots.length(); ++i) {
        sums[i] += scales[i % kSides] * dots[i];
        if (kTerms > 1) sums[i] += offsets[i % kSides] * totals[i / kSides];
      }
    }
  }
  finish(teams, over(thread(), teams));
}
