#pragma once

#include "kernels/attention.cuh"

namespace tenon::cuda {

/// `kernels::Angles`, for heads of type `T`. It has no pairs if there are none.
struct Rotation {
  Rotation() = default;
  Rotation(const Tensor& cosineTable, const Tensor& sineTable, bool isInterleaved)
      : cosines(cosineTable),
        sines(sineTable),
        pairs(static_cast<int>(cosineTable.size(3))),
        interleaved(isInterleaved),
        isFloat32(cosineTable.dtype() == DType::Float32) {}

  /// Value `i` of a head, which is that item's at that place.
  template <class T>
  __device__ T at(const T* head, int i, int item, int place) const {
    if (i >= 2 * pairs) return head[i];
    const int side = interleaved ? i % 2 : i >= pairs;
    const int pair = interleaved ? i / 2 : i - side * pairs;
    const auto angle = [&](const Heads& table) {
      return isFloat32 ? table.row<float>(item, place, side)[pair] : cast<float>(table.row<T>(item, place, side)[pair]);
    };
    const float other = cast<float>(head[i + (side == 0 ? 1 : -1) * (interleaved ? 1 : pairs)]);
    return cast<T>(cast<float>(head[i]) * angle(cosines) + (side == 0 ? -other : other) * angle(sines));
  }

  Heads cosines;
  Heads sines;
  int pairs = 0;
  bool interleaved = false;
  bool isFloat32 = false;
};

}  // namespace tenon::cuda
