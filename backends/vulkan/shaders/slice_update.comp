// The walk is over the tensor, the updates and the starts.

#include "common.glsl"
#include "fault.glsl"
#include "walk.glsl"

layout(constant_id = 3) const uint kDType = 0;

layout(scalar, binding = 0) uniform SliceUpdateArguments {
  uint64_t x;
  uint64_t updates;
  uint64_t starts;
  int64_t extent;
  int64_t lastStart;
  int64_t step;
  FaultSite site;
  Walk walk;
} args;

void main() {
  if (invocation() >= args.walk.count) return;
  const i64vec3 at = offsetsAt(args.walk, invocation());
  const int64_t start = loadIndex(args.starts, at[2]);
  if (start < 0 || start > args.lastStart) reportBadIndex(args.site, start < 0 ? start : max(start, args.extent), args.extent);
  else storeBits(args.x, at[0] + start * args.step, kDType, loadBits(args.updates, at[1], kDType));
}
