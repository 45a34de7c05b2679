// A batch of matrix products with an epilogue. A convolution is one too: its batch is the groups, its rows the windows,
// and its depth runs over the taps and within each over the channels. Needs activated.glsl.

layout(constant_id = 6) const uint kAxes = 0;  ///< The spatial ones. A plain product has none.

/// The strides are in elements. For the right operand a row is a column of the results.
struct ProductOperand {
  uint64_t data;
  int64_t batchStride;
  int64_t rowStride;    ///< For an image, from one item to the next.
  int64_t depthStride;  ///< For an image, from one channel to the next.
};

struct WindowAxis {
  Divisor places;
  Divisor taps;
  uint extent;
  int stride;
  int dilation;
  int before;
  int step;  ///< In the image's memory.
};

layout(scalar, binding = 0) uniform ProductArguments {
  ProductOperand left;
  ProductOperand right;
  uint64_t results;
  uint64_t bias;
  uint64_t residual;
  int64_t batchStride;  ///< These four are the results'.
  int64_t itemStride;
  int64_t placeStride;
  int64_t columnStride;
  uint rows;
  uint columns;
  uint depth;
  Divisor places;    ///< The rows of one item.
  Divisor channels;  ///< The depth of one tap.
  Divisor tilesDown;
  Divisor tilesAcross;
  WindowAxis axes[3];  ///< The innermost first.
} args;

/// A row or a depth of the left operand. An element's offset is the sum of the two, and so is its place in an image.
struct Coordinate {
  int64_t offset;
  ivec3 place;
};

Coordinate rowAt(uint row) {
  int offset = 0;
  ivec3 place = ivec3(0);
  [[unroll]] for (uint i = 0; i < kAxes; ++i) {
    place[i] = int(peel(row, args.axes[i].places)) * args.axes[i].stride - args.axes[i].before;
    offset += place[i] * args.axes[i].step;
  }
  return Coordinate(row * args.left.rowStride + offset, place);
}

Coordinate depthAt(uint depth) {
  if (kAxes == 0) return Coordinate(depth * args.left.depthStride, ivec3(0));
  int offset = int(peel(depth, args.channels)) * int(args.left.depthStride);
  ivec3 place = ivec3(0);
  [[unroll]] for (uint i = 0; i < kAxes; ++i) {
    place[i] = int(i + 1 < kAxes ? peel(depth, args.axes[i].taps) : depth) * args.axes[i].dilation;
    offset += place[i] * args.axes[i].step;
  }
  return Coordinate(offset, place);
}

/// False in the padding.
bool isInside(const Coordinate row, const Coordinate depth) {
  bool inside = true;
  [[unroll]] for (uint i = 0; i < kAxes; ++i) inside = inside && uint(row.place[i] + depth.place[i]) < args.axes[i].extent;
  return inside;
}

int64_t resultAt(const uint batch, uint row, const uint column) {
  const uint place = kAxes > 0 ? peel(row, args.places) : 0;
  return batch * args.batchStride + row * args.itemStride + place * args.placeStride + column * args.columnStride;
}

/// Stores the sums of kWidth neighbouring results, with the epilogue. `feature` is the first one's place in the bias.
void storeSums(Packet sums, const int64_t at, const uint feature) {
  Packet biases = kZeros;
  Packet residuals = kZeros;
  if (args.bias != 0) biases = loadPacket(args.bias, feature);
  if (args.residual != 0) residuals = loadPacket(args.residual, at);
  [[unroll]] for (uint i = 0; i < kWidth; ++i) sums.at[i] = activated(sums.at[i] + biases.at[i] + residuals.at[i]);
  storePacket(args.results, at, sums);
}

uint featureOf(const uint batch, const uint column) { return kAxes > 0 ? batch * args.columns + column : column; }
