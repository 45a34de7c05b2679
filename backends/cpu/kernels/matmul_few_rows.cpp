#include "kernels/matmul_few_rows.hpp"

#include <algorithm>
#include <array>

#include "backend.hpp"
#include "primitives/epilogue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_few_rows.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

#ifndef TENON_CPU_FEW_ROWS
#define TENON_CPU_FEW_ROWS
namespace tenon::cpu {
namespace {

constexpr std::int64_t kMaxColumns = 1024;  // At a time.
constexpr std::int64_t kMaxWindow = 2048;

/// A batch of products whose columns fit one vector. The right operands are row-major.
struct TinyMatrices {
  float* out;
  const float* a;
  const float* b;
  std::array<std::int64_t, 3> aStrides;
  std::array<std::int64_t, 2> bStrides;
  std::int64_t m;
  std::int64_t k;
  std::int64_t n;
};

/// Filled while the library loads.
constinit struct {
  /// By the weights' dtype, as float32, float16 and bfloat16, and by the number of rows less one.
  std::array<std::array<void (*)(const FewRows&), kMaxFewRows>, 3> byRows;
  void (*tiny)(const TinyMatrices&, std::int64_t begin, std::int64_t end);
  std::int64_t lanes;
} multipliers{};

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> d;
constexpr std::int64_t kLanes = hn::MaxLanes(d);
using V = hn::Vec<decltype(d)>;

/// Each column's weights are adjacent, so each sum is a dot product.
template <class T, std::int64_t Count>
HWY_INLINE void byColumns(const FewRows& product) {
  constexpr std::int64_t kColumns = HWY_TARGET == HWY_AVX3 || Count <= 2 ? 4 : 2;
  const std::int64_t ahead = kColumns * product.weights.stride;  // The next columns are fetched meanwhile.
  for (std::int64_t first = 0; first < product.columns; first += kColumns) {
    std::array<const T*, kColumns> columns;
    for (std::int64_t c = 0; c < kColumns; ++c)
      columns[c] = reinterpret_cast<const T*>(product.weights.data) +
                   std::min(first + c, product.columns - 1) * product.weights.stride;
    std::array<std::array<V, Count>, kColumns> sums;
    for (auto& column : sums) column.fill(hn::Zero(d));
    forEachVector<float>(0, product.depth, [&](std::int64_t k, auto lanes) HWY_ATTR {
      HWY_UNROLL(4)
      for (std::int64_t c = 0; c < kColumns; ++c) {
        __builtin_prefetch(columns[c] + k + ahead, 0, 2);
        const V factors = lanes.template loadAs<float>(columns[c] + k);
        HWY_UNROLL(4)
        for (std::int64_t r = 0; r < Count; ++r)
          sums[c][r] = hn::MulAdd(lanes.load(product.x + r * product.xStride + k), factors, sums[c][r]);
      }
    });
    HWY_UNROLL(4)
    for (std::int64_t c = 0; c < kColumns; ++c) {
      HWY_UNROLL(4)
      for (std::int64_t r = 0; r < Count; ++r)
        product.sums[r * product.sumStride + std::min(first + c, product.columns - 1)] = hn::ReduceSum(d, sums[c][r]);
    }
  }
}

/// Each row of weights is adjacent, so a few at a time are added to sums that stay in the cache.
template <class T, std::int64_t Count>
HWY_INLINE void byRows(const FewRows& product) {
  constexpr std::int64_t kStep = 8;
  alignas(64) std::array<std::array<float, kMaxColumns>, Count> sums;
  for (auto& row : sums) std::fill_n(row.begin(), backend::ceilDiv(product.columns, kLanes) * kLanes, 0);
  const auto add = [&]<std::int64_t Rows>(std::int64_t k) HWY_ATTR {
    const T* const first = reinterpret_cast<const T*>(product.weights.data) + k * product.weights.rowStride;
    const std::int64_t stride = product.weights.rowStride;
    std::array<std::array<float, Rows>, Count> x;
    for (std::int64_t r = 0; r < Count; ++r) std::copy_n(product.x + r * product.xStride + k, Rows, x[r].begin());
    forEachVector<float>(0, product.columns, [&](std::int64_t j, auto lanes) HWY_ATTR {
      std::array<V, Count> parts;
      parts.fill(hn::Zero(d));
      HWY_UNROLL(8)
      for (std::int64_t i = 0; i < Rows; ++i) {
        __builtin_prefetch(first + (i + Rows) * stride + j, 0, 2);
        const V factors = lanes.template loadAs<float>(first + i * stride + j);
        HWY_UNROLL(4)
        for (std::int64_t r = 0; r < Count; ++r) parts[r] = hn::MulAdd(hn::Set(d, x[r][i]), factors, parts[r]);
      }
      for (std::int64_t r = 0; r < Count; ++r) hn::Store(hn::Load(d, &sums[r][j]) + parts[r], d, &sums[r][j]);
    });
  };
  std::int64_t k = 0;
  for (; k + kStep <= product.depth; k += kStep) add.template operator()<kStep>(k);
  for (; k < product.depth; ++k) add.template operator()<1>(k);
  for (std::int64_t r = 0; r < Count; ++r)
    std::copy_n(sums[r].begin(), product.columns, product.sums + r * product.sumStride);
}

template <class T, std::int64_t Count>
HWY_FLATTEN void multiplyCount(const FewRows& given) {
  const FewRows product = given;  // The stores cannot change a copy.
  product.weights.stride != 1 || (product.weights.rowStride == 1 && product.columns == 1) ? byColumns<T, Count>(product)
                                                                                          : byRows<T, Count>(product);
}

template <class T>
constexpr std::array kByRows{multiplyCount<T, 1>, multiplyCount<T, 2>, multiplyCount<T, 3>, multiplyCount<T, 4>};

HWY_FLATTEN void multiplyTiny(const TinyMatrices& given, std::int64_t begin, std::int64_t end) {
  const TinyMatrices t = given;
  const auto multiplyItems = [&](const auto& load, const auto& store, std::int64_t first, std::int64_t last) HWY_ATTR {
    for (std::int64_t item = first; item < last; ++item) {
      for (std::int64_t top = 0; top < t.m; top += kMaxFewRows) {
        std::array<V, kMaxFewRows> sums;
        sums.fill(hn::Zero(d));
        std::array<const float*, kMaxFewRows> rows;
        for (std::int64_t r = 0; r < kMaxFewRows; ++r)
          rows[r] = t.a + item * t.aStrides[0] + std::min(top + r, t.m - 1) * t.aStrides[1];
        for (std::int64_t k = 0; k < t.k; ++k) {
          const V factors = load(t.b + item * t.bStrides[0] + k * t.bStrides[1]);
          for (std::int64_t r = 0; r < kMaxFewRows; ++r)
            sums[r] = hn::MulAdd(hn::Set(d, rows[r][k * t.aStrides[2]]), factors, sums[r]);
        }
        HWY_UNROLL(4)
        for (std::int64_t r = 0; r < kMaxFewRows; ++r) {
          if (top + r < t.m) store(sums[r], t.out + (item * t.m + top + r) * t.n);
        }
      }
    }
  };
  // A whole vector is cheaper to store, and what it spills is written again by the rows that follow.
  const auto n = static_cast<std::size_t>(t.n);
  const std::int64_t careful = std::max(begin, end - backend::ceilDiv(kLanes, t.m * t.n));
  const auto load = [&](const float* from) HWY_ATTR { return hn::LoadN(d, from, n); };
  multiplyItems(load, [](V sum, float* to) HWY_ATTR { hn::StoreU(sum, d, to); }, begin, careful);
  multiplyItems(load, [&](V sum, float* to) HWY_ATTR { hn::StoreN(sum, d, to, n); }, careful, end);
}

[[maybe_unused]] void chooseMultipliers() {
  multipliers = {{kByRows<float>, kByRows<hwy::float16_t>, kByRows<hwy::bfloat16_t>}, multiplyTiny, kLanes};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

/// A few float32 rows of adjacent values for each item.
struct Rows {
  const float* data;
  std::int64_t itemStride;
  std::int64_t stride;
};

/// `out` is [items, rows, columns] and `weights` [items, depth, columns], with any strides.
void run(const Tensor& out, Rows x, const Tensor& weights, const kernels::Epilogue& epilogue) {
  const auto [rows, columns, depth] = std::array{out.shape()[1], out.shape()[2], weights.shape()[1]};
  const Plane matrix{backend::data(weights), weights.dtype(), depth == 1 ? 1 : weights.strides()[1],
                     weights.strides()[2]};
  const ResultWriter writer(out, out.strides()[1], out.strides()[2], epilogue);
  const std::int64_t grain =
      std::max<std::int64_t>(fewRowsGrain(out.shape()[0] * columns, depth), matrix.stride == 1 ? 64 : 1);
  backend::parallelFor(out.shape()[0] * columns, grain, [&](std::int64_t begin, std::int64_t end) {
    std::array<float, kMaxFewRows * kMaxColumns> sums;
    for (std::int64_t count = 0; begin < end; begin += count) {
      const std::int64_t item = begin / columns;
      const std::int64_t left = begin % columns;
      count = std::min({kMaxColumns, columns - left, end - begin});
      multiplyRows({sums.data(), count, x.data + item * x.itemStride, x.stride,
                    matrix.at(item * weights.strides()[0] + left * matrix.stride), depth, count},
                   rows);
      writer.write(sums.data(), count, {rows, count}, item * out.strides()[0] + left * out.strides()[2], left);
    }
  });
}

bool multiplyTinyMatrices(const Tensor& out, const Tensor& a, const Tensor& b) {
  const auto [m, k, n] = std::array{a.shape()[1], a.shape()[2], b.shape()[2]};
  if (out.dtype() != DType::Float32 || n > multipliers.lanes || m * k > 256 || (b.strides()[2] != 1 && n > 1))
    return false;
  if (backend::isDryRun()) return true;
  const TinyMatrices job{backend::data<float>(out),
                         backend::data<float>(a),
                         backend::data<float>(b),
                         {a.strides()[0], a.strides()[1], a.strides()[2]},
                         {b.strides()[0], b.strides()[1]},
                         m,
                         k,
                         n};
  backend::parallelFor(out.shape()[0], backend::ceilDiv(kGrain, m * k),
                       [&](auto begin, auto end) { multipliers.tiny(job, begin, end); });
  return true;
}

}  // namespace

HWY_EXPORT(chooseMultipliers);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseMultipliers)(); });

