#pragma once

#include <optional>

#include "onnx/rewriter.hpp"

namespace tenon::onnx {

/// A weight that DequantizeLinear makes of constants, as a layer sees it: a matrix may have been transposed since.
struct DequantizedWeight {
  [[nodiscard]] static std::optional<DequantizedWeight> find(const Program& program, const Rewriter& rewriter,
                                                             ValueId id);

  ConstantPtr codes;
  Tensor scales;
  std::optional<Tensor> zeroPoints;
  std::optional<int> axis;  ///< Of the codes, from the front. Absent if there is one scale.
  std::int64_t blockSize;
  bool isTransposed;
};

}  // namespace tenon::onnx
