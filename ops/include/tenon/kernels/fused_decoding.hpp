#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <tuple>

#include <tenon/kernels/attention.hpp>
#include <tenon/ops/activation.hpp>

// Optional slots for a decoder's step, which is bound by reading the weights and then by the gaps between kernels.
// `compile` asks for them, and runs the ops one by one if a kernel declines.
namespace tenon::kernels {

/// Up to three products of the same few rows. Every tensor has their dtype, and a last stride of 1.
struct Projections {
  static constexpr std::size_t kMaxCount = 3;
  static constexpr std::int64_t kMaxRows = 4;

  std::size_t count = 0;
  std::array<std::optional<Tensor>, kMaxCount> weights{};  ///< [outputs, depth]
  std::array<std::optional<Tensor>, kMaxCount> biases{};
  std::array<std::int64_t, kMaxCount> offsets{};  ///< Where each row-major result starts in `out`.
  bool weightsAreConstant = false;                ///< Whether no step of the recording writes to them.

  std::optional<double> normEpsilon{};  ///< If it is there, the rows go through an RMS norm first.
  std::optional<Tensor> normWeight{};

  // These two are for the first product, as in an Epilogue.
  std::optional<Tensor> residual{};
  Activation activation = Activation::None;
  bool isGated = false;  ///< There are then two products and one result: the first times the second.

  [[nodiscard]] auto tensors() const {
    return std::tie(weights[0], weights[1], weights[2], biases[0], biases[1], biases[2], normWeight, residual);
  }
};

/// `out` is flat. `x` is [rows, depth].
struct Project {
  static constexpr std::string_view name = "project";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const Projections& projections);
};

/// The heads of one position.
struct NewToken {
  Tensor key;
  Tensor value;
  Tensor starts;  ///< As SliceUpdate has them.
  /// As in Angles. If they are there, they rotate both the key and the queries.
  std::optional<Tensor> cosines{};
  std::optional<Tensor> sines{};
  bool interleaved = false;

  [[nodiscard]] auto tensors() const { return std::tie(key, value, starts, cosines, sines); }
};

/// Rotates a token, writes it into the cache, and then does Attention.
struct AppendAndAttend {
  static constexpr std::string_view name = "appendAndAttend";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& queries, Tensor& keys, Tensor& values,
                         const NewToken& token, const AttentionSettings& settings);
};

}  // namespace tenon::kernels
