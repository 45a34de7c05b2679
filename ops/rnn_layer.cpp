#include "ops/rnn_layer.hpp"

#include <utility>

#include <tenon/creation.hpp>
#include <tenon/ops/arrange.hpp>
#include <tenon/ops/elementwise.hpp>
#include <tenon/ops/index.hpp>

namespace tenon {
namespace {

using kernels::RnnLayer;

/// The next hidden state. An LSTM's `cell` is updated in place.
Tensor step(const RnnLayer& layer, const Tensor& projected, const Tensor& hidden, Tensor& cell) {
  const Tensor recurrent = layer.recurrent[0];
  if (gateCount(layer.cell) == 3) {
    const Slice gates{.stop = -layer.units()};
    const Slice candidate{.start = -layer.units()};
    const auto open = split(sigmoid(projected.slice(1, gates) + linear(hidden, recurrent.slice(0, gates))), 2, 1);
    const Tensor remembered = layer.cell == Cell::Gru
                                  ? open[0] * linear(hidden, recurrent.slice(0, candidate), {layer.resetBias[0]})
                                  : linear(open[0] * hidden, recurrent.slice(0, candidate));
    const Tensor fresh = tanh(projected.slice(1, candidate) + remembered);
    return fresh + open[1] * (hidden - fresh);
  }
  const Tensor sums = projected + linear(hidden, recurrent);
  if (layer.cell != Cell::Lstm) return layer.cell == Cell::Tanh ? tanh(sums) : relu(sums);
  const auto open = split(sigmoid(sums), 4, 1);
  add(open[1] * cell, open[0] * tanh(split(sums, 4, 1)[2]), cell);
  return open[3] * tanh(cell);
}

/// For one forward direction, over sequences of equal length.
void compose(Tensor& output, Tensor& state, const Tensor& x, const RnnLayer& layer) {
  const Tensor projected = layer.project(x);
  Tensor hidden = state.at({0, 0});
  Tensor cell = state.at({-1, 0});
  for (std::int64_t t = 0; t < x.size(0); ++t) {
    hidden = step(layer, projected[t], hidden, cell);
    output[t].copyCast(hidden);
  }
  state[0].copyCast(hidden);
}

RnnLayer asForward(const RnnLayer& layer, const Slice& direction) {
  const auto of = [&](const Tensor& weights) { return weights.slice(0, direction); };
  return {layer.cell,
          Direction::Forward,
          of(layer.input),
          of(layer.recurrent),
          of(layer.bias),
          of(layer.resetBias),
          layer.packed ? std::optional(of(*layer.packed)) : std::nullopt};
}

/// [time, 1, 1]
Tensor stepsOf(const Tensor& x) { return arange(x.size(0), {.device = x.device()}).view({-1, 1, 1}); }

/// Each sequence within its own length.
Tensor reversed(const Tensor& x, const SequenceLengths& lengths) {
  if (!lengths.each) return x.flip(0);
  const Tensor steps = stepsOf(x);
  const Tensor mirrored = lengths.each->unsqueeze(1) - 1 - steps;
  return takeAlongAxis(x, where(mirrored >= 0, mirrored, steps), 0);
}

/// The whole batch runs from each length to the next, and the sequences that have ended keep their state.
Tensor runInStretches(const RnnLayer& layer, Tensor state, const Tensor& x, const SequenceLengths& lengths) {
  Tensor output({x.size(0), x.size(1), layer.units()}, x.dtype(), x.device());
  for (std::int64_t start = 0; const std::int64_t stop : lengths.distinct) {
    const Slice steps{std::exchange(start, stop), stop};
    Tensor results = output.slice(0, steps);
    Tensor next = state.clone();
    const Tensor input = x.slice(0, steps).contiguous();
    if (!backend::tryDispatch<kernels::Rnn>(x.dtype(), results, next, input, std::nullopt, layer)) {
      compose(results, next, input, layer);
    }
    state.copyCast(lengths.each ? where(lengths.each->unsqueeze(1) >= stop, next, state) : next);
  }
  return lengths.each ? where(stepsOf(x) < lengths.each->unsqueeze(1), output, 0, output) : output;
}

}  // namespace

Tensor runLayer(const RnnLayer& layer, Tensor state, const Tensor& x, const SequenceLengths& lengths) {
  const std::int64_t units = layer.units();
  Tensor output({x.size(0), x.size(1), layer.directions() * units}, x.dtype(), x.device());
  if (x.size() == 0) return output;
  if (lengths.each) output.fill(0);
  if (backend::tryDispatch<kernels::Rnn>(x.dtype(), output, state, x, lengths.each, layer)) return output;
  if (layer.direction == Direction::Forward && !lengths.each) {
    compose(output, state, x, layer);
    return output;
  }
  for (std::int64_t d = 0; d < layer.directions(); ++d) {
    const auto turned = [&](const Tensor& values) {
      return layer.runsBackward(d) ? reversed(values, lengths) : values;
    };
    const Tensor results = runInStretches(asForward(layer, {d, d + 1}), state.slice(1, {d, d + 1}), turned(x), lengths);
    output.slice(2, {d * units, (d + 1) * units}).copyCast(turned(results));
  }
  return output;
}

}  // namespace tenon
