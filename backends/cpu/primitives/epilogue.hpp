#pragma once

#include <cstdint>

#include <tenon/backend/tensor_impl.hpp>
#include <tenon/kernels/epilogue.hpp>

#include "primitives/map.hpp"
#include "primitives/tiles.hpp"

namespace tenon::cpu {

/// The activations that kernels apply in registers. They keep NaN.
enum class Clamp { None, Relu, Relu6 };

/// An activation of float32 values, in two parts: a kernel applies one as it stores its sums, and then the other while
/// they are still in the cache.
struct SplitActivation {
  explicit SplitActivation(Activation activation);

  void applyRest(float* values, std::int64_t count) const {
    auto* const bytes = reinterpret_cast<std::byte*>(values);
    if (rest != nullptr) rest->apply(bytes, &bytes, count);
  }
  void applyRest(float* values, std::int64_t stride, Tile tile) const {
    if (stride == tile.columns) tile = {1, tile.size()};
    for (std::int64_t row = 0; rest != nullptr && row < tile.rows; ++row)
      applyRest(values + row * stride, tile.columns);
  }

  Clamp clamp;
  const RowFunction* rest;
};

/// Applies an epilogue to float32 sums that are apart from their result, which may have any strides and float dtype.
class ResultWriter {
 public:
  /// The strides are those of the result as a matrix, whose columns are the features.
  ResultWriter(const Tensor& out, std::int64_t rowStride, std::int64_t stride, const kernels::Epilogue& epilogue);

  /// The sums are row-major, and are overwritten. `offset` is where their corner goes, whose feature is `feature`.
  void write(float* sums, std::int64_t sumStride, Tile tile, std::int64_t offset, std::int64_t feature) const;

 private:
  void applyEpilogue(float* sums, Tile tile, std::int64_t offset, std::int64_t feature) const;

  Plane out_;
  Plane bias_;
  Plane residual_;
  SplitActivation activation_;
};

}  // namespace tenon::cpu
