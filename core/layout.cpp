#include <algorithm>

#include <cstdlib>
#include <tenon/layout.hpp>

namespace tenon {
namespace {

/// The axis that is `depth` steps out from the innermost.
int fromInside(int depth, Order order) { return order == Order::RowMajor ? -1 - depth : depth; }

}  // namespace

Layout Layout::dense(const Shape& shape, Order order) {
  Layout layout;
  layout.shape = shape;
  layout.strides = shape;
  std::int64_t stride = 1;
  for (int depth = 0; depth < shape.size(); ++depth) {
    layout.strides[fromInside(depth, order)] = stride;
    stride *= std::max<std::int64_t>(shape[fromInside(depth, order)], 1);
  }
  return layout;
}

bool Layout::isContiguous(Order order) const noexcept {
  std::int64_t stride = 1;
  for (int depth = 0; depth < shape.size(); ++depth) {
    const int axis = fromInside(depth, order);
    if (shape[axis] != 1 && strides[axis] != stride) return shape.product() == 0;
    stride *= shape[axis];
  }
  return true;
}

bool Layout::overlapsItself() const noexcept {
  if (isContiguous()) return false;
  // Each axis must step past all that the axes with smaller strides reach.
  for (int axis = 0; axis < shape.size(); ++axis) {
    std::int64_t reach = 0;
    for (int other = 0; other < shape.size(); ++other) {
      const std::int64_t step = std::abs(strides[other]);
      if (other != axis && step <= std::abs(strides[axis])) reach += step * (shape[other] - 1);
    }
    if (shape[axis] > 1 && std::abs(strides[axis]) <= reach) return true;
  }
  return false;
}

Layout::Span Layout::span() const noexcept {
  Span result{offset, offset};
  for (int axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? result.first : result.last) += strides[axis] * (shape[axis] - 1);
  }
  return result;
}

}  // namespace tenon
