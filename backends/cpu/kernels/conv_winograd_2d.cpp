// Winograd's F(2×2, 3×3), as Lavin and Gray (2016) apply it: a square of four results takes 16 multiplications for each
// pair of channels, rather than 36. The weights are transformed as they are used, a panel at a time and in the cache,
// so they still exist once, in the form that any convolution takes.

#include <tenon/kernels/optional_data.hpp>

#include "backend.hpp"
#include "kernels/conv_winograd.hpp"
#include "primitives/gemm_amx.hpp"
#include "primitives/gemm_blocks.hpp"
#include "primitives/gemm_tile.hpp"
#include "primitives/thread_buffers.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_winograd_2d.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/clamp-inl.hpp"

#ifndef TENON_CPU_WINOGRAD
#define TENON_CPU_WINOGRAD
namespace tenon::cpu {
namespace {

// The most that one task takes at a time.
constexpr std::int64_t kMaxSquares = 66;
constexpr std::int64_t kMaxChannels = 64;

/// Each holds 16 matrices, which are a little more than their size apart, to fall in different cache sets.
struct WinogradBuffers {
  static constexpr std::int64_t kInputPitch = kMaxSquares * kMaxChannels + 16;
  static constexpr std::int64_t kWeightPitch = kMaxChannels * kMaxPanelWidth + 16;
  static constexpr std::int64_t kSumPitch = kMaxSquares * WinogradTask::kMaxOutputs + 16;

  alignas(64) std::array<float, 16 * kInputPitch> inputs;
  alignas(64) std::array<float, 16 * kWeightPitch> weights;
  alignas(64) std::array<float, 16 * kSumPitch> sums;
};

struct Winograd {
  const float* x;
  const float* panels;
  float* out;
  const float* bias;
  const float* residual;
  SplitActivation activation;
  std::int64_t channels;
  std::int64_t outputs;
  std::int64_t panelWidth;
  std::array<std::int64_t, 2> lengths;
  std::array<std::int64_t, 2> places;
  std::array<std::int64_t, 2> before;
  std::array<std::int64_t, 2> squares;
};

/// Gives whether all its sums are finite. Set while the library loads.
bool (*runWinogradTask)(const Winograd&, const WinogradTask&) = nullptr;

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<float, 16> kTag;
constexpr std::int64_t kLanes = hn::MaxLanes(kTag);
using V = hn::Vec<decltype(kTag)>;

/// Where a square's first result is.
struct Corner {
  Corner(const Winograd& c, std::int64_t square)
      : image(square / (c.squares[0] * c.squares[1])),
        y(square / c.squares[1] % c.squares[0] * 2),
        x(square % c.squares[1] * 2) {}

  void advance(const Winograd& c) {
    x += 2;
    if (x >= c.places[1]) x = 0, y += 2;
    if (y >= c.places[0]) y = 0, ++image;
  }

  std::int64_t image;
  std::int64_t y;
  std::int64_t x;
};

/// Applies `f`, which makes `To` values of `From`, down the columns of a square and then along its rows.
template <std::size_t From, std::size_t To, class Load, class F, class Store>
HWY_INLINE void transform(const Load& load, const F& f, const Store& store) {
  std::array<std::array<V, To>, From> columns;
  std::array<V, From> line;
  HWY_UNROLL(4)
  for (std::size_t j = 0; j < From; ++j) {
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < From; ++i) line[i] = load(i * From + j);
    columns[j] = f(line);
  }
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < To; ++i) {
    HWY_UNROLL(4)
    for (std::size_t j = 0; j < From; ++j) line[j] = columns[j][i];
    const std::array<V, To> row = f(line);
    HWY_UNROLL(4)
    for (std::size_t j = 0; j < To; ++j) store(i * To + j, row[j]);
  }
}

