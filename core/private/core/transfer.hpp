#pragma once

#include <cstddef>
#include <cstdint>

#include <tenon/backend/loop.hpp>
#include <tenon/tensor.hpp>

namespace tenon::detail {

/// One end of a copy: a tensor, or plain host memory.
struct End {
  const Tensor* tensor;
  const void* host;
  DType dtype;
  std::int64_t offset = 0;  ///< In elements, from the first one.

  explicit End(const Tensor& view) : tensor(&view), host(nullptr), dtype(view.dtype()) {}
  End(const void* data, DType type) : tensor(nullptr), host(data), dtype(type) {}

  [[nodiscard]] End movedBy(std::int64_t elements) const {
    End moved = *this;
    moved.offset += elements;
    return moved;
  }
};

/// The same walk as a backend gets it: simplified, and forward through the first operand from `offsets` on.
using OrientedLoop = backend::Pieces<2>::Piece;
[[nodiscard]] OrientedLoop oriented(const backend::Loop<2>& loop);

/// Takes a validated copy to the backend that can do it. One end at least is a tensor, the ends do not overlap,
/// and the loop, whose first operand is `to`, is not empty.
void transfer(const End& to, const End& from, const backend::Loop<2>& loop);

}  // namespace tenon::detail
