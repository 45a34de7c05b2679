// Most pairs of boxes do not touch, and vectors rule those out. The few that do get the scalar rule.

#include <array>

#include <tenon/backend/parallel.hpp>
#include <tenon/backend/run_scope.hpp>
#include <tenon/kernels/search.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/nms.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Box = kernels::Box<float>;

/// The boxes of one list that have been kept, with an array for each side.
class KeptBoxes {
 public:
  KeptBoxes(float* space, std::int64_t capacity)
      : sides_{space, space + capacity, space + 2 * capacity, space + 3 * capacity} {}

  [[nodiscard]] std::int64_t size() const { return size_; }

  void add(const Box& box) {
    const auto [top, left, bottom, right] = sides_;
    top[size_] = box.top, left[size_] = box.left, bottom[size_] = box.bottom, right[size_] = box.right;
    ++size_;
  }

  [[nodiscard]] bool suppress(const Box& box, float threshold) const {
    constexpr auto kTag = kTagOf<float>;
    const auto [top, left, bottom, right] = sides_;
    const auto suppresses = [&](std::int64_t i) {
      return Box{sides_[0][i], sides_[1][i], sides_[2][i], sides_[3][i]}.suppresses(box, threshold);
    };
    std::int64_t first = 0;
    for (; first + kLanesOf<float> <= size_; first += kLanesOf<float>) {
      const auto isApart = [first](const float* low, const float* high, float from, float to) HWY_ATTR {
        constexpr auto kFloats = kTagOf<float>;
        return hn::Or(hn::LoadU(kFloats, low + first) >= hn::Set(kFloats, to),
                      hn::LoadU(kFloats, high + first) <= hn::Set(kFloats, from));
      };
      auto touches =
          hn::Not(hn::Or(isApart(top, bottom, box.top, box.bottom), isApart(left, right, box.left, box.right)));
      while (!hn::AllFalse(kTag, touches)) {
        const std::size_t lane = hn::FindKnownFirstTrue(kTag, touches);
        if (suppresses(first + static_cast<std::int64_t>(lane))) return true;
        touches = hn::AndNot(hn::FirstN(kTag, lane + 1), touches);
      }
    }
    for (; first < size_; ++first) {
      if (suppresses(first)) return true;
    }
    return false;
  }

 private:
  std::array<float*, 4> sides_;
  std::int64_t size_ = 0;
};

bool nms(Context& context, Tensor& isKept, const Tensor& boxes, double threshold, std::int64_t maxCount) {
  const std::int64_t count = boxes.size(1);
  const std::int64_t capacity = std::min(count, maxCount);
  const Tensor& space = context.temporary({boxes.size(0), 4, capacity}, DType::Float32);
  if (backend::isDryRun()) return true;
  backend::parallelFor(boxes.size(0), backend::ceilDiv(kGrain / 16, count), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t list = begin; list < end; ++list) {
      KeptBoxes kept(backend::data<float>(space) + list * 4 * capacity, capacity);
      auto* const marks = backend::data<std::uint8_t>(isKept) + list * count;
      const float* corners = backend::data<float>(boxes) + list * count * 4;
      for (std::int64_t i = 0; i < count; ++i, corners += 4) {
        if (i % 256 == 0) backend::throwIfCancelled();
        const Box box{corners[0], corners[1], corners[2], corners[3]};
        const bool stays =
            marks[i] != 0 && kept.size() < capacity && !kept.suppress(box, static_cast<float>(threshold));
        marks[i] = stays ? 1 : 0;
        if (stays) kept.add(box);
      }
    }
  });
  return true;
}

[[maybe_unused]] void registerNms() { registry::registerOne<kernels::Nms>(kName, DType::Float32, nms); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(registerNms);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerNms)(); });
}  // namespace tenon::cpu
#endif
