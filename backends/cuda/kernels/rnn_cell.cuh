#pragma once

#include <numbers>
#include <type_traits>

#include <tenon/kernels/optional_data.hpp>

#include "kernels/rnn.hpp"

// What the persistent recurrent kernels share. In both, a group of lanes holds one unit's recurrent weights in
// registers, and every step ends with the units exchanging their new values.
namespace tenon::cuda {

struct RnnJob {
  /// It queues the input's products.
  RnnJob(Context& context, Tensor& results, Tensor& state, const Tensor& x, const std::optional<Tensor>& given,
         const kernels::RnnLayer& layer)
      : output(backend::data<float>(results)),
        hidden(backend::data<float>(state)),
        cell(backend::data<float>(state[-1])),
        projected(backend::data<float>(context.read(layer.project(x)))),
        recurrent(backend::data<float>(layer.recurrent)),
        resetBias(backend::data<float>(layer.resetBias)),
        lengths(kernels::dataOrNull<std::int64_t>(given)),
        time(static_cast<int>(x.size(0))),
        batch(static_cast<int>(x.size(1))),
        units(static_cast<int>(layer.units())),
        directions(static_cast<int>(layer.directions())),
        firstRunsBackward(layer.runsBackward(0)) {}

  /// One sequence in one direction.
  struct Sequence {
    /// Where a step starts in `output`. In `projected` it starts at that times the number of gates.
    __device__ std::int64_t at(int step) const { return first + step * stride; }

    int length;
    std::int64_t first;
    std::int64_t stride;
    std::int64_t state;  // Where it starts in `hidden` and `cell`.
  };

  __device__ Sequence sequence(int direction, int item) const {
    const int length = lengths != nullptr ? static_cast<int>(lengths[item]) : time;
    const std::int64_t stride = std::int64_t{batch} * directions * units;
    const std::int64_t first = (std::int64_t{item} * directions + direction) * units;
    const bool isBackward = firstRunsBackward || direction == 1;
    return {length, isBackward ? first + (length - 1) * stride : first, isBackward ? -stride : stride,
            (std::int64_t{direction} * batch + item) * units};
  }

  float* output;
  float* hidden;
  float* cell;
  const float* projected;
  const float* recurrent;
  const float* resetBias;
  const std::int64_t* lengths;
  int time;
  int batch;
  int units;
  int directions;
  bool firstRunsBackward;
};

/// 1 / (1 + 2^x), in three instructions. It is within 2e-7, and keeps NaN.
__device__ inline float falling(float x) {
  asm("ex2.approx.ftz.f32 %0, %0; add.f32 %0, %0, 1.0; rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ inline float fastSigmoid(float x) { return falling(x * -std::numbers::log2e_v<float>); }
__device__ inline float fastTanh(float x) { return 1 - 2 * falling(x * (2 * std::numbers::log2e_v<float>)); }

/// One lane's share of a unit: the weights of `Quads` runs of four sources, each `Lanes` runs after the last.
/// GruResetBefore takes two phases a step, since its last product needs every unit's reset gate.
template <Cell C, int Lanes, int Quads>
class Unit {
 public:
  static constexpr int kGates = gateCount(C);
  static constexpr int kPhases = C == Cell::GruResetBefore ? 2 : 1;
  using Gates = float[kGates];

  /// A unit past the layer's last has no weights.
  __device__ Unit(const RnnJob& job, int direction, int unit, int lane) {
    const int units = job.units;
    if (C == Cell::Gru && unit < units) resetBias_ = job.resetBias[direction * units + unit];
#pragma unroll
    for (int i = 0; i < kGates * Quads * 4; ++i) {
      const int gate = i / (Quads * 4);
      const int k = i % (Quads * 4);
      const int source = (k / 4 * Lanes + lane) * 4 + k % 4;
      const int row = (direction * kGates + gate) * units + unit;
      weights_[gate][k] = unit < units && source < units ? job.recurrent[row * units + source] : 0;
    }
  }

  __device__ static constexpr bool needs(int phase, int gate) { return kPhases == 1 || (gate == 2) == (phase == 1); }

  __device__ void accumulate(Gates& sums, int phase, int quad, float4 x) const {
#pragma unroll
    for (int g = 0; g < kGates; ++g) {
      const float* const w = &weights_[g][4 * quad];
      if (needs(phase, g)) sums[g] = fmaf(w[3], x.w, fmaf(w[2], x.z, fmaf(w[1], x.y, fmaf(w[0], x.x, sums[g]))));
    }
  }

  /// Updates the state, and gives the value for the next product. Between phases `cell` holds the update gate.
  __device__ float advance(int phase, const Gates& inputs, const Gates& sums, float& hidden, float& cell) const {
    const auto gate = [&](int g) { return inputs[g] + sums[g]; };
    const auto update = [&](float fresh, float kept) { return hidden = fresh + kept * (hidden - fresh); };
    if constexpr (C == Cell::Lstm) {
      cell = fastSigmoid(gate(1)) * cell + fastSigmoid(gate(0)) * fastTanh(gate(2));
      return hidden = fastSigmoid(gate(3)) * fastTanh(cell);
    } else if constexpr (C == Cell::Gru) {
      return update(fastTanh(inputs[2] + fastSigmoid(gate(0)) * (sums[2] + resetBias_)), fastSigmoid(gate(1)));
    } else if constexpr (C == Cell::GruResetBefore) {
      if (phase == 1) return update(fastTanh(gate(2)), cell);
      cell = fastSigmoid(gate(1));
      return fastSigmoid(gate(0)) * hidden;
    } else {
      return hidden = C == Cell::Tanh ? fastTanh(gate(0)) : gate(0) < 0 ? 0 : gate(0);
    }
  }

 private:
  float weights_[kGates][Quads * 4];
  float resetBias_ = 0;
};

/// Calls `f.operator()<cell>()`.
template <class F>
void withCell(Cell cell, const F& f) {
  switch (cell) {
    case Cell::Lstm: return f.template operator()<Cell::Lstm>();
    case Cell::Gru: return f.template operator()<Cell::Gru>();
    case Cell::GruResetBefore: return f.template operator()<Cell::GruResetBefore>();
    case Cell::Tanh: return f.template operator()<Cell::Tanh>();
    case Cell::Relu: return f.template operator()<Cell::Relu>();
  }
}

}  // namespace tenon::cuda
