#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::cpu {

/// Picks the same items from many lines, as `take` does along an inner axis.
class LineGather {
 public:
  /// A line is `extent` adjacent items of `itemBytes` each, and `places` are within it. `lines` is how many there will
  /// be, which says how much preparation pays.
  LineGather(std::vector<std::int64_t> places, std::int64_t extent, std::int64_t itemBytes, std::int64_t lines);

  /// For `count` lines. The steps between them are in bytes, and each result is adjacent items.
  void operator()(std::byte* to, std::int64_t toStep, const std::byte* from, std::int64_t fromStep,
                  std::int64_t count) const;

  /// For one line, whose result is written `count` times in a row.
  void repeat(std::byte* to, const std::byte* from, std::int64_t count) const;

  /// Sixteen bytes of a result that all come from sixteen adjacent ones of the line.
  struct Shuffle {
    std::int64_t to;
    std::int64_t from;
    std::array<std::uint8_t, 16> bytes;
  };

 private:
  /// Leaves none unless they cover the whole result.
  void planShuffles(std::int64_t lineBytes);

  std::vector<std::int64_t> offsets_;  // In bytes.
  std::int64_t itemBytes_;
  std::vector<Shuffle> shuffles_;
};

}  // namespace tenon::cpu
