#pragma once

#include <optional>
#include <vector>

#include <tenon/tensor.hpp>

// Where a view of a copy's result would lie in the copy's source. There one axis may be several, as the merged batch
// and heads of a product's operand are.
namespace tenon::graph {

struct Run {
  std::int64_t extent;
  std::int64_t stride;
};

/// The outermost first. None has an extent of 1, and no two could be one.
class SplitAxis {
 public:
  SplitAxis() = default;
  SplitAxis(std::initializer_list<Run> runs) {
    for (const Run& run : runs) append(run);
  }

  /// Adds an inner run.
  void append(Run run);
  void append(const SplitAxis& inner);

  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  /// If it is a plain axis. One of extent 1 has that stride.
  [[nodiscard]] std::optional<std::int64_t> stride(std::int64_t ifSingle) const;

 private:
  std::vector<Run> runs_;
};

struct SplitView {
  explicit SplitView(const Tensor& view);

  /// The same values, where a copy has moved each element of `from` to or from its place in `to`. Nothing unless both
  /// this and `from` hold all of one storage, and their axes can be cut to match.
  [[nodiscard]] std::optional<SplitView> mapped(const Tensor& from, const Tensor& to) const;

  Tensor origin;  ///< For its storage and its offset.
  std::vector<SplitAxis> axes;
};

/// Axes of one extent, cut into the same runs: the extents, and then the strides for each. Nothing if they cannot be.
struct CommonRuns {
  std::vector<std::int64_t> extents;
  std::vector<std::vector<std::int64_t>> strides;
};
[[nodiscard]] std::optional<CommonRuns> commonRuns(const std::vector<SplitAxis>& axes);

}  // namespace tenon::graph
