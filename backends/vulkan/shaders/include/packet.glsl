// Neighbouring floats of 16 or 32 bits, which move as one access and are worked on in float32.

layout(constant_id = 3) const uint kDType = 11;
layout(constant_id = 4) const uint kWidth = 1;

/// The first kWidth are in use.
struct Packet {
  float at[8];
};

const Packet kZeros = Packet(float[](0, 0, 0, 0, 0, 0, 0, 0));

Packet packetOf(const Words words) {
  Packet x = kZeros;
  [[unroll]] for (uint i = 0; i < kWidth; ++i) x.at[i] = widened(words, i, kDType);
  return x;
}

Words wordsOf(const Packet x) {
  Words words = kNoWords;
  [[unroll]] for (uint i = 0; i < 8; i += 2) {
    const vec2 pair = vec2(x.at[i], x.at[i + 1]);
    const uvec2 bits = floatBitsToUint(pair);
    if (kDType == kFloat16) words.at[i / 2] = packFloat2x16(f16vec2(pair));
    if (kDType == kBFloat16) words.at[i / 2] = narrowToBFloat16(bits.x) | narrowToBFloat16(bits.y) << 16;
    if (kDType == kFloat32) words.at[i] = bits.x, words.at[i + 1] = bits.y;
  }
  return words;
}

/// With the float controls on, a compiler may fuse no multiply-add that is not spelt out.
float addProducts(float sum, const Packet a, const Packet b) {
  [[unroll]] for (uint i = 0; i < kWidth; ++i) sum = fma(a.at[i], b.at[i], sum);
  return sum;
}

Words fetchPacket(const uint64_t first, const int64_t index) {
  return loadWords(addressOf(first, index, kDType), kWidth * itemSize(kDType));
}

Packet loadPacket(const uint64_t first, const int64_t index) { return packetOf(fetchPacket(first, index)); }

void storePacket(const uint64_t first, const int64_t index, const Packet x) {
  storeWords(addressOf(first, index, kDType), kWidth * itemSize(kDType), wordsOf(x));
}

float loadFloat(const uint64_t first, const int64_t index, const uint dtype) {
  return widened(loadWords(addressOf(first, index, dtype), itemSize(dtype)), 0, dtype);
}

Words narrowed(const float x) { return wordsOf(Packet(float[](x, 0, 0, 0, 0, 0, 0, 0))); }

void storeFloat(const uint64_t first, const int64_t index, const float x) {
  storeWords(addressOf(first, index, kDType), itemSize(kDType), narrowed(x));
}
