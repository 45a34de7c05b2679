#include "kernels/matmul_few_rows.hpp"

#include <algorithm>
#include <array>

#include <tenon/backend/parallel.hpp>
#include <tenon/kernels/elementwise.hpp>

#include "backend.hpp"
#include "primitives/map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_few_rows.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include <hwy/highway.h>

#ifndef TENON_CPU_FEW_ROWS
#define TENON_CPU_FEW_ROWS
namespace tenon::cpu {
namespace {

constexpr std::int64_t kMaxRows = 4;
constexpr std::int64_t kWeightsAThread = 1 << 17;
constexpr std::int64_t kMaxWindow = 2048;

/// Rows of adjacent values.
struct Rows {
  const float* data;
  std::int64_t count;
  std::int64_t stride;
};

struct FewRowsMatmul {
  Rows x;
  Rows weights;
  std::int64_t depth;
  float* out;
  std::int64_t rowStride;
  std::int64_t columnStride;
  const float* bias;
  const float* residual;
  bool rectifies;

  void store(std::int64_t row, std::int64_t column, float sum) const {
    const std::int64_t at = row * rowStride + column * columnStride;
    if (bias != nullptr) sum += bias[column];
    if (residual != nullptr) sum += residual[at];
    out[at] = rectifies ? kernels::Relu::apply(sum) : sum;
  }
};

/// By the number of rows, less one. Filled while the library loads.
constinit std::array<void (*)(const FewRowsMatmul&), kMaxRows> multipliers{};

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <std::int64_t Count>
void multiply(const FewRowsMatmul& product) {
  constexpr hn::ScalableTag<float> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  constexpr std::int64_t kColumns = HWY_TARGET == HWY_AVX3 || Count <= 2 ? 4 : 2;
  const Rows x = product.x;
  const Rows weights = product.weights;
  for (std::int64_t first = 0; first < weights.count; first += kColumns) {
    std::array<const float*, kColumns> columns;
    for (std::int64_t c = 0; c < kColumns; ++c)
      columns[c] = weights.data + std::min(first + c, weights.count - 1) * weights.stride;
    std::array<std::array<hn::Vec<decltype(d)>, Count>, kColumns> sums;
    for (auto& column : sums) column.fill(hn::Zero(d));
    const auto accumulate = [&](std::int64_t k, const auto& load) HWY_ATTR {
      for (std::int64_t c = 0; c < kColumns; ++c) {
        const auto factors = load(columns[c] + k);
        for (std::int64_t r = 0; r < Count; ++r)
          sums[c][r] = hn::MulAdd(load(x.data + r * x.stride + k), factors, sums[c][r]);
      }
    };
    std::int64_t k = 0;
    for (; k + kLanes <= product.depth; k += kLanes)
      accumulate(k, [&](const float* from) HWY_ATTR { return hn::LoadU(d, from); });
    if (const auto rest = static_cast<std::size_t>(product.depth - k); rest > 0)
      accumulate(k, [&](const float* from) HWY_ATTR { return hn::LoadN(d, from, rest); });
    std::array<std::array<float, Count>, kColumns> totals;
    HWY_UNROLL(4)
    for (std::int64_t c = 0; c < kColumns; ++c) {
      HWY_UNROLL(4)
      for (std::int64_t r = 0; r < Count; ++r) totals[c][r] = hn::ReduceSum(d, sums[c][r]);
    }
    for (std::int64_t c = 0; c < std::min(kColumns, weights.count - first); ++c) {
      for (std::int64_t r = 0; r < Count; ++r) product.store(r, first + c, totals[c][r]);
    }
  }
}

[[maybe_unused]] void chooseMultipliers() { multipliers = {multiply<1>, multiply<2>, multiply<3>, multiply<4>}; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

bool suits(const Tensor& weights, std::int64_t rows) { return weights.dtype() == DType::Float32 && rows <= kMaxRows; }

/// The outputs are along `axis` of `out`, and the rows along the other of its last two.
void run(Tensor& out, int axis, Rows x, Rows weights, std::int64_t depth, const kernels::Epilogue& epilogue) {
  const auto address = [](const std::optional<Tensor>& term, std::int64_t offset) {
    return term ? backend::data<float>(*term) + offset : nullptr;
  };
  const std::int64_t step = out.strides()[axis];
  backend::parallelFor(
      weights.count, backend::ceilDiv(kWeightsAThread + 1, depth), [&](std::int64_t begin, std::int64_t end) {
        multipliers.at(x.count - 1)({x,
                                     {weights.data + begin * weights.stride, end - begin, weights.stride},
                                     depth,
                                     backend::data<float>(out) + begin * step,
                                     out.strides()[3 - axis],
                                     step,
                                     address(epilogue.bias, begin),
                                     address(epilogue.residual, begin * step),
                                     epilogue.activation == Activation::Relu});
      });
  std::byte* const sums = backend::data(out);
  if (const RowFunction* const activate = laterActivation(epilogue.activation))
    activate->apply(sums, &sums, out.size());
}

}  // namespace

HWY_EXPORT(chooseMultipliers);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseMultipliers)(); });

bool multiplyFewRows(Tensor& out, const Tensor& a, const Tensor& b, const kernels::Epilogue& epilogue) {
  if (out.shape()[0] > 1 || a.strides()[2] != 1 || b.strides()[1] != 1 || !suits(b, a.shape()[1])) return false;
  if (backend::isDryRun()) return true;
  run(out, 2, {backend::data<float>(a), a.shape()[1], a.strides()[1]},
      {backend::data<float>(b), b.shape()[2], b.strides()[2]}, a.shape()[2], epilogue);
  return true;
}

bool convolveFewPlaces(Tensor& out, const Tensor& x, const Tensor& weight, const kernels::Windows& windows,
                       const kernels::Epilogue& epilogue) {
  if (windows.rank() > 1 || out.shape()[0] > 1 || !suits(weight, out.shape()[2])) return false;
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
  alignas(64) std::array<float, kMaxRows * kMaxWindow> rows;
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
  run(out, 1, {rows.data(), places, rowStride}, {backend::data<float>(weight), weight.shape()[0], weight.strides()[0]},
      depth, epilogue);
  return true;
}

}  // namespace tenon::cpu
#endif