HWY_NOINLINE HWY_FLATTEN void transformInputs(float* to, const Winograd& c, const WinogradTask& task,
                                              std::int64_t first, std::int64_t depth) {
  alignas(64) static constexpr std::array<float, kMaxChannels> kZeros{};
  Corner corner(c, task.first);
  for (std::int64_t square = 0; square < task.count; ++square, corner.advance(c), to += depth) {
    std::array<const float*, 16> cells;
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < 16; ++i) {
      const std::int64_t y = corner.y + i / 4 - c.before[0];
      const std::int64_t x = corner.x + i % 4 - c.before[1];
      const bool isInside = y >= 0 && y < c.lengths[0] && x >= 0 && x < c.lengths[1];
      cells[i] =
          isInside ? c.x + ((corner.image * c.lengths[0] + y) * c.lengths[1] + x) * c.channels + first : kZeros.data();
    }
    for (std::int64_t k = 0; k < depth; k += kLanes) {
      transform<4, 4>(
          [&](std::size_t i) HWY_ATTR { return hn::LoadU(kTag, cells[i] + k); },
          [](const auto& d) HWY_ATTR { return std::array{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; },
          [&](std::size_t i, V value) HWY_ATTR { hn::Store(value, kTag, to + i * WinogradBuffers::kInputPitch + k); });
    }
  }
}

/// `count` adjacent weights of each tap.
HWY_NOINLINE HWY_FLATTEN void transformWeights(float* to, const float* from, std::int64_t tapStride,
                                               std::int64_t count) {
  const auto spread = [](const auto& g) HWY_ATTR {
    const V half = hn::Set(kTag, 0.5F);
    const V ends = (g[0] + g[2]) * half;
    return std::array{g[0], hn::MulAdd(g[1], half, ends), hn::NegMulAdd(g[1], half, ends), g[2]};
  };
  for (std::int64_t k = 0; k < count; k += kLanes) {
    transform<3, 4>(
        [&](std::size_t i) HWY_ATTR { return hn::LoadU(kTag, from + static_cast<std::int64_t>(i) * tapStride + k); },
        spread,
        [&](std::size_t i, V value) HWY_ATTR { hn::Store(value, kTag, to + i * WinogradBuffers::kWeightPitch + k); });
  }
}

