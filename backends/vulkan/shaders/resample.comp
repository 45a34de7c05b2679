// Pools and resizing, by tenon/kernels/resample.hpp. A thread makes a packet of [outer, depth, height, width, inner].

#include "common.glsl"
#include "packet.glsl"

layout(constant_id = 5) const bool kIsMaximum = false;
layout(constant_id = 6) const bool kHasWindowsAlone = false;

// In the order of AxisMap::Rule.
const uint kWindow = 0;
const uint kPaddedWindow = 1;
const uint kAdaptive = 2;
const uint kNearest = 3;
const uint kLinear = 4;

struct ResampledAxis {
  uint rule;
  int from;
  Divisor to;
  int kernel;
  int stride;
  Divisor dilation;
  int before;
  int after;
};

layout(scalar, binding = 0) uniform ResampleArguments {
  uint64_t results;
  uint64_t x;
  uint threads;
  Divisor packets;
  ResampledAxis axes[3];
} args;

struct Taps {
  int first;
  int count;
  float divisor;
  vec2 weights;  ///< Of the first, and of the later ones.
};

int tapsBelow(const ResampledAxis axis, const int room) {
  uint taps = uint(max(room, 0)) + axis.dilation.value - 1;
  peel(taps, axis.dilation);
  return min(axis.kernel, int(taps));
}

Taps tapsAt(const ResampledAxis axis, const uint place) {
  if (kHasWindowsAlone || axis.rule <= kPaddedWindow) {
    const int start = int(place) * axis.stride - axis.before;
    const int skipped = tapsBelow(axis, -start);
    const int count = tapsBelow(axis, axis.from - start) - skipped;
    const int divisor = axis.rule == kPaddedWindow ? tapsBelow(axis, axis.from + axis.after - start) : count;
    return Taps(start + skipped * int(axis.dilation.value), count, float(divisor), vec2(1));
  }
  const int64_t i = place, from = axis.from, to = axis.to.value;
  if (axis.rule <= kNearest) {
    const int first = int(i * from / to);
    const int count = axis.rule == kNearest ? 1 : int(((i + 1) * from + to - 1) / to) - first;
    return Taps(first, count, float(count), vec2(1));
  }
  const int64_t numerator = axis.rule == kLinear ? max((2 * i + 1) * from - to, 0L) : i * (from - 1);
  const int64_t denominator = axis.rule == kLinear ? 2 * to : max(to - 1, 1L);
  const int first = int(numerator / denominator);
  const float share = first == axis.from - 1 ? 0 : float(uint(numerator - first * denominator)) / float(uint(denominator));
  return Taps(first, share == 0 ? 1 : 2, 1.0, vec2(1 - share, share));
}

Packet identity() {
  Packet x = kZeros;
  [[unroll]] for (uint i = 0; i < kWidth; ++i) x.at[i] = kIsMaximum ? -kInfinity : 0;
  return x;
}

void fold(inout Packet into, const Packet x, const Taps taps, const int tap) {
  [[unroll]] for (uint i = 0; i < kWidth; ++i) {
    if (kIsMaximum) into.at[i] = into.at[i] > x.at[i] || isnan(into.at[i]) ? into.at[i] : x.at[i];
    else into.at[i] += (tap == 0 ? taps.weights.x : taps.weights.y) * x.at[i];
  }
}

void main() {
  uint outer = invocation();
  if (outer >= args.threads) return;
  const uint packet = peel(outer, args.packets);
  const Taps across = tapsAt(args.axes[2], peel(outer, args.axes[2].to));
  const Taps down = tapsAt(args.axes[1], peel(outer, args.axes[1].to));
  const Taps deep = tapsAt(args.axes[0], peel(outer, args.axes[0].to));
  Packet volume = identity();
  for (int i = 0; i < deep.count; ++i) {
    const uint z = outer * args.axes[0].from + deep.first + i * args.axes[0].dilation.value;
    Packet plane = identity();
    for (int j = 0; j < down.count; ++j) {
      const uint y = z * args.axes[1].from + down.first + j * args.axes[1].dilation.value;
      Packet line = identity();
      for (int k = 0; k < across.count; ++k) {
        const uint x = y * args.axes[2].from + across.first + k * args.axes[2].dilation.value;
        fold(line, loadPacket(args.x, (x * args.packets.value + packet) * kWidth), across, k);
      }
      fold(plane, line, down, j);
    }
    fold(volume, plane, deep, i);
  }
  [[unroll]] for (uint i = 0; i < kWidth && !kIsMaximum; ++i) volume.at[i] /= deep.divisor * down.divisor * across.divisor;
  storePacket(args.results, invocation() * kWidth, volume);
}
