#pragma once

#include <cstdint>
#include <vector>

#include "primitives/window_axes.hpp"

namespace tenon::cpu {

/// The windows of a dense channels-last image of bytes, as the rows of a matrix. Rows go on through the batch.
class WindowCodes {
 public:
  /// `copy` may write so many bytes past the end of a row.
  static constexpr std::int64_t kOverrun = 32;

  WindowCodes(const Tensor& out, const Tensor& x, const kernels::Windows& windows, std::uint8_t padding);

  /// Copies `count` channels of each tap, from `first` on.
  void copy(std::uint8_t* to, std::int64_t stride, std::int64_t top, std::int64_t height, std::int64_t first,
            std::int64_t count) const;

  /// Says where the channels of each tap are, as [rows, taps].
  void point(const std::uint8_t** to, std::int64_t top, std::int64_t height) const;

 private:
  /// Calls `f(line, tap, row, place, count)` for `count` neighbouring windows, and each of their lines of taps in turn.
  /// The line is null if it lies in the padding.
  template <class F>
  void forEachLine(std::int64_t top, std::int64_t height, const F& f) const;

  const std::uint8_t* image_;
  const std::uint8_t* end_;
  std::int64_t channels_;
  std::int64_t batchStride_;
  WindowAxes axes_;
  std::vector<std::uint8_t> padding_;  // One cell.
};

}  // namespace tenon::cpu
