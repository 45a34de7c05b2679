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

[[maybe_unused]] void shuffleLine(std::byte* to, const std::byte* from, std::span<const LineGather::Shuffle> shuffles) {
  const hn::Full128<std::uint8_t> d;
#pragma GCC unroll 2
  for (const LineGather::Shuffle& shuffle : shuffles) {
    const auto window = hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(from + shuffle.from));
    hn::StoreU(hn::TableLookupBytes(window, hn::LoadU(d, shuffle.bytes.data())), d,
               reinterpret_cast<std::uint8_t*>(to + shuffle.to));
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(shuffleLine);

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
  if (!shuffles_.empty()) {
    const auto shuffle = HWY_DYNAMIC_POINTER(shuffleLine);
    for (std::int64_t line = 0; line < count; ++line) shuffle(to + line * toStep, from + line * fromStep, shuffles_);
    return;
  }
  const auto copyItems = [=, offsets = std::span(offsets_)](auto bytes) {
    // Where the lines are short, the inner loop goes across a few of them.
    const std::int64_t block = offsets.size() < 8 ? 64 : 1;
    for (std::int64_t first = 0; first < count; first += block) {
      std::byte* const target = to + first * toStep;
      const std::byte* const source = from + first * fromStep;
      if (block == 1) {
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < std::ssize(offsets); ++i) copyRun(target + i * bytes, source + offsets[i], bytes);
        continue;
      }
      for (std::int64_t i = 0, lines = std::min(block, count - first); i < std::ssize(offsets); ++i) {
#pragma GCC unroll 4
        for (std::int64_t line = 0, offset = offsets[i]; line < lines; ++line)
          copyRun(target + line * toStep + i * bytes, source + line * fromStep + offset, bytes);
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

}  // namespace tenon::cpu
#endif
