#include "ops/axis_order.hpp"

namespace tenon {

Tensor moveAxis(const Tensor& x, int from, int to) {
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != from) axes.append(axis);
  }
  axes.insert(to, from);
  return x.permute(axes);
}

bool isChannelsLast(const Tensor& x) {
  if (x.rank() < 3 || x.rank() > 5 || x.strides()[1] != 1 || x.shape()[1] < 2) return false;
  for (int axis = x.rank() - 1; axis > 1; --axis) {
    if (x.shape()[axis] > 1) return x.strides()[axis] >= x.shape()[1];
  }
  return false;
}

Tensor makeChannelsLast(const Shape& shape, DType dtype, Device device) {
  Shape stored = shape;
  stored.erase(1);
  stored.append(shape[1]);
  return moveAxis(Tensor(stored, dtype, device), shape.size() - 1, 1);
}

}  // namespace tenon
