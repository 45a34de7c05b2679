const uint kMaxWalkRank = 6;

struct WalkAxis {
  int64_t strides[3];
  Divisor extent;
  uint padding;
};

/// A backend::Loop of three operands, with the innermost axis first.
struct Walk {
  WalkAxis axes[kMaxWalkRank];
  uint rank;
  uint count;
};

/// Where each operand is at a step of the walk.
i64vec3 offsetsAt(const Walk walk, uint step) {
  i64vec3 offsets = i64vec3(0);
  [[unroll]] for (uint i = 0; i < kMaxWalkRank; ++i) {
    const WalkAxis axis = walk.axes[i];
    if (i < walk.rank) offsets += int64_t(peel(step, axis.extent)) * i64vec3(axis.strides[0], axis.strides[1], axis.strides[2]);
  }
  return offsets;
}
