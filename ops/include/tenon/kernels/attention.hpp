#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

#include <tenon/backend/dispatch.hpp>

// Heads are [batch, heads, length, width] and not empty. Their last stride is 1, and the others may be anything.
namespace tenon::kernels {

struct KeyRange {
  std::int64_t begin;
  std::int64_t end;
};

/// Which keys a query sees by its position.
struct Band {
  bool causal = false;
  std::int64_t window = 0;  ///< 0 if there is none.

  /// For one of `queries`, when `length` keys are in use. Neither end falls as the query rises.
  [[nodiscard]] TENON_HOST_DEVICE KeyRange keysOf(std::int64_t query, std::int64_t queries, std::int64_t length) const {
    const std::int64_t next = length - queries + query + 1;
    const std::int64_t end = !causal || next > length ? length : next > 0 ? next : 0;
    return {window > 0 && next > window ? next - window : 0, end};
  }
};

struct AttentionSettings {
  double scale = 1;
  double softCap = 0;
  Band band{};
  /// [batch, heads, queries, keys], whose last stride is 0 or 1. It is bool, or has the heads' dtype, or float32.
  std::optional<Tensor> mask{};
  std::optional<Tensor> lengths{};  ///< int64 [batch], with any stride and any values.
  /// What a query gives if it sees no key. That is NaN where a pass has found attention spelt with a plain softmax.
  float fullyMaskedResult = 0;

  [[nodiscard]] auto tensors() const { return std::tie(mask, lengths); }
};

[[nodiscard]] TENON_HOST_DEVICE inline std::int64_t clampedLength(std::int64_t length, std::int64_t keys) {
  return length < 0 ? 0 : length > keys ? keys : length;
}

/// All four have one dtype. `out` overlaps none of the others.
struct Attention {
  static constexpr std::string_view name = "attention";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& queries, const Tensor& keys,
                         const Tensor& values, const AttentionSettings& settings);
};

/// A pair `(a, b)` becomes `(a * cosines[0] - b * sines[0], b * cosines[1] + a * sines[1])`.
struct Angles {
  /// [batch, length, 2, pairs], whose last stride is 1. They have the same strides, and the heads' dtype or float32.
  Tensor cosines;
  Tensor sines;
  bool interleaved;

  [[nodiscard]] auto tensors() const { return std::tie(cosines, sines); }
};

/// `out` has the dtype of `x`, and does not overlap it.
struct RotaryEmbedding {
  static constexpr std::string_view name = "rotaryEmbedding";
  using Signature = bool(backend::Context&, Tensor& out, const Tensor& x, const Angles& angles);
};

/// The two have one dtype and any strides, do not overlap, and are not empty. `axis` is not the first. `starts` is
/// int64, with a value for each item of the first axis, any stride, and any values.
struct SliceUpdate {
  static constexpr std::string_view name = "sliceUpdate";
  using Signature = bool(backend::Context&, Tensor& x, const Tensor& updates, const Tensor& starts, int axis);
};

}  // namespace tenon::kernels