HWY_NOINLINE HWY_FLATTEN bool transformSums(const float* sums, const Winograd& given, const WinogradTask& task) {
  const Winograd c = given;  // The stores cannot change a copy.
  const std::int64_t width = task.right - task.left;
  V check = hn::Zero(kTag);  // Zero times anything finite.
  Corner corner(c, task.first);
  for (std::int64_t square = 0; square < task.count; ++square, corner.advance(c), sums += width) {
    std::array<std::int64_t, 4> offsets;
    for (std::int64_t i = 0; i < 4; ++i) {
      const std::int64_t y = corner.y + i / 2;
      const std::int64_t x = corner.x + i % 2;
      offsets[i] = y < c.places[0] && x < c.places[1]
                       ? ((corner.image * c.places[0] + y) * c.places[1] + x) * c.outputs + task.left
                       : -1;
    }
    for (std::int64_t k = 0; k < width; k += kLanes) {
      const V bias = c.bias != nullptr ? hn::LoadU(kTag, c.bias + task.left + k) : hn::Zero(kTag);
      transform<4, 2>([&](std::size_t i) HWY_ATTR { return hn::Load(kTag, sums + i * WinogradBuffers::kSumPitch + k); },
                      [](const auto& m) HWY_ATTR { return std::array{m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; },
                      [&](std::size_t i, V sum) HWY_ATTR {
                        if (offsets[i] < 0) return;
                        check += sum * hn::Zero(kTag);
                        sum += bias;
                        if (c.residual != nullptr) sum += hn::LoadU(kTag, c.residual + offsets[i] + k);
                        hn::StoreU(clamped(sum, c.activation.clamp), kTag, c.out + offsets[i] + k);
                      });
    }
    for (const std::int64_t offset : offsets) {
      if (offset >= 0) c.activation.applyRest(c.out + offset, width);
    }
  }
  return hn::AllFalse(kTag, hn::IsNaN(check));
}

bool runTask(const Winograd& c, const WinogradTask& task) {
  auto& buffers = threadsOwn<WinogradBuffers>();
  std::array<const float*, 16 * kMaxSquares> rows;
  GemmTile tile{};
  tile.runLengths = &tile.depth;
  tile.runCount = 1;
  tile.bStride = c.panelWidth;
  tile.outStride = task.right - task.left;
  const std::int64_t tapStride = c.channels * c.panelWidth;
  const auto weightsAt = [&](std::int64_t left, std::int64_t k) {
    return c.panels + (left * 9 * c.channels + k * c.panelWidth);
  };
  for (std::int64_t k = 0; k < c.channels; k += kMaxChannels) {
    const std::int64_t depth = std::min(kMaxChannels, c.channels - k);
    for (std::int64_t i = 0; depth != tile.depth && i < 16; ++i) {
      for (std::int64_t r = 0; r < task.count; ++r)
        rows[i * task.count + r] = &buffers.inputs[i * WinogradBuffers::kInputPitch + r * depth];
    }
    tile.depth = depth;
    tile.accumulates = k > 0;
    transformInputs(buffers.inputs.data(), c, task, k, depth);
    for (std::int64_t left = task.left; left < task.right; left += c.panelWidth) {
      transformWeights(buffers.weights.data(), weightsAt(left, k), tapStride, depth * c.panelWidth);
      tile.columns = std::min(c.panelWidth, task.right - left);
      // Nine of the products each fetch one tap of the weights that come next.
      const bool goesAcross = left + c.panelWidth < task.right;
      const float* const next =
          goesAcross ? weightsAt(left + c.panelWidth, k) : weightsAt(task.left, (k + depth) % c.channels);
      const std::int64_t step =
          std::min<std::int64_t>(backend::ceilDiv(c.panelWidth * 4, backend::ceilDiv(task.count, kTileRows)), 64);
      for (std::int64_t i = 0; i < 16; ++i) {
        tile.a = &rows[i * task.count];
        tile.b = &buffers.weights[i * WinogradBuffers::kWeightPitch];
        tile.out = &buffers.sums[i * WinogradBuffers::kSumPitch + left - task.left];
        tile.prefetch = reinterpret_cast<const char*>(next + i % 9 * tapStride);
        tile.prefetchStep = i < 9 ? step : 0;
        gemmKernels().multiply(tile, task.count);
      }
    }
  }
  return transformSums(buffers.sums.data(), c, task);
}

[[maybe_unused]] void chooseWinograd() { runWinogradTask = runTask; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(chooseWinograd);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseWinograd)(); });

bool convolveByWinograd2d(const Tensor& out, const Tensor& x, const Tensor& panels, const kernels::Windows& windows,
                          const kernels::Epilogue& epilogue) {
  using backend::ceilDiv;
  const std::int64_t channels = x.size(1);
  const std::int64_t outputs = out.size(1);
  const auto isWide = [](std::int64_t count) { return count >= 32 && count % 16 == 0; };
  if (windows.kernel != Dims{3, 3} || windows.stride.product() != 1 || windows.dilation.product() != 1 ||
      panels.size(0) != 1 || panels.dtype() != DType::Float32 || !isWide(channels) || !isWide(outputs) ||
      std::min(out.size(2), out.size(3)) < 6 || x.strides()[1] != 1 || mayUseAmx(out.dtype())) {
    return false;
  }
  const Winograd c{backend::data<float>(x),
                   backend::data<float>(panels),
                   backend::data<float>(out),
                   kernels::dataOrNull<float>(epilogue.bias),
                   kernels::dataOrNull<float>(epilogue.residual),
                   SplitActivation(epilogue.activation),
                   channels,
                   outputs,
                   panels.size(3),
                   {x.size(2), x.size(3)},
                   {out.size(2), out.size(3)},
                   {windows.before[0], windows.before[1]},
                   {ceilDiv(out.size(2), 2), ceilDiv(out.size(3), 2)}};
  const std::int64_t squares = out.size(0) * c.squares[0] * c.squares[1];
  return squares >= 16 && runWinogradTasks(squares, kMaxSquares, outputs,
                                           [&](const WinogradTask& task) { return runWinogradTask(c, task); });
}

}  // namespace tenon::cpu
#endif
