#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include <tenon/backend/dispatch.hpp>
#include <tenon/kernels/epilogue.hpp>

// The two orders in which exact mode adds. docs/exact.md spells them out.
namespace tenon::kernels::exact {

/// A dot product is fused multiply-adds in index order within blocks of this length, whose sums add in order.
inline constexpr std::int64_t kDotBlock = 256;

/// `add(k, sum)` gives the fused multiply-add of term `k`.
template <class Add>
TENON_HOST_DEVICE float dot(std::int64_t length, const Add& add) {
  float total = 0;
  for (std::int64_t first = 0; first < length; first += kDotBlock) {
    float sum = 0;
    for (std::int64_t k = first; k < length && k < first + kDotBlock; ++k) sum = add(k, sum);
    total += sum;
  }
  return total;
}

/// Whether an exact product applies all of an epilogue itself. The other activations are a pass of their own.
[[nodiscard]] inline bool isPlain(const Epilogue& epilogue) {
  return epilogue.activation <= Activation::Relu || epilogue.activation == Activation::Relu6;
}

/// For float32 and float64, in exact mode alone. `x` is [rows, count] and `out` [rows, blocks], both row-major and not
/// empty. Each lane adds every kLanes'th term of a block, in order from 0. Then the upper half of the lanes is added to
/// the lower, until one is left.
struct BlockSums {
  static constexpr std::int64_t kLanes = 32;
  static constexpr std::int64_t kLength = 1024;

  static constexpr std::string_view name = "blockSums";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x);
};

}  // namespace tenon::kernels::exact
