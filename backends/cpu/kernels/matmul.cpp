#include <tenon/kernels/matmul.hpp>

#include "backend.hpp"
#include "primitives/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Products of float64 and of integers.
template <class T>
struct BlockedMatmul {
  static constexpr hn::ScalableTag<T> d{};
  static constexpr std::int64_t kLanes = hn::MaxLanes(d);
  static constexpr std::int64_t kRows = 4;
  static constexpr std::int64_t kVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
  static constexpr std::int64_t kWidth = kVectors * kLanes;
  static constexpr std::int64_t kDepth = kTransposedTileSize / kWidth;
  static constexpr std::int64_t kHeight = 128;

  /// `out[Rows, columns] += a[Rows, depth] @ panel[depth, columns]`, in registers.
  template <std::int64_t Rows>
  static void accumulate(T* out, std::int64_t outStride, const T* a, const Strides& aStrides, const T* panel,
                         Tile size) {
    std::array<std::array<hn::Vec<decltype(d)>, kVectors>, Rows> sums;
    for (auto& row : sums) row.fill(hn::Zero(d));
    const std::int64_t rowStride = aStrides[1];
    const std::int64_t stride = aStrides[2];
    for (std::int64_t k = 0; k < size.rows; ++k, panel += size.columns, a += stride) {
      for (std::int64_t r = 0; r < Rows; ++r) {
        const auto factor = hn::Set(d, a[r * rowStride]);
        for (std::int64_t v = 0; v < kVectors; ++v)
          sums[r][v] = hn::MulAdd(factor, hn::LoadU(d, panel + v * kLanes), sums[r][v]);
      }
    }
    for (std::int64_t r = 0; r < Rows; ++r) {
      for (std::int64_t v = 0; v < kVectors; ++v) {
        T* const to = out + r * outStride + v * kLanes;
        const auto count = static_cast<std::size_t>(std::max<std::int64_t>(size.columns - v * kLanes, 0));
        hn::StoreN(hn::LoadN(d, to, count) + sums[r][v], d, to, count);
      }
    }
  }

  /// `out` and `a` have the type `T`; `b` is cast a panel at a time.
  static void addBlock(Tensor& out, const Tensor& a, const Tensor& b, std::int64_t item, std::int64_t top,
                       std::int64_t left) {
    const std::int64_t n = out.shape()[2];
    const std::int64_t bottom = std::min(top + kHeight, out.shape()[1]);
    const Plane matrix{backend::data(b), b.dtype(), b.strides()[1], b.strides()[2]};
    // Rows of a narrow panel are read as whole vectors, so there is room past its end.
    alignas(64) std::array<T, kTransposedTileSize + kWidth> panel;
    for (std::int64_t k = 0; k < a.shape()[2]; k += kDepth) {
      const Tile size{std::min(kDepth, a.shape()[2] - k), std::min(kWidth, n - left)};
      auto* const buffer = reinterpret_cast<std::byte*>(panel.data());
      const Plane from = matrix.at(item * b.strides()[0] + k * matrix.rowStride + left * matrix.stride);
      if (const std::byte* values = readTile(from, size, kDTypeOf<T>, buffer); values != buffer) {
        std::copy_n(reinterpret_cast<const T*>(values), size.size(), panel.begin());
      }
      std::fill_n(panel.begin() + size.size(), kWidth, T{});
      for (std::int64_t row = top; row < bottom;) {
        const bool isFull = row + kRows <= bottom;
        (isFull
             ? accumulate<kRows>
             : accumulate<1>)(backend::data<T>(out) + (item * out.shape()[1] + row) * n + left, n,
                              backend::data<T>(a) + item * a.strides()[0] + row * a.strides()[1] + k * a.strides()[2],
                              a.strides(), panel.data(), size);
        row += isFull ? kRows : 1;
      }
    }
  }

  /// For one row, which reads the weights once and so gains nothing from panels. It takes `count` columns from `b` on.
  HWY_FLATTEN static void multiplyRow(T* out, const T* a, const T* b, const Strides& bStrides, std::int64_t depth,
                                      std::int64_t count) {
    using V = VectorOf<T>;
    const std::int64_t rowStride = bStrides[1];
    if (bStrides[2] != 1) {
      for (std::int64_t j = 0; j < count; ++j, b += bStrides[2]) {
        const auto term = [&](std::int64_t k, auto lanes) HWY_ATTR { return lanes.load(a + k) * lanes.load(b + k); };
        out[j] = hn::ReduceSum(d, foldVectors(0, depth, hn::Zero(d), [](V x, V y) HWY_ATTR { return x + y; }, term));
      }
      return;
    }
    const auto addRows = [&]<std::int64_t Rows>(std::int64_t k) HWY_ATTR {
      forEachVector<T>(0, count, [&](std::int64_t j, auto lanes) HWY_ATTR {
        V sum = lanes.load(out + j);
        HWY_UNROLL(8)
        for (std::int64_t i = k; i < k + Rows; ++i)
          sum = hn::MulAdd(hn::Set(d, a[i]), lanes.load(b + i * rowStride + j), sum);
        lanes.store(sum, out + j);
      });
    };
    std::int64_t k = 0;
    for (; k + 8 <= depth; k += 8) addRows.template operator()<8>(k);
    for (; k < depth; ++k) addRows.template operator()<1>(k);
  }

  static void multiplyRows(Tensor& out, const Tensor& a, const Tensor& b) {
    const std::int64_t n = out.size(2);
    backend::parallelFor(out.size(), backend::ceilDiv(4 * kGrain, a.size(2)), [&](auto begin, auto end) {
      for (std::int64_t count = 0; begin < end; begin += count) {
        count = std::min(n - begin % n, end - begin);
        multiplyRow(backend::data<T>(out) + begin, backend::data<T>(a) + begin / n * a.strides()[0],
                    backend::data<T>(b) + begin / n * b.strides()[0] + begin % n * b.strides()[2], b.strides(),
                    a.size(2), count);
      }
    });
  }

  static bool run(Context& context, Tensor& out, const Tensor& a, const Tensor& b) {
    const bool isNarrow = out.dtype() != kDTypeOf<T>;
    Tensor& sums = isNarrow ? context.temporary(out.shape(), kDTypeOf<T>) : out;
    const Tensor left = isNarrow ? a.to(kDTypeOf<T>) : a;
    if (backend::isDryRun()) return true;
    sums.fill(0);
    if (!isNarrow && out.size(1) == 1 && a.strides()[2] == 1 && (b.strides()[1] == 1 || b.strides()[2] == 1))
      return multiplyRows(out, a, b), true;
    const std::int64_t across = backend::ceilDiv(out.size(2), kWidth);
    const std::int64_t down = backend::ceilDiv(out.size(1), kHeight);
    const std::int64_t work = std::min(out.size(1), kHeight) * kWidth * a.size(2);
    backend::parallelFor(out.size(0) * down * across, backend::ceilDiv(8 * kGrain, work), [&](auto begin, auto end) {
      for (std::int64_t i = begin; i < end; ++i)
        addBlock(sums, left, b, i / across / down, i / across % down * kHeight, i % across * kWidth);
    });
    out.copyCast(sums);
    return true;
  }
};

[[maybe_unused]] void registerKernels() {
  Registrar<kernels::Matmul>(kName, {DType::Float64}, BlockedMatmul<double>::run);
  kernels::registerEach<kernels::Matmul, Domain::Integers>(
      kName, []<class T>() { return BlockedMatmul<kernels::Compute<T>>::run; });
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
