#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "onnx/host_program.hpp"

// How each operator passes on a dependence on the past's length.
namespace tenon::onnx {

/// The places of a tensor that lie past the true length.
struct CachePadding {
  enum class Holds {
    Zeros,    ///< As in a cache.
    Scores,   ///< Nothing above 0, nor NaN unless the true scores give that too.
    Hidden,   ///< -infinity.
    Weights,  ///< Finite values, or NaN in a row of NaN.
    Flags,    ///< Any bools.
  };

  Holds holds;
  int axis;  ///< From the end, so negative.
};

/// A value of the model at one length, and what is so of it at all lengths.
struct Traced {
  enum class Kind {
    Known,    ///< It is the same in every run.
    Linear,   ///< It follows from the length as a Linear does.
    Fed,      ///< It follows from inputs by light operators, and has a fixed shape.
    Dynamic,  ///< It follows from the length or a mask by light operators, and may have any shape.
    Heavy,    ///< A weight or an activation, of a fixed shape.
    Past,     ///< A cache before it is appended to.
    Padded,   ///< An activation that has the total length along one axis.
  };

  Kind kind = Kind::Heavy;
  Value value{};
  Linear linear{};
  CachePadding padding{};  ///< Of a Past, only the axis.

  [[nodiscard]] bool isLight() const { return kind < Kind::Heavy; }
  [[nodiscard]] const Tensor& tensor() const { return value.host.defined() ? value.host : value.device; }
};

/// An input that is left out is null.
using TracedInputs = std::span<Traced* const>;

/// What a light node gives, whose inputs are Known or Linear, or have a shape that is. `result` is its only output at
/// the length `past`. It is Known, Linear or Dynamic.
[[nodiscard]] Traced linearResult(const Node& node, TracedInputs inputs, const Tensor& result, std::int64_t past);

/// How a node that has a Padded input gives, in its true places, what it would without the padding.
struct PaddedUse {
  std::optional<CachePadding> result{};  ///< Absent if the result has no such axis.
  std::optional<std::size_t> mask{};     ///< The input that must be padded as a mask, or be made one if it is left out.
  bool needsHiding = false;              ///< Whether a mask has to be added to its first input.
};

/// Absent unless that can be shown. `result` is its first output at the length `past`, and `axis` is a Softmax's.
[[nodiscard]] std::optional<PaddedUse> paddedUse(const Node& node, TracedInputs inputs, const Tensor& result,
                                                 std::int64_t past, int axis);

/// The node's first output if the past were one longer. Its inputs are Known or Linear, or count by their shapes alone.
[[nodiscard]] Tensor resultForLongerPast(const Node& node, TracedInputs inputs, std::int64_t past);

[[nodiscard]] inline bool isAnyOf(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return node.is(op); });
}

}  // namespace tenon::onnx
