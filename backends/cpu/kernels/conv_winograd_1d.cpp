// Winograd's F(2, 3) along the last axis: a pair of results takes four multiplications for each three taps, rather than
// six. With inputs d0 to d3 and weights g0 to g2, the results are m0 + m1 + m2 and m1 - m2 - m3, where
//
//   m0 = (d0 - d2) g0     m1 = (d1 + d2) (g0 + g1 + g2) / 2
//   m3 = (d1 - d3) g2     m2 = (d2 - d1) (g0 - g1 + g2) / 2
//
// Each of those four is one product, whose depth runs over the other axes' taps, the threes, and the channels. The
// results of a pair are a dilation apart.

#include <vector>

#include <tenon/kernels/optional_data.hpp>

#include "backend.hpp"
#include "kernels/conv_winograd.hpp"
#include "primitives/gemm_amx.hpp"
#include "primitives/gemm_blocks.hpp"
#include "primitives/gemm_tile.hpp"
#include "primitives/thread_buffers.hpp"
#include "primitives/window_axes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_winograd_1d.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/clamp-inl.hpp"
#include "primitives/lanes-inl.hpp"

#ifndef TENON_CPU_WINOGRAD_1D
#define TENON_CPU_WINOGRAD_1D
namespace tenon::cpu {
namespace {

// The most that one task takes at a time.
constexpr std::int64_t kMaxPairs = 192;
constexpr std::int64_t kMaxSums = kMaxPairs * WinogradTask::kMaxOutputs / 2;

/// Part of a product's depth, with a step for each channel: `inputs[0] + sign * inputs[1]`, times a sum of weights.
struct Term {
  static constexpr std::int64_t kNone = -1;

  std::int64_t outerTap;
  std::int64_t middleTap;
  std::array<std::int64_t, 2> inputs;  ///< Taps of the first result's window, which the second's carries on.
  float sign;
  std::array<std::int64_t, 3> weights;  ///< Taps, counted over the whole kernel.
  std::array<float, 3> factors;
};

struct Winograd1d {
  const float* x;
  const float* panels;
  float* out;
  const float* bias;
  const float* residual;
  SplitActivation activation;
  WindowAxes axes;
  std::int64_t imageSize;
  std::int64_t channels;
  std::int64_t outputs;
  std::int64_t panelDepth;
  std::int64_t panelWidth;
  std::int64_t pairsInLine;
  std::array<std::vector<Term>, 4> products;
};

/// Where the first result of a pair is.
struct Pair {
  std::int64_t line;  ///< Counted over the whole batch.
  const float* image;
  std::array<std::int64_t, 3> corner;  ///< Its window's first cell.
};

struct Winograd1dBuffers {
  static constexpr std::int64_t kSumPitch = kMaxSums + 16;

  alignas(64) std::array<float, kMaxPairs * kBlockDepth> inputs;
  alignas(64) std::array<float, kBlockDepth * kMaxPanelWidth> weights;
  alignas(64) std::array<float, 4 * kSumPitch> sums;
  std::array<Pair, kMaxPairs> pairs;
};

/// Gives whether all its sums are finite. Set while the library loads.
bool (*runWinograd1dTask)(const Winograd1d&, const WinogradTask&) = nullptr;

}  // namespace
}  // namespace tenon::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using V = VectorOf<float>;

void locatePairs(std::span<Pair> pairs, const Winograd1d& c, std::int64_t first) {
  const auto& [outer, middle, last] = c.axes;
  for (std::size_t done = 0; done < pairs.size();) {
    const std::int64_t line = first / c.pairsInLine;
    const std::int64_t plane = line / middle.places;
    std::int64_t index = first % c.pairsInLine;
    std::int64_t phase = index % last.dilation;
    Pair pair{line,
              c.x + plane / outer.places * c.imageSize,
              {outer.cell(plane % outer.places, 0), middle.cell(line % middle.places, 0), 0}};
    for (; index < c.pairsInLine && done < pairs.size(); ++index, ++first) {
      pair.corner[2] = last.cell(2 * index - phase, 0);
      pairs[done++] = pair;
      if (++phase == last.dilation) phase = 0;
    }
  }
}

