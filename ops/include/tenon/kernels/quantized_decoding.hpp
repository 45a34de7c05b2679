#pragma once

#include <array>

#include <tenon/kernels/fused_decoding.hpp>
#include <tenon/kernels/quantized.hpp>

namespace tenon::kernels {

/// The weights of some Projections, which then has none of its own. They have one format, and all or none quantise the
/// activations. The places past its count repeat the first.
struct QuantizedWeights : std::array<QuantizedPanels, Projections::kMaxCount> {
  [[nodiscard]] auto tensors() const { return std::tie((*this)[0], (*this)[1], (*this)[2]); }
};

/// Optional: Project for those.
struct ProjectQuantized {
  static constexpr std::string_view name = "projectQuantized";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const QuantizedWeights& weights,
                         const Projections& projections);
};

}  // namespace tenon::kernels
