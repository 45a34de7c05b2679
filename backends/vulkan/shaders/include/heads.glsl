// Tensors of four axes, and the rotation of kernels::Angles. Needs packet.glsl.

layout(constant_id = 40) const uint kAngleDType = 11;
layout(constant_id = 41) const bool kIsInterleaved = false;

struct Heads {
  uint64_t data;
  int64_t strides[4];
};

/// The address of the last axis at these indices of the others.
uint64_t lineOf(const Heads x, const uint i, const uint j, const uint k, const uint dtype) {
  return addressOf(x.data, i * x.strides[0] + j * x.strides[1] + k * x.strides[2], dtype);
}

/// Element `i` of a head, rotated.
float rotated(const uint64_t head, const uint i, const Heads cosines, const Heads sines, const uint pairs, const uint item, const uint place) {
  const float own = loadFloat(head, i, kDType);
  if (i >= 2 * pairs) return own;
  const uint side = kIsInterleaved ? i % 2 : uint(i >= pairs);
  const uint pair = kIsInterleaved ? i / 2 : i - side * pairs;
  const float other = loadFloat(head, kIsInterleaved ? i ^ 1 : pair + (1 - side) * pairs, kDType);
  const float cosine = loadFloat(lineOf(cosines, item, place, side, kAngleDType), pair, kAngleDType);
  const float sine = loadFloat(lineOf(sines, item, place, side, kAngleDType), pair, kAngleDType);
  return own * cosine + (side == 0 ? -other : other) * sine;
}
