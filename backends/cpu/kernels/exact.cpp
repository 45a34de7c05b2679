// The scalar definitions of exact mode, in loops that the compiler vectorises for each instruction set. Its products
// are those of gemm.hpp.

#include "kernels/exact.hpp"

#include <tenon/kernels/exact/elementwise.hpp>
#include <tenon/kernels/exact/rnn.hpp>
#include <tenon/kernels/random.hpp>

#include "backend.hpp"
#include "primitives/map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/exact.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace exact = kernels::exact;
using backend::Exact;

template <class Op, class T, std::size_t... I>
HWY_FLATTEN void row(std::byte* out, const std::byte* const* inputs, std::int64_t count) {
  const std::array<const T*, Op::kArity> x{reinterpret_cast<const T*>(inputs[I])...};
  HWY_PRAGMA(GCC ivdep)
  for (std::int64_t i = 0; i < count; ++i) reinterpret_cast<T*>(out)[i] = Op::apply(x[I][i]...);
}

template <class Op, class T>
constexpr RowFunction kRowFunction = []<std::size_t... I>(std::index_sequence<I...>) {
  return RowFunction{row<Op, T, I...>, kDTypeOf<T>, kDTypeOf<T>};
}(std::make_index_sequence<Op::kArity>());

template <class Op, class T>
bool elementwise(Context& /*context*/, Tensor& out, std::span<const Operand> inputs) {
  map(kRowFunction<Op, T>, out, inputs);
  return true;
}

template <class T>
HWY_FLATTEN T blockSum(const T* terms, std::int64_t count) {
  constexpr std::int64_t kLanes = exact::BlockSums::kLanes;
  constexpr std::int64_t kVectors = kLanes / kLanesOf<T>;
  std::array<VectorOf<T>, kVectors> sums;
  sums.fill(hn::Zero(kTagOf<T>));
  for (; count >= kLanes; count -= kLanes, terms += kLanes) {
    for (std::int64_t v = 0; v < kVectors; ++v) sums[v] += hn::LoadU(kTagOf<T>, terms + v * kLanesOf<T>);
  }
  for (std::int64_t v = 0; v < kVectors; ++v) {
    if (const std::int64_t left = count - v * kLanesOf<T>; left > 0)
      sums[v] += hn::LoadN(kTagOf<T>, terms + v * kLanesOf<T>, left);
  }
  for (std::int64_t half = kVectors / 2; half > 0; half /= 2) {
    for (std::int64_t v = 0; v < half; ++v) sums[v] += sums[v + half];
  }
  std::array<T, kLanesOf<T>> lanes;
  hn::StoreU(sums[0], kTagOf<T>, lanes.data());
  HWY_UNROLL(4)
  for (std::int64_t half = kLanesOf<T> / 2; half > 0; half /= 2) {
    for (std::int64_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

template <class T>
bool blockSums(Context& /*context*/, Tensor& out, const Tensor& x) {
  constexpr std::int64_t kLength = exact::BlockSums::kLength;
  if (backend::isDryRun()) return true;
  const std::int64_t count = x.size(1);
  const std::int64_t blocks = out.size(1);
  backend::parallelFor(out.size(), kGrain / std::min(count, kLength), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t first = i % blocks * kLength;
      backend::data<T>(out)[i] =
          blockSum(backend::data<T>(x) + i / blocks * count + first, std::min(kLength, count - first));
    }
  });
  return true;
}

template <Cell C>
HWY_FLATTEN void advanceUnits(const ExactUnits units) {
  HWY_PRAGMA(GCC ivdep)
  for (std::int64_t i = 0; i < units.count; ++i) {
    float cell = units.cell[i];
    units.hidden[i] = exact::advance<C>([&](int g) HWY_ATTR { return units.inputs[g * units.gateStride + i]; },
                                        [&](int g) HWY_ATTR { return units.recurrent[g][i]; }, units.resetBias[i],
                                        units.previous[i], cell);
    if constexpr (C == Cell::Lstm) units.cell[i] = cell;
  }
}

void advance(Cell cell, const ExactUnits& units) {
  (cell == Cell::Lstm   ? advanceUnits<Cell::Lstm>
   : cell == Cell::Gru  ? advanceUnits<Cell::Gru>
   : cell == Cell::Tanh ? advanceUnits<Cell::Tanh>
                        : advanceUnits<Cell::Relu>)(units);
}

/// `x` is null in the padding, whose zeros are multiplied all the same.
HWY_FLATTEN void addProducts(float* __restrict sums, const float* x, const float* weights, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) sums[i] = std::fma(x != nullptr ? x[i] : 0, weights[i], sums[i]);
}

