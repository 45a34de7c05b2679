#pragma once

#include "kernels/attention.cuh"

namespace tenon::cuda {

/// What a rotation does to one value of any head of a token.
struct Turn {
  template <class T>
  __device__ T of(const T* head) const {
    return partner == own ? head[own] : cast<T>(cast<float>(head[own]) * cosine + cast<float>(head[partner]) * sine);
  }

  int own;
  int partner;
  float cosine = 1;
  float sine = 0;
};

/// `kernels::Angles`, for heads of type `T`. It has no pairs if there are none.
struct Rotation {
  Rotation() = default;
  Rotation(const Tensor& cosineTable, const Tensor& sineTable, bool isInterleaved)
      : cosines(cosineTable),
        sines(sineTable),
        pairs(static_cast<int>(cosineTable.size(3))),
        interleaved(isInterleaved),
        isFloat32(cosineTable.dtype() == DType::Float32) {}

  /// For value `i` of that item's heads at that place.
  template <class T>
  __device__ Turn turnAt(int i, int item, int place) const {
    if (i >= 2 * pairs) return {i, i};
    const int side = interleaved ? i % 2 : i >= pairs;
    const int pair = interleaved ? i / 2 : i - side * pairs;
    const auto angle = [&](const Heads& table) {
      return isFloat32 ? table.row<float>(item, place, side)[pair] : cast<float>(table.row<T>(item, place, side)[pair]);
    };
    const int sign = side == 0 ? 1 : -1;
    return {i, i + sign * (interleaved ? 1 : pairs), angle(cosines), -sign * angle(sines)};
  }

  template <class T>
  __device__ T at(const T* head, int i, int item, int place) const {
    return turnAt<T>(i, item, place).of(head);
  }

  Heads cosines;
  Heads sines;
  int pairs = 0;
  bool interleaved = false;
  bool isFloat32 = false;
};

}  // namespace tenon::cuda
