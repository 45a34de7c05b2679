// The input's products are one matmul. A step then multiplies a few sequences' states by one panel of the recurrent
// weights at a time, with the sums in registers, and applies the gates to them at once.

#include <tenon/backend/parallel.hpp>
#include <tenon/kernels/exact/rnn.hpp>
#include <tenon/kernels/optional_data.hpp>
#include <tenon/ops/arrange.hpp>

#include "backend.hpp"
#include "kernels/exact.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rnn.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each target.
#include "primitives/vector_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kLanes = hn::MaxLanes(kFloats);
constexpr std::int64_t kVectors = 4;
constexpr std::int64_t kPanel = kVectors * kLanes;
constexpr std::int64_t kRows = HWY_TARGET == HWY_AVX3 ? 6 : 2;

/// Up to this many recurrent weights stay in one core's cache, so that threads do better to share out the sequences.
constexpr std::int64_t kCachedWeights = 1 << 18;

/// As [direction, panel, gate, source unit, unit of the panel], which is the order in which a step reads them.
bool pack(Context& /*context*/, const kernels::RnnLayer& layer, std::optional<Tensor>* packed) {
  const std::int64_t units = layer.units();
  const std::int64_t gates = gateCount(layer.cell);
  const Tensor padded =
      pad(layer.recurrent.view({-1, units, units}), {{0, (kPanel - units % kPanel) % kPanel}, {0, 0}});
  *packed = padded.view({layer.directions(), gates, -1, kPanel, units}).permute({0, 2, 1, 4, 3}).clone();
  return true;
}

/// One sequence at one step.
struct SequenceStep {
  float* gates;  // The input's part in them.
  const float* previous;
  float* hidden;
  float* cell;
};

using Sums = std::array<std::array<float, kPanel>, kRows>;

template <std::int64_t Rows>
HWY_NOINLINE void multiply(Sums& results, const std::array<const float*, kRows>& sources, const float* weights,
                           std::int64_t units) {
  std::array<std::array<Floats, kVectors>, Rows> sums;
  for (auto& row : sums) row.fill(hn::Zero(kFloats));
  for (std::int64_t k = 0; k < units; ++k, weights += kPanel) {
    for (std::int64_t r = 0; r < Rows; ++r) {
      const Floats source = hn::Set(kFloats, sources[r][k]);
      for (std::int64_t v = 0; v < kVectors; ++v)
        sums[r][v] = hn::MulAdd(source, hn::Load(kFloats, weights + v * kLanes), sums[r][v]);
    }
  }
  for (std::int64_t r = 0; r < Rows; ++r) {
    for (std::int64_t v = 0; v < kVectors; ++v) hn::StoreU(sums[r][v], kFloats, &results[r][v * kLanes]);
  }
}

constexpr auto kMultipliers = []<std::size_t... I>(std::index_sequence<I...>) {
  return std::array{multiply<I + 1>...};
}(std::make_index_sequence<kRows>());

HWY_NOINLINE Floats sigmoidOf(Floats x) { return vectorised(kernels::Sigmoid{}, x); }
HWY_NOINLINE Floats tanhOf(Floats x) { return vectorised(kernels::Tanh{}, x); }

/// A half-open range.
struct Range {
  std::int64_t begin;
  std::int64_t end;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  [[nodiscard]] std::int64_t at(std::int64_t i, bool reversed) const { return reversed ? end - 1 - i : begin + i; }
};

/// One direction of a layer. GruResetBefore takes two phases a step, since its last product needs every unit's reset
/// gate; the first phase leaves the reset state and the update gate where their inputs were.
class Recurrence {
 public:
  Recurrence(const Tensor& output, const Tensor& state, const Tensor& projected, const std::optional<Tensor>& lengths,
             const kernels::RnnLayer& layer, std::int64_t direction)
      : cell_(layer.cell),
        isBackward_(layer.runsBackward(direction)),
        gates_(gateCount(cell_)),
        units_(layer.units()),
        time_(output.size(0)),
        batch_(output.size(1)),
        width_(output.size(2)),
        lengths_(kernels::dataOrNull<std::int64_t>(lengths)),
        weights_(backend::data<float>(layer.packed.value()[direction])),
        resetBias_(backend::data<float>(layer.resetBias[direction])),
        projected_(backend::data<float>(projected) + direction * gates_ * units_),
        output_(backend::data<float>(output) + direction * units_),
        hidden_(backend::data<float>(state.at({0, direction}))),
        cells_(backend::data<float>(state.at({-1, direction}))) {}

