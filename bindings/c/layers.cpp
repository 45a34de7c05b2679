#include <tenon/ops/conv.hpp>
#include <tenon/ops/matmul.hpp>
#include <tenon/ops/resample.hpp>
#include <tenon/ops/rnn.hpp>

#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

namespace {

/// A `tenon_windows`, cut to the spatial axes of `x`.
class WindowArguments {
 public:
  WindowArguments(const tenon_windows* windows, const Tensor& x)
      : given(windows != nullptr ? *windows : tenon_windows{}), rank_(std::clamp(x.rank() - 2, 1, 3)) {}

  [[nodiscard]] Dims each(const int64_t* values, const Dims& defaults = {0}) const {
    Dims result(values, values + rank_);
    for (int axis = 0; axis < rank_ && !defaults.empty(); ++axis) {
      if (result[axis] == 0) result[axis] = defaults[std::min(axis, defaults.size() - 1)];
    }
    return result;
  }

  [[nodiscard]] Padding padding() const {
    return given.pad_same ? Padding::same() : Padding::uneven(each(given.pad_before), each(given.pad_after));
  }

  template <class Options>
  [[nodiscard]] Options convolution(const tenon_tensor* bias, int64_t groups, tenon_activation activation) const {
    return {optional(bias), each(given.stride, {1}),
            padding(),      each(given.dilation, {1}),
            groups,         enumerator(activation, Activation::Relu6)};
  }

  [[nodiscard]] PoolOptions pooling(const Dims& kernel) const {
    return {each(given.stride, kernel), padding(), each(given.dilation, {1}), given.ceil_mode,
            !given.count_exclude_pad};
  }

  tenon_windows given;

 private:
  int rank_;
};

}  // namespace

struct tenon_rnn {
  Rnn value;
};

tenon_status tenon_linear(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                          tenon_activation activation, tenon_tensor** result) {
  return give(result,
              [&] { return linear(of(x), of(weight), {optional(bias), enumerator(activation, Activation::Relu6)}); });
}

tenon_status tenon_conv(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                        const tenon_windows* windows, int64_t groups, tenon_activation activation,
                        tenon_tensor** result) {
  return give(result, [&] {
    return conv(of(x), of(weight), WindowArguments(windows, of(x)).convolution<ConvOptions>(bias, groups, activation));
  });
}

tenon_status tenon_conv_transpose(const tenon_tensor* x, const tenon_tensor* weight, const tenon_tensor* bias,
                                  const tenon_windows* windows, int64_t groups, tenon_activation activation,
                                  tenon_tensor** result) {
  return give(result, [&] {
    const WindowArguments geometry(windows, of(x));
    auto options = geometry.convolution<ConvTransposeOptions>(bias, groups, activation);
    options.outputPadding = geometry.each(geometry.given.output_padding);
    return convTranspose(of(x), of(weight), options);
  });
}

tenon_status tenon_max_pool(const tenon_tensor* x, const int64_t* kernel, size_t count, const tenon_windows* windows,
                            tenon_tensor** result) {
  return give(result, [&] {
    return maxPool(of(x), dims(kernel, count), WindowArguments(windows, of(x)).pooling(dims(kernel, count)));
  });
}

tenon_status tenon_average_pool(const tenon_tensor* x, const int64_t* kernel, size_t count,
                                const tenon_windows* windows, tenon_tensor** result) {
  return give(result, [&] {
    return averagePool(of(x), dims(kernel, count), WindowArguments(windows, of(x)).pooling(dims(kernel, count)));
  });
}

tenon_status tenon_interpolate(const tenon_tensor* x, const int64_t* sizes, size_t count, tenon_interpolation mode,
                               tenon_tensor** result) {
  return give(result,
              [&] { return interpolate(of(x), dims(sizes, count), {enumerator(mode, Interpolation::LinearAligned)}); });
}

tenon_status tenon_grid_sample(const tenon_tensor* x, const tenon_tensor* grid, tenon_grid_mode mode,
                               tenon_grid_padding padding, bool align_corners, tenon_tensor** result) {
  return give(result, [&] {
    return gridSample(of(x), of(grid),
                      {enumerator(mode, GridMode::Cubic), enumerator(padding, GridPadding::Reflection), align_corners});
  });
}

tenon_status tenon_rnn_create(tenon_cell cell, const tenon_rnn_weights* weights, size_t count,
                              tenon_direction direction, tenon_sequence_order order, tenon_rnn** result) {
  return give(result, [&] {
    std::vector<RnnWeights> all;
    for (const tenon_rnn_weights& each : list(weights, count)) {
      all.push_back({of(each.input), of(each.recurrent), optional(each.input_bias), optional(each.recurrent_bias)});
    }
    return Rnn(enumerator(cell, Cell::Relu), all,
               {enumerator(direction, Direction::Both), enumerator(order, SequenceOrder::BatchFeaturesTime)});
  });
}

void tenon_rnn_free(tenon_rnn* rnn) { delete rnn; }

tenon_status tenon_rnn_run(const tenon_rnn* rnn, const tenon_tensor* x, const tenon_tensor* hidden,
                           const tenon_tensor* cell, const int64_t* lengths, size_t count, tenon_tensor** output,
                           tenon_tensor** next_hidden, tenon_tensor** next_cell) {
  return attempt([&] {
    RnnRunOptions options;
    if (hidden != nullptr || cell != nullptr) options.state = {of(hidden), optional(cell)};
    if (lengths != nullptr) options.lengths.emplace(lengths, lengths + count);
    const auto [sequences, state] = of(rnn)(of(x), options);
    giveAll({{output, sequences}, {next_hidden, state.hidden}, {next_cell, state.cell}});
  });
}
