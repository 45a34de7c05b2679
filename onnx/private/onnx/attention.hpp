#pragma once

#include <array>
#include <optional>

#include "onnx/operator.hpp"

// What the attention operators of every domain come to. Heads lie as [batch, heads, length, width].
namespace tenon::onnx {

/// From [batch, length, heads * width], and back.
[[nodiscard]] Tensor splitHeads(const Tensor& x, std::int64_t heads);
[[nodiscard]] Tensor mergeHeads(const Tensor& x);

/// Which keys each query sees, and what is added to its scores, built up from parts.
class AttentionBias {
 public:
  AttentionBias(const Tensor& queries, std::int64_t keys);

  /// It broadcasts to [batch, heads, queries, keys]. A float mask is added, and a bool one says what may be seen. Keys
  /// past the end of either are hidden.
  void add(const Tensor& mask);

  /// Each item has so many keys in use.
  void setLengths(const Tensor& lengths);

  /// Each query sees from `left` keys before its position to `right` after it, where -1 sets no bound. The first query
  /// is at `offset`, which has one value or one for each item. Without that, the last is at the last key in use.
  void addWindow(std::int64_t left, std::int64_t right, const std::optional<Operand>& offset = {});

  /// Whether each key of each item is among its first `lengths`, as [batch, 1, 1, keys].
  [[nodiscard]] Tensor isBefore(const Tensor& lengths) const;

  /// As the op takes it.
  [[nodiscard]] const AttentionOptions& parts() const { return parts_; }
  /// As floats to add.
  [[nodiscard]] std::optional<Tensor> total() const;

 private:
  [[nodiscard]] Tensor asAdded(const Tensor& mask) const;
  [[nodiscard]] Tensor isInWindow(std::int64_t left, std::int64_t right, const Operand& offset) const;
  [[nodiscard]] Tensor isInAlignedWindow(std::int64_t left, std::int64_t right) const;

  Shape scores_;
  TensorOptions options_;
  AttentionOptions parts_;
};

struct ScoreOptions {
  std::optional<double> scale{};  ///< By default 1 over the root of the width.
  double softCap = 0;
  /// Whether the cap comes after the bias. What masks a key is still added after it.
  bool capsBias = false;
  std::optional<Tensor> sinks{};  ///< For each head, a score that takes a share of the weights and has no value.
  bool showsScores = false;
};

/// In ONNX Runtime's domain, a scale of 0 stands for the default.
[[nodiscard]] inline std::optional<double> contribScaleOf(NodeInfo& node) {
  const double scale = node.number("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

/// All but the output are there only if the options ask for them, and are then float32 or wider.
struct Attended {
  Tensor output;
  std::array<Tensor, 3> scores{};  ///< At first, and after each of the cap and the bias, in their order.
  Tensor weights{};
};

/// Several query heads may share one of keys and values. A query that sees no key gives zeros.
[[nodiscard]] Attended attend(const Tensor& queries, const Tensor& keys, const Tensor& values,
                              const AttentionBias& bias, const ScoreOptions& options);

/// Turns pairs of each head's leading values, which are neighbours or else half of that part apart. `cosines` and
/// `sines` are [batch or 1, length, pairs].
[[nodiscard]] Tensor rotated(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaves);

/// The same with the rows of two tables at `positions`, of [batch or 1, length].
[[nodiscard]] Tensor rotatedAt(const Tensor& x, const Tensor& positions, const Tensor& cosines, const Tensor& sines,
                               bool interleaves);

}  // namespace tenon::onnx