/// The taps are one block of a dot product.
void convolveDepthwise(const Tensor& sums, const Tensor& x, const Tensor& filters, const kernels::Windows& windows) {
  const std::int64_t channels = x.size(1);
  const std::int64_t taps = windows.kernel.product();
  backend::parallelFor(sums.size() / channels, backend::ceilDiv(kGrain, taps * channels), [&](auto begin, auto end) {
    for (std::int64_t pixel = begin; pixel < end; ++pixel) {
      std::int64_t item = pixel;
      std::array<std::int64_t, 3> corner{};
      for (int axis = windows.rank() - 1; axis >= 0; item /= sums.shape()[2 + axis--])
        corner[axis] = item % sums.shape()[2 + axis] * windows.stride[axis] - windows.before[axis];
      float* const results = backend::data<float>(sums) + pixel * channels;
      std::fill_n(results, channels, 0);
      std::array<std::int64_t, 3> steps{};
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        std::int64_t offset = item * x.strides()[0];
        bool isInside = true;
        for (int axis = 0; axis < windows.rank(); ++axis) {
          const std::int64_t place = corner[axis] + steps[axis] * windows.dilation[axis];
          isInside &= place >= 0 && place < x.shape()[2 + axis];
          offset += place * x.strides()[2 + axis];
        }
        addProducts(results, isInside ? backend::data<float>(x) + offset : nullptr,
                    backend::data<float>(filters) + tap * channels, channels);
        for (int axis = windows.rank() - 1; axis >= 0 && ++steps[axis] == windows.kernel[axis]; --axis) steps[axis] = 0;
      }
      for (std::int64_t i = 0; i < channels; ++i) results[i] += 0;
    }
  });
}

template <class T>
bool drawNormal(Context& /*context*/, Tensor& out, const kernels::Normal& normal, std::uint64_t seed,
                std::uint64_t position) {
  if (backend::isDryRun()) return true;
  backend::parallelFor(backend::ceilDiv(out.size(), 2), kGrain / 64, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const auto [first, second] = kernels::philox(seed, position + i);
      const double radius = normal.deviation * std::sqrt(-2 * exact::log(1 - kernels::unitInterval(first, 53)));
      const double angle = 2 * std::numbers::pi * (kernels::unitInterval(second, 53) - 0.5);
      backend::data<T>(out)[2 * i] = cast<T>(normal.mean + radius * exact::cos(angle));
      if (2 * i + 1 < out.size()) backend::data<T>(out)[2 * i + 1] = cast<T>(normal.mean + radius * exact::sin(angle));
    }
  });
  return true;
}

[[maybe_unused]] void registerKernels() {
  exact::Ops::forEach([]<class Op>(Op) {
    kernels::registerEach<Exact<Op>, Domain::Floats>(kName, []<class T>() {
      using C = kernels::Compute<T>;
      addRowFunction(exactRowFunctions(), Op::name, kRowFunction<Op, C>);
      return elementwise<Op, C>;
    });
  });
  kernels::registerEach<Exact<kernels::Normal>, Domain::Floats>(kName, []<class T>() { return drawNormal<T>; });
  Registrar<Exact<exact::BlockSums>>(kName, {DType::Float32}, blockSums<float>);
  Registrar<Exact<exact::BlockSums>>(kName, {DType::Float64}, blockSums<double>);
  exactKernels() = {advance, convolveDepthwise};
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
