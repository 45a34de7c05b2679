#pragma once

#include <cstdint>
#include <optional>

#include <tenon/operand.hpp>

// The parts of a transformer's step. Heads are [batch, heads, length, width], with any strides. Positions and lengths
// are integer tensors on the operands' device, so that one recording serves every step. docs/transformers.md has more.
namespace tenon {

struct AttentionOptions {
  /// It broadcasts to [batch, heads, queries, keys]. A bool one is true where a key may be seen. A float one is added
  /// to the scores, and hides a key where it is -infinity.
  std::optional<Tensor> mask{};
  bool causal = false;            ///< Hides the keys after a query's position.
  std::optional<double> scale{};  ///< Of the scores; by default 1 over the root of the width.
  /// How many of the keys are in use: one value, or one for each item. It is clamped to the keys that there are.
  std::optional<Tensor> lengths{};
  std::optional<std::int64_t> window{};  ///< Hides the keys that are so far before a query's position, or further.
  double softCap = 0;  ///< Unless it is 0, scores are `softCap * tanh(score / softCap)`, before the mask.
};

/// `softmax(queries @ keys^T * scale + mask) @ values`, in memory that is linear in the lengths. Neighbouring heads of
/// the queries may share a head of the keys and the values. The last query has the position of the last key in use. A
/// hidden key does not reach the result, even as NaN, and a query that sees no key gives zeros.
/// The result lies as [batch, length, heads, width] in memory, so merging its heads takes no copy.
[[nodiscard]] TENON_API Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                                         const AttentionOptions& options = {});

struct RotaryOptions {
  bool interleaved = false;  ///< Whether a pair is two neighbours, rather than values `i` and `i + pairs`.
};

/// Rotates pairs of each head's leading values, and keeps the rest. The angles are [length, pairs], or
/// [batch, length, pairs]. The result is row-major, with the dtype of `x`.
[[nodiscard]] TENON_API Tensor rotaryEmbedding(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                                               const RotaryOptions& options = {});

/// Writes `updates` into `x`, from `start` on along `axis`. They have the same extents otherwise. `start` has one value
/// or, unless `axis` is the first, one for each item of the first. If the updates would not fit, it throws IndexError
/// as `scatter` does, and writes none of that item.
TENON_API void sliceUpdate(const Tensor& x, const Tensor& updates, const Tensor& start, int axis);

struct SampleOptions {
  double temperature = 1;              ///< At 0 it picks the largest logit, and the first of equals.
  std::optional<std::int64_t> topK{};  ///< Keeps only so many of the likeliest.
  double topP = 1;                     ///< Then keeps the fewest of those whose probability comes to this share.
};

/// Draws an int64 index for each row of `logits`, of [..., choices]. A row's draw depends on its own seed and position
/// alone, which are integers from 0 up that broadcast to the result.
[[nodiscard]] TENON_API Tensor sampleLogits(const Tensor& logits, const Tensor& seeds, const Tensor& positions,
                                            const SampleOptions& options = {});

}  // namespace tenon
