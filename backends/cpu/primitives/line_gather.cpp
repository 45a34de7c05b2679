#include "primitives/line_gather.hpp"

#include <algorithm>
#include <span>
#include <type_traits>

#include "primitives/copy_run.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/line_gather.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Shuffles = std::span<const LineGather::Shuffle>;

/// Writes the result `Copies` times, `step` apart.
template <int Copies>
HWY_INLINE void shuffleLine(Shuffles shuffles, std::byte* to, std::int64_t step, const std::byte* from) {
  const hn::Full128<std::uint8_t> d;
#pragma GCC unroll 2
  for (const LineGather::Shuffle& shuffle : shuffles) {
    const auto window = hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(from + shuffle.from));
    const auto result = hn::TableLookupBytes(window, hn::LoadU(d, shuffle.bytes.data()));
    auto* const first = reinterpret_cast<std::uint8_t*>(to + shuffle.to);
    for (int copy = 0; copy < Copies; ++copy) hn::StoreU(result, d, first + copy * step);
  }
}

[[maybe_unused]] void shuffleLines(Shuffles shuffles, std::byte* to, std::int64_t toStep, const std::byte* from,
                                   std::int64_t fromStep, std::int64_t count) {
  std::int64_t line = 0;
  for (; fromStep == 0 && line + 2 <= count; line += 2) shuffleLine<2>(shuffles, to + line * toStep, toStep, from);
  for (; line < count; ++line) shuffleLine<1>(shuffles, to + line * toStep, 0, from + line * fromStep);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(shuffleLines);

LineGather::LineGather(std::vector<std::int64_t> places, std::int64_t extent, std::int64_t itemBytes,
                       std::int64_t lines)
    : offsets_(std::move(places)), itemBytes_(itemBytes) {
  for (std::int64_t& offset : offsets_) offset *= itemBytes;
  if (lines >= 32 && itemBytes <= 4) planShuffles(extent * itemBytes);
}

void LineGather::planShuffles(std::int64_t lineBytes) {
  // A shuffle makes as many whole items as fit. What it writes past those, the next one writes again.
  const std::int64_t items = 16 / itemBytes_;
  const std::int64_t count = std::ssize(offsets_);
  if (lineBytes < 16 || count * itemBytes_ < 16) return;
  for (std::int64_t first = 0; first < count; first += items) {
    const std::int64_t to = std::min(first * itemBytes_, count * itemBytes_ - 16);
    const std::span drawn(offsets_.begin() + to / itemBytes_, offsets_.begin() + std::min(first + items, count));
    const auto [low, high] = std::ranges::minmax(drawn);
    const std::int64_t from = std::min(low, lineBytes - 16);
    if (high + itemBytes_ > from + 16) return shuffles_.clear();
    Shuffle& shuffle = shuffles_.emplace_back(Shuffle{to, from, {}});
    std::int64_t next = -(to % itemBytes_);
    for (const std::int64_t offset : drawn) {
      for (std::int64_t i = 0; i < itemBytes_; ++i, ++next) {
        if (next >= 0 && next < 16) shuffle.bytes[next] = static_cast<std::uint8_t>(offset + i - from);
      }
    }
  }
}

void LineGather::operator()(std::byte* to, std::int64_t toStep, const std::byte* from, std::int64_t fromStep,
                            std::int64_t count) const {
  if (!shuffles_.empty()) return HWY_DYNAMIC_DISPATCH(shuffleLines)(shuffles_, to, toStep, from, fromStep, count);
  const std::int64_t* const offsets = offsets_.data();
  const std::int64_t items = std::ssize(offsets_);
  const auto copyItems = [=](auto bytes) {
    // Where the lines are short, the inner loop goes across a few of them.
    const std::int64_t block = items < 8 ? 64 : 1;
    for (std::int64_t first = 0; first < count; first += block) {
      std::byte* const target = to + first * toStep;
      const std::byte* const source = from + first * fromStep;
      if (block == 1) {
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < items; ++i) copyRun(target + i * bytes, source + offsets[i], bytes);
        continue;
      }
      const std::int64_t lines = std::min(block, count - first);
      for (std::int64_t i = 0; i < items; ++i) {
        const std::byte* const column = source + offsets[i];
#pragma GCC unroll 4
        for (std::int64_t line = 0; line < lines; ++line)
          copyRun(target + line * toStep + i * bytes, column + line * fromStep, bytes);
      }
    }
  };
  switch (itemBytes_) {
    case 1: return copyItems(std::integral_constant<std::int64_t, 1>());
    case 2: return copyItems(std::integral_constant<std::int64_t, 2>());
    case 4: return copyItems(std::integral_constant<std::int64_t, 4>());
    case 8: return copyItems(std::integral_constant<std::int64_t, 8>());
    default: return copyItems(itemBytes_);
  }
}

void LineGather::repeat(std::byte* to, const std::byte* from, std::int64_t count) const {
  const std::int64_t bytes = std::ssize(offsets_) * itemBytes_;
  const std::int64_t gathered = shuffles_.empty() ? 1 : count;  // Shuffling again costs less than reading back.
  (*this)(to, bytes, from, 0, gathered);
  for (std::int64_t i = gathered; i < count; ++i) copyRun(to + i * bytes, to, bytes);
}

}  // namespace tenon::cpu
#endif