/// `count` of a term's channels from `first` on, for each pair.
HWY_NOINLINE HWY_FLATTEN void transformInputs(float* to, std::int64_t stride, const Winograd1d& c,
                                              std::span<const Pair> pairs, const Term term, std::int64_t first,
                                              std::int64_t count) {
  alignas(64) static constexpr std::array<float, kBlockDepth> kZeros{};
  const WindowAxes axes = c.axes;  // The stores cannot change a copy.
  const V sign = filled<V>(term.sign);
  for (const Pair& pair : pairs) {
    const std::int64_t z = pair.corner[0] + term.outerTap * axes[0].dilation;
    const std::int64_t y = pair.corner[1] + term.middleTap * axes[1].dilation;
    const bool isInside = axes[0].holds(z) && axes[1].holds(y);
    const auto cellAt = [&](std::int64_t tap) {
      const std::int64_t x = pair.corner[2] + tap * axes[2].dilation;
      return isInside && tap != Term::kNone && axes[2].holds(x)
                 ? pair.image + (z * axes[0].step + y * axes[1].step + x * axes[2].step + first)
                 : kZeros.data();
    };
    const float* const a = cellAt(term.inputs[0]);
    const float* const b = cellAt(term.inputs[1]);
    forEachVector<float>(0, count, [&](std::int64_t k, auto lanes) HWY_ATTR {
      lanes.store(hn::MulAdd(sign, lanes.load(b + k), lanes.load(a + k)), to + k);
    });
    to += stride;
  }
}

/// `from` is the first tap's weights.
HWY_NOINLINE HWY_FLATTEN void transformWeights(float* to, const float* from, std::int64_t tapStride, const Term term,
                                               std::int64_t count) {
  if (term.factors[0] == 1) return static_cast<void>(std::copy_n(from + term.weights[0] * tapStride, count, to));
  for (std::int64_t k = 0; k < count; k += kLanesOf<float>) {
    V sum = filled<V>(0);
    HWY_UNROLL(3)
    for (std::size_t i = 0; i < 3; ++i)
      sum = hn::MulAdd(filled<V>(term.factors[i]), AllLanes().load(from + term.weights[i] * tapStride + k), sum);
    AllLanes().store(sum, to + k);
  }
}

HWY_NOINLINE HWY_FLATTEN bool transformSums(const float* sums, const Winograd1d& c, std::span<const Pair> pairs,
                                            const WinogradTask task) {
  constexpr std::int64_t kPitch = Winograd1dBuffers::kSumPitch;
  const std::int64_t width = task.right - task.left;
  const WindowAxis last = c.axes[2];
  const Clamp clamp = c.activation.clamp;
  const float* const bias = c.bias != nullptr ? c.bias + task.left : nullptr;
  V check = filled<V>(0);  // Zero times anything finite.
  const auto write = [&](std::int64_t offset, const auto& sumAt) HWY_ATTR {
    float* const out = c.out + offset;
    const float* const residual = c.residual != nullptr ? c.residual + offset : nullptr;
    forEachVector<float>(0, width, [&](std::int64_t k, auto lanes) HWY_ATTR {
      V sum = sumAt([&](std::int64_t m) HWY_ATTR { return lanes.load(sums + m * kPitch + k); });
      check += sum * filled<V>(0);
      if (bias != nullptr) sum += lanes.load(bias + k);
      if (residual != nullptr) sum += lanes.load(residual + k);
      lanes.store(clamped(sum, clamp), out + k);
    });
    c.activation.applyRest(out, width);
  };
  for (const Pair& pair : pairs) {
    const std::int64_t place = pair.corner[2] + last.before;
    const std::int64_t offset = (pair.line * last.places + place) * c.outputs + task.left;
    write(offset, [](const auto& m) HWY_ATTR { return m(0) + m(1) + m(2); });
    if (place + last.dilation < last.places)
      write(offset + last.dilation * c.outputs, [](const auto& m) HWY_ATTR { return m(1) - m(2) - m(3); });
    sums += width;
  }
  return hn::AllFalse(kTagOf<float>, hn::IsNaN(check));
}

