// foldTeam for up to four sums or maxima at once.

#define State vec4

const uint kAdds = 0;
const uint kTakesMaximum = 1;

State combine(const State a, const State b, const uint op) { return op == kAdds ? a + b : max(a, b); }
State exchange(const State state, const uint gap) { return subgroupShuffleXor(state, gap); }

#include "team.glsl"
