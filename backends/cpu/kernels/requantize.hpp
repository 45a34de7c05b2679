#pragma once

#include <cstdint>

#include <tenon/kernels/integer.hpp>

#include "primitives/epilogue.hpp"

namespace tenon::cpu {

/// Makes the results of an IntegerConv from sums of its raw codes.
struct Requantizer {
  /// `sums` is [rows, 32], and is overwritten. `totals` are the sums of the rows' own codes; they are null unless the
  /// weights' zero points are still to be taken from the sums.
  void write(std::int32_t* sums, const std::int32_t* totals, std::int64_t top, std::int64_t feature, Tile tile) const;

  Plane out;
  std::int32_t zeroPoint;  ///< Of the codes that were summed.
  std::int32_t depth;
  // These have a value for each output. All but the first may be null.
  const std::int32_t* weightSums;
  const std::int32_t* weightZeroPoints;
  const std::int32_t* bias;
  const float* scales;
  const float* floatBias;

  float inputScale;
  const float* residual;
  SplitActivation activation;
  kernels::CodeRange range;
};

}  // namespace tenon::cpu