/// The transforms would wait for memory, so the products fetch the task's results and the next task's inputs meanwhile.
class Prefetches {
 public:
  Prefetches(const Winograd1d& c, std::span<const Pair> pairs, const WinogradTask& task) {
    const auto& [outer, middle, last] = c.axes;
    const std::int64_t places = 2 * task.count;
    const std::int64_t first = (pairs[0].line * last.places + pairs[0].corner[2] + last.before) * c.outputs;
    const auto& [z, y, x] = pairs.back().corner;
    const std::int64_t reach = (z + (outer.taps - 1) * outer.dilation) * outer.step +
                               (y + (middle.taps - 1) * middle.dilation) * middle.step +
                               (x + last.taps * last.dilation) * last.step;
    const auto add = [&](const float* base, std::int64_t offset, std::int64_t count) {
      const std::uintptr_t begin = reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(float);
      if (base != nullptr) ranges_[count_++] = {begin, begin + count * sizeof(float)};
    };
    if (task.right == c.outputs) add(pairs.back().image, reach, places * c.channels);
    if (task.right - task.left < c.outputs) return;
    add(c.residual, first, places * c.outputs);
    add(c.out, first, places * c.outputs);
  }

  /// Gives the tile the next stretch.
  void assign(GemmTile& tile, std::int64_t rows) {
    constexpr std::int64_t kMaxStep = 32;
    tile.prefetchStep = 0;
    if (count_ == 0) return;
    auto& [begin, end] = ranges_[count_ - 1];
    const std::int64_t steps = tile.depth * backend::ceilDiv(rows, kTileRows);
    tile.prefetch = reinterpret_cast<const char*>(begin);  // NOLINT(performance-no-int-to-ptr)
    tile.prefetchStep = std::min(backend::ceilDiv(static_cast<std::int64_t>(end - begin), steps), kMaxStep);
    begin += tile.prefetchStep * steps;
    if (begin >= end) --count_;
  }

 private:
  std::array<std::pair<std::uintptr_t, std::uintptr_t>, 3> ranges_{};  // They may go past the ends of the images.
  std::size_t count_ = 0;
};

bool runTask(const Winograd1d& c, const WinogradTask& task) {
  auto& buffers = threadsOwn<Winograd1dBuffers>();
  const std::span pairs(buffers.pairs.data(), task.count);
  locatePairs(pairs, c, task.first);
  Prefetches prefetches(c, pairs, task);
  std::array<const float*, kMaxPairs> rows;
  GemmTile tile{};
  tile.a = rows.data();
  tile.runLengths = &tile.depth;
  tile.runCount = 1;
  tile.b = buffers.weights.data();
  tile.prefetch = reinterpret_cast<const char*>(tile.b);
  tile.bStride = c.panelWidth;
  tile.outStride = task.right - task.left;
  for (float* sums = buffers.sums.data(); const std::vector<Term>& terms : c.products) {
    const std::int64_t whole = std::ssize(terms) * c.channels;
    for (std::int64_t k = 0; k < whole; k += tile.depth) {
      tile.depth = std::min(kBlockDepth, whole - k);
      tile.accumulates = k > 0;
      // Calls `f(term, channel, count, at)` for each term's part of this block of the depth.
      const auto forEachPart = [&](const auto& f) {
        for (std::int64_t at = 0, count = 0; at < tile.depth; at += count) {
          const std::int64_t channel = (k + at) % c.channels;
          count = std::min(c.channels - channel, tile.depth - at);
          f(terms[(k + at) / c.channels], channel, count, at);
        }
      };
      for (std::int64_t r = 0; r < task.count; ++r) rows[r] = &buffers.inputs[r * tile.depth];
      forEachPart([&](const Term& term, auto channel, auto count, auto at) {
        transformInputs(&buffers.inputs[at], tile.depth, c, pairs, term, channel, count);
      });
      for (std::int64_t left = task.left; left < task.right; left += c.panelWidth) {
        forEachPart([&](const Term& term, auto channel, auto count, auto at) {
          transformWeights(&buffers.weights[at * c.panelWidth], c.panels + left * c.panelDepth + channel * c.panelWidth,
                           c.channels * c.panelWidth, term, count * c.panelWidth);
        });
        tile.columns = std::min(c.panelWidth, task.right - left);
        tile.out = sums + left - task.left;
        prefetches.assign(tile, task.count);
        gemmKernels().multiply(tile, task.count);
      }
    }
    sums += Winograd1dBuffers::kSumPitch;
  }
  return transformSums(buffers.sums.data(), c, pairs, task);
}

