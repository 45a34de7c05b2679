// Each sum takes its terms in order. Floats add up in double, so that a long line does not stall.

#include <algorithm>
#include <array>
#include <type_traits>

#include <tenon/kernels/reduce.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cumsum.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// `T` is float, double, or uint64 for any integer.
template <class T>
struct Scan {
  using Sum = std::conditional_t<std::is_same_v<T, float>, double, T>;
  static constexpr std::int64_t kMaxColumns = 1024;

  static void alongLine(T* out, const T* x, std::int64_t count) {
    Sum sum = 0;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(sum += x[i]);
  }

  /// Takes one vector of sums down a few rows, which are `stride` apart.
  template <int Rows, class D>
  static HWY_INLINE void advance(D d, Sum* sums, T* out, const T* x, std::int64_t stride) {
    const hn::Rebind<T, D> stored;
    auto sum = hn::LoadU(d, sums);
    for (int row = 0; row < Rows; ++row, out += stride, x += stride) {
      if constexpr (std::is_same_v<T, Sum>) {
        sum = hn::Add(sum, hn::LoadU(d, x));
        hn::StoreU(sum, d, out);
      } else {
        sum = hn::Add(sum, hn::PromoteTo(d, hn::LoadU(stored, x)));
        hn::StoreU(hn::DemoteTo(stored, sum), stored, out);
      }
    }
    hn::StoreU(sum, d, sums);
  }

  template <int Rows>
  static void advanceAll(Sum* sums, T* out, const T* x, std::int64_t columns, std::int64_t stride) {
    const hn::CappedTag<Sum, 4> d;  // Wider vectors would leave more of a narrow matrix to the second loop.
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    std::int64_t i = 0;
    for (; i + lanes <= columns; i += lanes) advance<Rows>(d, sums + i, out + i, x + i, stride);
    for (; i < columns; ++i) advance<Rows>(hn::CappedTag<Sum, 1>(), sums + i, out + i, x + i, stride);
  }

  static void downColumns(T* out, const T* x, Tile tile, std::int64_t stride) {
    std::array<Sum, kMaxColumns> sums;
    std::fill_n(sums.begin(), tile.columns, 0);
    std::int64_t row = 0;
    for (; row + 4 <= tile.rows; row += 4)
      advanceAll<4>(sums.data(), out + row * stride, x + row * stride, tile.columns, stride);
    for (; row < tile.rows; ++row)
      advanceAll<1>(sums.data(), out + row * stride, x + row * stride, tile.columns, stride);
  }

  static bool run(Context& context, Tensor& out, const Tensor& x) {
    const DType dtype = std::is_integral_v<T> ? out.dtype() : kDTypeOf<T>;
    const Tensor terms = x.dtype() == dtype ? x : x.to(dtype);
    Tensor& sums = out.dtype() == dtype ? out : context.temporary(out.shape(), dtype);
    if (backend::isDryRun()) return true;
    const std::int64_t count = x.size(1);
    const std::int64_t inner = x.size(2);
    const std::int64_t width = std::min(inner, kMaxColumns);
    const std::int64_t strips = backend::ceilDiv(inner, width);
    T* const to = backend::data<T>(sums);
    const T* const from = backend::data<T>(terms);
    const auto scanStrips = [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
      for (std::int64_t i = begin; i < end; ++i) {
        if (inner == 1) {
          alongLine(to + i * count, from + i * count, count);
        } else {
          const std::int64_t column = i % strips * width;
          const std::int64_t first = i / strips * count * inner + column;
          downColumns(to + first, from + first, {count, std::min(width, inner - column)}, inner);
        }
      }
    };
    backend::parallelFor(x.size(0) * strips, backend::ceilDiv(kGrain, count * width), scanStrips);
    if (out.dtype() != dtype) out.copyCast(sums);
    return true;
  }
};

[[maybe_unused]] void registerKernels() {
  kernels::registerEach<kernels::Cumsum, Domain::All>(kName, []<class T>() {
    return Scan<std::conditional_t<isFloat(kDTypeOf<T>), kernels::Accumulator<T>, std::uint64_t>>::run;
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
HWY_EXPORT(registerKernels);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(registerKernels)(); });
}  // namespace tenon::cpu
#endif
