// kernels::AttentionSettings and NewToken. Needs functions.glsl, fault.glsl and heads.glsl.

layout(constant_id = 5) const bool kHasMask = false;
layout(constant_id = 6) const uint kMaskDType = 0;
layout(constant_id = 7) const bool kHasSoftCap = false;

layout(scalar, binding = 0) uniform AttentionArguments {
  Heads results;
  Heads queries;
  Heads keys;
  Heads values;
  Heads mask;
  uint64_t lengths;
  int64_t lengthStride;
  uint queryCount;
  uint keyCount;
  uint keyWidth;
  uint valueWidth;
  uint isCausal;
  uint window;
  float scale;
  float softCap;
  float fullyMaskedResult;
  Divisor heads;
  Divisor headsForEachKey;
  Divisor queryBlocks;
  Divisor splits;
  uint pairs;
  uint64_t partials;  ///< For each query and split: the sums, the maximum and the total weight.
  Heads newKey;
  Heads newValue;
  Heads cosines;
  Heads sines;
  uint64_t starts;
  int64_t startStride;
  FaultSite site;
} args;

int keysInUse(const uint item) {
  return args.lengths == 0 ? int(args.keyCount) : int(clamp(loadIndex(args.lengths, item * args.lengthStride), 0L, int64_t(args.keyCount)));
}

/// As Band::keysOf.
uvec2 keysOf(const uint query, const int inUse) {
  const int next = inUse - int(args.queryCount) + int(query) + 1;
  return uvec2(args.window > 0 ? max(next - int(args.window), 0) : 0, args.isCausal != 0 ? clamp(next, 0, inUse) : inUse);
}

uint keyHeadOf(uint head) {
  peel(head, args.headsForEachKey);
  return head;
}

/// What the mask adds to a score. `line` is the mask's for the query.
float maskAt(const uint64_t line, const uint key) {
  if (!kHasMask) return 0;
  const int64_t at = key * args.mask.strides[3];
  return kMaskDType != kBool ? loadFloat(line, at, kMaskDType) : loadBits(line, at, kBool) != 0 ? 0 : -kInfinity;
}

/// A key that the mask hides counts for nothing, whatever its product.
float scoreOf(const float product, const float added) {
  const float score = kHasSoftCap ? args.softCap * tanhOf(product * args.scale / args.softCap) : product * args.scale;
  return added == -kInfinity ? added : score + added;
}

/// The weight of a score, which is 0 even if all have been minus infinity so far.
float weightOf(const float score, const float maximum) {
  const float shifted = score - (maximum == -kInfinity ? 0 : maximum);
  return kDType == kFloat32 ? expOf(shifted) : exp(shifted);
}