[[maybe_unused]] void chooseWinograd1d() { runWinograd1dTask = runTask; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

/// Two taps that are left over have no g2. One is multiplied as it is, for the first result in m0 and the second in m3.
std::array<std::vector<Term>, 4> termsOf(const WindowAxes& axes) {
  std::array<std::vector<Term>, 4> m;
  const std::int64_t taps = axes[2].taps;
  for (std::int64_t row = 0; row < axes[0].taps * axes[1].taps; ++row) {
    const std::int64_t z = row / axes[1].taps;
    const std::int64_t y = row % axes[1].taps;
    for (std::int64_t d = 0; d < taps; d += 3) {
      const std::int64_t g = row * taps + d;
      const auto only = [&](std::int64_t tap, std::int64_t plus, std::int64_t minus) {
        return Term{z, y, {plus, minus}, -1, {tap, tap, tap}, {1, 0, 0}};
      };
      if (d + 1 == taps) {
        m[0].push_back(only(g, d, Term::kNone));
        m[3].push_back(only(g, Term::kNone, d + 1));
        continue;
      }
      const bool hasThird = d + 2 < taps;
      const std::array weights{g, g + 1, hasThird ? g + 2 : g};
      const float third = hasThird ? 0.5F : 0;
      m[0].push_back(only(g, d, d + 2));
      m[1].push_back({z, y, {d + 1, d + 2}, 1, weights, {0.5F, 0.5F, third}});
      m[2].push_back({z, y, {d + 2, d + 1}, -1, weights, {0.5F, -0.5F, third}});
      if (hasThird) m[3].push_back(only(g + 2, d + 1, d + 3));
    }
  }
  return m;
}

}  // namespace

HWY_EXPORT(chooseWinograd1d);
const VectorStartup startup([] { HWY_DYNAMIC_DISPATCH(chooseWinograd1d)(); });

bool convolveByWinograd1d(const Tensor& out, const Tensor& x, const Tensor& panels, const kernels::Windows& windows,
                          const kernels::Epilogue& epilogue) {
  constexpr std::int64_t kMinPairs = 48;  // With fewer, transforming the weights costs more than it saves.
  const WindowAxes axes = windowAxes(out, x, windows);
  const WindowAxis& last = axes[2];
  const std::int64_t outputs = out.size(1);
  const std::int64_t rest = last.places % (2 * last.dilation);
  const std::int64_t pairsInLine = (last.places - rest) / 2 + std::min(rest, last.dilation);
  const std::int64_t pairs = out.size() / outputs / last.places * pairsInLine;
  if (last.taps < 3 || last.stride != 1 || panels.size(0) != 1 || panels.dtype() != DType::Float32 || x.size(1) < 16 ||
      x.strides()[1] != 1 || outputs < 32 || pairs < kMinPairs || 16 * pairsInLine > 9 * last.places ||
      mayUseAmx(out.dtype())) {
    return false;
  }
  const Winograd1d c{backend::data<float>(x),
                     backend::data<float>(panels),
                     backend::data<float>(out),
                     kernels::dataOrNull<float>(epilogue.bias),
                     kernels::dataOrNull<float>(epilogue.residual),
                     SplitActivation(epilogue.activation),
                     axes,
                     x.strides()[0],
                     x.size(1),
                     outputs,
                     panels.size(2),
                     panels.size(3),
                     pairsInLine,
                     termsOf(axes)};
  return runWinogradTasks(pairs, kMaxSums / std::clamp(outputs, kMaxPanelWidth, WinogradTask::kMaxOutputs), outputs,
                          [&](const WinogradTask& task) { return runWinograd1dTask(c, task); });
}

}  // namespace tenon::cpu
#endif
