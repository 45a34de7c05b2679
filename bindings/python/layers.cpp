#include "binding.hpp"

namespace tenon::python {
namespace {

using T = const Tensor&;
using Maybe = const MaybeTensor&;
using Name = std::optional<std::string>;

/// "same"; one width, or one for each axis; or a pair of (before, after) for each.
using PaddingLike = std::variant<std::string, Ints, std::vector<std::pair<std::int64_t, std::int64_t>>>;

Padding paddingOf(const PaddingLike& given) {
  if (const auto* const name = std::get_if<std::string>(&given)) {
    return choose<bool>(*name, {"valid", "same"}) ? Padding::same() : Padding();
  }
  if (const auto* const both = std::get_if<Ints>(&given)) return Padding::uneven(both->dims(), both->dims());
  Dims before;
  Dims after;
  for (const auto& [first, second] : std::get<2>(given)) before.append(first), after.append(second);
  return Padding::uneven(before, after);
}

Activation activationOf(const Name& name) {
  return choose<Activation>(name.value_or("none"),
                            {"none", "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh", "hard_swish", "relu6"});
}

void bindConvolutions(nb::module_& m) {
  const auto define = [&](const char* name, auto f, const auto&... more) {
    m.def(name, f, "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0,
          "dilation"_a = 1, "groups"_a = 1, "activation"_a = nb::none(), more..., kReleasesGil);
  };
  define("conv", [](T x, T weight, Maybe bias, const Ints& stride, const PaddingLike& padding, const Ints& dilation,
                    std::int64_t groups, const Name& activation) {
    return conv(x, weight,
                {bias, stride.dims(), paddingOf(padding), dilation.dims(), groups, activationOf(activation)});
  });
  define(
      "conv_transpose",
      [](T x, T weight, Maybe bias, const Ints& stride, const PaddingLike& padding, const Ints& dilation,
         std::int64_t groups, const Name& activation, const Ints& extra) {
        return convTranspose(
            x, weight,
            {bias, stride.dims(), paddingOf(padding), dilation.dims(), groups, activationOf(activation), extra.dims()});
      },
      "output_padding"_a = 0);
}

void bindResampling(nb::module_& m) {
  const auto define = [&](const char* name, auto f, const auto&... more) {
    m.def(name, f, "x"_a, "kernel"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
          "ceil_mode"_a = false, more..., kReleasesGil);
  };
  define("max_pool", [](T x, const Ints& kernel, const std::optional<Ints>& stride, const PaddingLike& padding,
                        const Ints& dilation, bool ceilMode) {
    return maxPool(x, kernel.dims(), {stride.value_or(kernel).dims(), paddingOf(padding), dilation.dims(), ceilMode});
  });
  define(
      "average_pool",
      [](T x, const Ints& kernel, const std::optional<Ints>& stride, const PaddingLike& padding, const Ints& dilation,
         bool ceilMode, bool counts) {
        return averagePool(x, kernel.dims(),
                           {stride.value_or(kernel).dims(), paddingOf(padding), dilation.dims(), ceilMode, counts});
      },
      "count_include_pad"_a = true);
  m.def(
      "interpolate",
      [](T x, const Ints& sizes, const std::string& mode) {
        return interpolate(x, sizes.dims(), {choose<Interpolation>(mode, {"nearest", "linear", "linear_aligned"})});
      },
      "x"_a, "sizes"_a, nb::kw_only(), "mode"_a = "nearest", kReleasesGil);
  m.def(
      "grid_sample",
      [](T x, T grid, const std::string& mode, const std::string& padding, bool alignCorners) {
        return gridSample(x, grid,
                          {choose<GridMode>(mode, {"nearest", "linear", "cubic"}),
                           choose<GridPadding>(padding, {"zeros", "border", "reflection"}), alignCorners});
      },
      "x"_a, "grid"_a, nb::kw_only(), "mode"_a = "linear", "padding"_a = "zeros", "align_corners"_a = false,
      kReleasesGil, "The values of `x` at the points of `grid`, whose coordinates go from -1 to 1.");
}

/// As in PyTorch: the hidden state, or for an LSTM a pair of that and the cell.
using State = std::variant<Tensor, std::pair<Tensor, Tensor>>;

void makeRnn(Rnn* self, const std::string& cell, const std::vector<std::vector<Tensor>>& sets,
             const std::string& direction, const std::string& order) {
  std::vector<RnnWeights> weights;
  for (const std::vector<Tensor>& set : sets) {
    if (set.size() < 2 || set.size() > 4)
      throw ValueError("Rnn: a set of weights is two matrices and up to two biases");
    const auto bias = [&](std::size_t i) { return i < set.size() ? MaybeTensor(set[i]) : std::nullopt; };
    weights.push_back({set[0], set[1], bias(2), bias(3)});
  }
  new (self) Rnn(choose<Cell>(cell, {"lstm", "gru", "gru_reset_before", "tanh", "relu"}), weights,
                 {choose<Direction>(direction, {"forward", "backward", "both"}),
                  choose<SequenceOrder>(order, {"time_batch_features", "batch_time_features", "batch_features_time"})});
}

std::pair<Tensor, State> runRnn(const Rnn& self, T x, const std::optional<State>& given,
                                const std::optional<std::vector<std::int64_t>>& lengths) {
  RnnRunOptions options{.lengths = lengths};
  if (given) {
    const auto* const both = std::get_if<1>(&*given);
    options.state = both != nullptr ? RnnState{both->first, both->second} : RnnState{std::get<0>(*given)};
  }
  const auto [output, state] = self(x, options);
  return {output, state.cell ? State(std::pair(state.hidden, *state.cell)) : State(state.hidden)};
}

}  // namespace

void bindLayers(nb::module_& m) {
  m.def(
      "linear",
      [](T x, const std::variant<Tensor, QuantizedMatrix>& weight, Maybe bias, const Name& activation) {
        return std::visit([&](const auto& matrix) { return linear(x, matrix, {bias, activationOf(activation)}); },
                          weight);
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "activation"_a = nb::none(), kReleasesGil);
  bindConvolutions(m);
  bindResampling(m);
  nb::class_<Rnn>(m, "Rnn",
                  "Recurrent layers. `weights` is as PyTorch's `all_weights`: a set for each layer and direction.")
      .def("__init__", makeRnn, "cell"_a, "weights"_a, nb::kw_only(), "direction"_a = "forward",
           "order"_a = "time_batch_features", kReleasesGil)
      .def("__call__", runRnn, "x"_a, "state"_a = nb::none(), nb::kw_only(), "lengths"_a = nb::none(), kReleasesGil,
           "The output, and the final state.");
}

}  // namespace tenon::python