  /// Takes `items` through one phase of one step, for the units of `panels`.
  void advance(std::int64_t step, int phase, Range items, Range panels) const {
    const bool reversed = step % 2 == 1;  // A step starts with the weights that the last one left in the nearest cache.
    for (std::int64_t turn = 0; turn < panels.size(); ++turn) {
      const std::int64_t panel = panels.at(turn, reversed);
      std::array<SequenceStep, kRows> rows;
      for (std::int64_t item = items.begin; item < items.end;) {
        std::size_t count = 0;
        for (; item < items.end && count < rows.size(); ++item) {
          if (step < lengthOf(item)) rows[count++] = rowOf(item, step);
        }
        if (count > 0) advance({rows.data(), count}, phase, panel, reversed);
      }
    }
  }

  void keepFinalStates() const {
    for (std::int64_t item = 0; item < batch_; ++item) {
      if (lengthOf(item) > 0) std::copy_n(rowOf(item, lengthOf(item) - 1).hidden, units_, hidden_ + item * units_);
    }
  }

 private:
  [[nodiscard]] std::int64_t lengthOf(std::int64_t item) const { return lengths_ != nullptr ? lengths_[item] : time_; }

  [[nodiscard]] SequenceStep rowOf(std::int64_t item, std::int64_t step) const {
    const std::int64_t at = ((isBackward_ ? lengthOf(item) - 1 - step : step) * batch_ + item) * width_;
    const float* const previous =
        step == 0 ? hidden_ + item * units_ : output_ + at + (isBackward_ ? 1 : -1) * batch_ * width_;
    return {projected_ + at * gates_, previous, output_ + at, cells_ + item * units_};
  }

  void advance(std::span<const SequenceStep> rows, int phase, std::int64_t panel, bool reversed) const {
    std::array<const float*, kRows> sources;
    std::ranges::transform(rows, sources.begin(),
                           [&](const SequenceStep& row) { return phase == 0 ? row.previous : row.gates; });
    std::array<Sums, 4> sums;
    const Range gates = cell_ != Cell::GruResetBefore ? Range{0, gates_} : phase == 0 ? Range{0, 2} : Range{2, 3};
    for (std::int64_t turn = 0; turn < gates.size(); ++turn) {
      const std::int64_t g = gates.at(turn, reversed);
      kMultipliers[rows.size() - 1](sums[g], sources, weights_ + (panel * gates_ + g) * units_ * kPanel, units_);
    }
    for (std::size_t r = 0; r < rows.size(); ++r) {
      if (const std::int64_t unit = panel * kPanel; isExact_) {
        exactKernels().advance(cell_, {std::min(kPanel, units_ - unit),
                                       rows[r].gates + unit,
                                       units_,
                                       {sums[0][r].data(), sums[1][r].data(), sums[2][r].data(), sums[3][r].data()},
                                       resetBias_ + unit,
                                       rows[r].previous + unit,
                                       rows[r].hidden + unit,
                                       rows[r].cell + unit});
        continue;
      }
      for (std::int64_t i = 0; i < kPanel && panel * kPanel + i < units_; i += kLanes) {
        applyGates(rows[r], phase, panel * kPanel + i,
                   {&sums[0][r][i], &sums[1][r][i], &sums[2][r][i], &sums[3][r][i]});
      }
    }
  }