void multiplyRows(const FewRows& product, std::int64_t rows) {
  const DType dtype = product.weights.dtype;
  const auto kernel = multipliers.byRows.at(dtype == DType::Float32 ? 0 : dtype == DType::Float16 ? 1 : 2).at(rows - 1);
  FewRows part = product;
  for (std::int64_t left = 0; left < product.columns; left += kMaxColumns) {
    part.sums = product.sums + left;
    part.weights = product.weights.at(left * product.weights.stride);
    part.columns = std::min(kMaxColumns, product.columns - left);
    kernel(part);
  }
}

bool multiplyFewRows(Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  const bool isPlain = !epilogue.bias && !epilogue.residual && epilogue.activation == Activation::None;
  if (isPlain && multiplyTinyMatrices(out, a, b)) return true;
  // A product of a few columns is the transpose of one of a few rows, but for its bias.
  const bool isTurned = a.shape()[1] > kMaxFewRows;
  if (isTurned && (b.shape()[2] > kMaxFewRows || epilogue.bias)) return false;
  Tensor x = isTurned ? b.transpose() : a;
  if (x.dtype() != DType::Float32 || (x.strides()[2] != 1 && x.shape()[2] > 1)) x = x.to(DType::Float32);
  if (backend::isDryRun()) return true;
  run(isTurned ? out.transpose() : out, {backend::data<float>(x), x.strides()[0], x.strides()[1]},
      isTurned ? a.transpose() : b, epilogue);
  return true;
}

