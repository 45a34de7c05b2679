#pragma once

#include <string_view>

#include <tenon/kernels/conv.hpp>

// An optional slot for layers in a row, whose intermediate result is large and need not exist whole. `compile` asks for
// it, and runs the layers one by one if a kernel declines.
namespace tenon::kernels {

/// A PackedConv with one tap, no stride and no padding, and then a Conv with one filter for each channel. That is how
/// an inverted residual block begins. Neither has a residual.
struct PointwiseDepthwise {
  static constexpr std::string_view name = "pointwiseDepthwise";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const Tensor& panels, const Epilogue& first,
                         const Tensor& weight, const Windows& windows, const Epilogue& second);
};

}  // namespace tenon::kernels