  /// To one vector of units, from `unit` on.
  HWY_FLATTEN void applyGates(const SequenceStep& row, int phase, std::int64_t unit,
                              const std::array<const float*, 4>& sums) const {
    const auto count = static_cast<std::size_t>(units_ - unit);
    const auto load = [&](const float* values) HWY_ATTR { return hn::LoadN(kFloats, values + unit, count); };
    const auto store = [&](float* values, Floats v) HWY_ATTR { hn::StoreN(v, kFloats, values + unit, count); };
    const auto input = [&](int g) HWY_ATTR { return load(row.gates + g * units_); };
    const auto gate = [&](int g) HWY_ATTR { return input(g) + hn::LoadU(kFloats, sums[g]); };
    const auto update = [&](Floats fresh, Floats kept)
                            HWY_ATTR { store(row.hidden, hn::MulAdd(kept, load(row.previous) - fresh, fresh)); };
    switch (cell_) {
      case Cell::Lstm: {
        const Floats cell = hn::MulAdd(sigmoidOf(gate(0)), tanhOf(gate(2)), sigmoidOf(gate(1)) * load(row.cell));
        store(row.cell, cell);
        return store(row.hidden, sigmoidOf(gate(3)) * tanhOf(cell));
      }
      case Cell::Gru: {
        const Floats remembered = hn::LoadU(kFloats, sums[2]) + load(resetBias_);
        return update(tanhOf(hn::MulAdd(sigmoidOf(gate(0)), remembered, input(2))), sigmoidOf(gate(1)));
      }
      case Cell::GruResetBefore:
        if (phase == 1) return update(tanhOf(gate(2)), input(1));
        store(row.gates, sigmoidOf(gate(0)) * load(row.previous));
        return store(row.gates + units_, sigmoidOf(gate(1)));
      case Cell::Tanh: return store(row.hidden, tanhOf(gate(0)));
      case Cell::Relu: return store(row.hidden, hn::IfThenZeroElse(gate(0) < splat(0), gate(0)));
    }
  }

  Cell cell_;
  bool isExact_ = isExact();
  bool isBackward_;
  std::int64_t gates_;
  std::int64_t units_;
  std::int64_t time_;
  std::int64_t batch_;
  std::int64_t width_;
  const std::int64_t* lengths_;
  const float* weights_;
  const float* resetBias_;
  float* projected_;
  float* output_;
  float* hidden_;
  float* cells_;
};

bool rnn(Context& /*context*/, Tensor& output, Tensor& state, const Tensor& x, const std::optional<Tensor>& lengths,
         const kernels::RnnLayer& layer) {
  if (isExact() && !kernels::exact::hasSimpleSteps(layer)) return false;
  const Tensor projected = layer.project(x);
  if (backend::isDryRun()) return true;
  const std::int64_t batch = x.size(1);
  const std::int64_t directions = layer.directions();
  const std::array recurrences{Recurrence(output, state, projected, lengths, layer, 0),
                               Recurrence(output, state, projected, lengths, layer, directions - 1)};
  const auto forEachPhase = [&](const auto& f) {
    for (std::int64_t step = 0; step < x.size(0); ++step) {
      for (int phase = 0; phase < (layer.cell == Cell::GruResetBefore ? 2 : 1); ++phase) f(step, phase);
    }
  };
  // Shares `count` parts of each direction out among the threads.
  const auto shareOut = [&](std::int64_t count, std::int64_t grain, const auto& f) {
    backend::parallelFor(directions * count, grain, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t d = begin / count; d * count < end; ++d) {
        f(recurrences[d], Range{std::max<std::int64_t>(begin - d * count, 0), std::min(end - d * count, count)});
      }
    });
  };

  const std::int64_t panels = backend::ceilDiv(layer.units(), kPanel);
  const std::int64_t weights = layer.recurrent.size() / directions;
  if (weights <= kCachedWeights) {
    shareOut(batch, backend::ceilDiv(1 << 16, x.size(0) * weights), [&](const Recurrence& recurrence, Range items) {
      forEachPhase([&](std::int64_t step, int phase) { recurrence.advance(step, phase, items, {0, panels}); });
    });
  } else {
    forEachPhase([&](std::int64_t step, int phase) {
      shareOut(panels, 1,
               [&](const Recurrence& recurrence, Range part) { recurrence.advance(step, phase, {0, batch}, part); });
    });
  }
  for (std::int64_t d = 0; d < directions; ++d) recurrences[d].keepFinalStates();
  return true;
}

[[maybe_unused]] void registerKernels() {
  Registrar<kernels::PackRnn>(kName, {DType::Float32}, pack);
  Registrar<kernels::Rnn>(kName, {DType::Float32}, rnn);
  if (HWY_NATIVE_FMA) Registrar<backend::Exact<kernels::Rnn>>(kName, {DType::Float32}, rnn);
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