bool convolveFewPlaces(Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
                       const kernels::Epilogue& epilogue) {
  if (windows.rank() > 1 || out.shape()[0] > 1 || out.shape()[2] > kMaxFewRows || out.dtype() != DType::Float32)
    return false;
  const std::int64_t places = out.shape()[2];
  const std::int64_t channels = weight.shape()[1];
  const std::int64_t taps = weight.shape()[2];
  const bool tapsAreOuter = channels > 1 && weight.strides()[1] == 1;
  const Tensor filter = tapsAreOuter ? weight[0].transpose() : weight[0];
  if (filter.size() > kMaxWindow || !filter.isContiguous()) return false;
  if (backend::isDryRun()) return true;

  // Each window is laid out as a filter is, a run at a time.
  const std::int64_t depth = filter.size();
  const std::int64_t rowStride = backend::ceilDiv(depth, 16) * 16;
  const std::int64_t length = x.shape()[2];
  const std::int64_t channelStride = x.strides()[1];
  const std::int64_t timeStride = x.strides()[2];
  const std::int64_t dilation = windows.dilation[0];
  const float* const signal = backend::data<float>(x);
  const auto copy = [](float* to, const float* from, std::int64_t stride, std::int64_t count) {
    if (stride == 1) return static_cast<void>(std::copy_n(from, count, to));
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
  };
  alignas(64) std::array<float, kMaxFewRows * kMaxWindow> rows;
  for (std::int64_t place = 0; place < places; ++place) {
    float* const row = &rows[place * rowStride];
    const std::int64_t start = place * windows.stride[0] - windows.before[0];
    const auto tapsBelow = [&](std::int64_t at) {
      return std::clamp<std::int64_t>(backend::ceilDiv(at - start, dilation), 0, taps);
    };
    const std::int64_t first = tapsBelow(0);
    const std::int64_t end = tapsBelow(length);
    if (end - first < taps) std::fill_n(row, depth, 0);
    for (std::int64_t tap = first; tapsAreOuter && tap < end; ++tap) {
      copy(row + tap * channels, signal + (start + tap * dilation) * timeStride, channelStride, channels);
    }
    for (std::int64_t c = 0; !tapsAreOuter && first < end && c < channels; ++c) {
      copy(row + c * taps + first, signal + c * channelStride + (start + first * dilation) * timeStride,
           dilation * timeStride, end - first);
    }
  }
  const Tensor filters =
      weight.withLayout({{1, depth, weight.shape()[0]}, {0, 1, weight.strides()[0]}, weight.layout().offset});
  run(out.transpose(), {rows.data(), 0, rowStride}, filters, epilogue);
  return true;
}

}  // namespace tenon::cpu
#endif
