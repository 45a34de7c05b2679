#include "kernels/attention_weights.hpp"

#include <cfloat>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention_weights.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

[[maybe_unused]] HWY_FLATTEN float weighRow(float* scores, std::int64_t count, const ScoreSteps steps) {
  const Floats hidden = splat(-INFINITY);
  Floats scale = splat(steps.scale);
  if (steps.softCap > 0) {
    const Floats inner = splat(steps.scale / steps.softCap);
    forEachVector<float>(0, count, [&](std::int64_t i, auto lanes) HWY_ATTR {
      lanes.store(vectorised(kernels::Tanh{}, lanes.load(scores + i) * inner), scores + i);
    });
    scale = splat(steps.softCap);
  }
  // It may pass over NaN, which the sum brings back.
  const auto largest = [&](const auto& scoreAt) HWY_ATTR {
    const auto keep = [&](std::int64_t i, auto lanes) HWY_ATTR {
      const Floats score = scoreAt(lanes.load(scores + i) * scale, i, lanes);
      lanes.store(score, scores + i);
      return score;
    };
    const auto greater = [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); };
    return hn::MaxOfLanes(kFloats, foldVectors(0, count, hidden, greater, keep));
  };
  Floats max;
  if (steps.mask == nullptr) {
    max = largest([](Floats score, std::int64_t /*i*/, auto /*lanes*/) HWY_ATTR { return score; });
  } else {
    const Floats hiding = steps.isMaskBool ? splat(0) : hidden;
    const Floats share = splat(steps.isMaskBool ? 0 : 1);
    max = largest([&](Floats score, std::int64_t i, auto lanes) HWY_ATTR {
      const Floats mask = lanes.load(steps.mask + i);
      return hn::IfThenElse(mask == hiding, hidden, hn::MulAdd(mask, share, score));
    });
  }
  max = atLeast(max, splat(-FLT_MAX));
  const auto weigh = [&](std::int64_t i, auto lanes) HWY_ATTR {
    const Floats weight = expOfNonPositive(lanes.load(scores + i) - max);
    lanes.store(weight, scores + i);
    return weight;
  };
  return hn::ReduceSum(kFloats,
                       foldVectors(0, count, splat(0), [](Floats a, Floats b) HWY_ATTR { return a + b; }, weigh));
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(weighRow);
float weighScores(float* scores, std::int64_t count, const ScoreSteps& steps) {
  return HWY_DYNAMIC_DISPATCH(weighRow)(scores, count, steps);
}
}  // namespace tenon::cpu
#endif
