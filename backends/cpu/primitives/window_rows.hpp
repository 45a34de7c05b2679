#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include <tenon/kernels/conv.hpp>

#include "primitives/gemm.hpp"
#include "primitives/window_axes.hpp"

namespace tenon::cpu {

/// A convolution's windows as the rows of a matrix, whose depth runs over the taps, and within each over a group's
/// channels. Rows point into a float32 channels-last image, and are copied from any other.
class WindowRows final : public GemmRows {
 public:
  /// An item of the product is a group of an image. The rows of the first image go on into the others.
  WindowRows(const Tensor& out, const Tensor& x, const kernels::Windows& windows, std::int64_t groups);

  void read(std::int64_t item, std::int64_t top, std::int64_t height, std::int64_t first, std::int64_t depth,
            RowRuns& runs) const override;

  /// The columns outside which every window has only padding, going by the first spatial axis.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> liveColumns() const;

 private:
  /// `count` columns of a window, which start `skipped` after the first channel of a tap.
  struct Run {
    std::array<std::int64_t, 3> tap;
    std::int64_t skipped;
    std::int64_t count;
  };

  /// Some neighbouring windows of one line.
  struct Line {
    std::int64_t offset;  ///< Of its image and its group.
    std::array<std::int64_t, 3> place;
    std::int64_t count;
  };

  /// `starts` is null if the run has to be at `copies`, whose rows are `stride` apart.
  void readRun(const Line& line, const Run& run, const float** starts, float* copies, std::int64_t stride) const;

  Plane image_;  // Its stride is that of the channels.
  std::int64_t batchStride_;
  std::int64_t channels_;  // Of one group.
  std::int64_t groups_;
  int rank_;
  WindowAxes axes_;
  bool tapsAdjoin_;  // Whether the taps along the last axis lie side by side, and so make one run.
};

}  // namespace tenon::cpu
