// Convolutions whose groups are too narrow for tiles. A thread makes one result or, if each channel has one filter and
// the channels are innermost, a packet of them. `tilesAcross` counts packets of outputs, and `tilesDown` a group's outputs.

#include "common.glsl"
#include "cast.glsl"
#include "functions.glsl"
#include "packet.glsl"
#include "activated.glsl"
#include "product.glsl"

layout(constant_id = 7) const bool kIsChannelsLast = false;

void main() {
  uint row = invocation();
  if (row >= args.rows * args.tilesAcross.value) return;
  const uint place = kIsChannelsLast ? 0 : peel(row, args.places);
  const uint feature = peel(row, args.tilesAcross) * kWidth;
  if (!kIsChannelsLast) row = row * args.places.value + place;
  uint batch = feature;
  const uint column = peel(batch, args.tilesDown);

  const Coordinate window = rowAt(row);
  const int64_t filters = batch * args.right.batchStride + column * args.right.rowStride;
  Packet sums = kZeros;
  for (uint deep = 0; deep < args.depth; ++deep) {
    const Coordinate depth = depthAt(deep);
    Words fetched = kNoWords;
    if (isInside(window, depth)) fetched = fetchPacket(args.left.data, batch * args.left.batchStride + window.offset + depth.offset);
    const Packet x = packetOf(fetched);
    const Packet weights = loadPacket(args.right.data, filters + deep * args.right.depthStride);
    [[unroll]] for (uint i = 0; i < kWidth; ++i) sums.at[i] = fma(x.at[i], weights.at[i], sums.at[i]);
  }
  storeSums(sums, invocation() * kWidth, feature);
}
