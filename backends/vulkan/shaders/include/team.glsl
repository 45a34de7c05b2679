// Needs a type `State`, `combine(a, b, op)`, and `exchange(state, gap)`, which is a subgroupShuffleXor.

shared State teamParts[kThreads];

/// Folds the states of `count` threads that lie `stride` apart, and gives each of them the result. Both are powers of
/// two. The whole workgroup calls it.
State foldTeam(State state, const uint op, const uint stride, const uint count) {
  const uint span = stride * count;
  [[unroll]] for (uint gap = 1; gap < kSubgroup; gap *= 2) {
    if (gap >= stride && gap < span) state = combine(state, exchange(state, gap), op);
  }
  if (count > 1 && span > kSubgroup) {
    const uint gap = max(stride, kSubgroup);
    const uint first = (thread() & -span) + within(thread(), gap);
    barrier();
    teamParts[thread()] = state;
    barrier();
    state = teamParts[first];
    for (uint at = gap; at < span; at += gap) state = combine(state, teamParts[first + at], op);
  }
  return state;
}
