#include "graph/split_view.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <tenon/backend/loop.hpp>

#include "graph/recording.hpp"

namespace tenon::graph {
namespace {

/// Whether it has each element of its storage once, repeats aside.
bool holdsStorage(const SplitView& view) {
  std::vector<Run> runs;
  for (const SplitAxis& axis : view.axes) std::ranges::copy_if(axis.runs(), std::back_inserter(runs), &Run::stride);
  std::ranges::sort(runs, {}, &Run::stride);
  std::int64_t size = 1;
  for (const Run& run : runs) {
    if (run.stride != size) return false;
    size *= run.extent;
  }
  return size == view.origin.impl().capacity();
}

}  // namespace

void SplitAxis::append(Run run) {
  if (run.extent == 1) return;
  if (runs_.empty() || runs_.back().stride != run.extent * run.stride) return runs_.push_back(run);
  runs_.back() = {runs_.back().extent * run.extent, run.stride};
}

void SplitAxis::append(const SplitAxis& inner) {
  for (const Run& run : inner.runs_) append(run);
}

std::optional<std::int64_t> SplitAxis::stride(std::int64_t ifSingle) const {
  if (runs_.size() > 1) return std::nullopt;
  return runs_.empty() ? ifSingle : runs_[0].stride;
}

SplitView::SplitView(const Tensor& view) : origin(view) {
  for (int axis = 0; axis < view.rank(); ++axis) axes.push_back({{view.size(axis), view.strides()[axis]}});
}

std::optional<SplitView> SplitView::mapped(const Tensor& from, const Tensor& to) const {
  if (!origin.sharesStorage(from) || !fillsStorage(from) || !holdsStorage(*this)) return std::nullopt;
  backend::Loop<2> copy{from.shape(), {from.strides(), backend::broadcastStrides(to.layout(), from.rank())}};
  copy.simplify();
  SplitView result = *this;
  result.origin = to;
  for (SplitAxis& axis : result.axes) {
    std::vector<Run> parts;  // The innermost first.
    for (Run run : axis.runs() | std::views::reverse) {
      if (run.stride == 0) parts.push_back(std::exchange(run, {1, 0}));
      for (int i = copy.rank() - 1; i >= 0 && run.extent > 1; --i) {
        const std::int64_t end = copy.strides[0][i] * copy.shape[i];
        if (run.stride >= end) continue;
        const std::int64_t count = std::min(end / run.stride, run.extent);
        if (run.stride % copy.strides[0][i] != 0 || end % run.stride != 0 || run.extent % count != 0)
          return std::nullopt;
        parts.push_back({count, run.stride / copy.strides[0][i] * copy.strides[1][i]});
        run = {run.extent / count, end};
      }
    }
    axis = {};
    for (const Run& part : parts | std::views::reverse) axis.append(part);
  }
  return result;
}

std::optional<CommonRuns> commonRuns(const std::vector<SplitAxis>& axes) {
  std::vector<std::vector<Run>> rest(axes.size());
  std::ranges::transform(axes, rest.begin(), &SplitAxis::runs);
  CommonRuns common{{}, std::vector<std::vector<std::int64_t>>(axes.size())};
  while (!rest[0].empty()) {
    const std::int64_t extent =
        std::ranges::min(rest | std::views::transform([](const auto& runs) { return runs.back().extent; }));
    common.extents.insert(common.extents.begin(), extent);
    for (std::size_t k = 0; k < rest.size(); ++k) {
      Run& run = rest[k].back();
      if (run.extent % extent != 0) return std::nullopt;
      common.strides[k].insert(common.strides[k].begin(), run.stride);
      run = {run.extent / extent, run.stride * extent};
      if (run.extent == 1) rest[k].pop_back();
    }
  }
  return common;
}

}  // namespace tenon::graph
