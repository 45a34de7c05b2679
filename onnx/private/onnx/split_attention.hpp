#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "onnx/program.hpp"

// The attention operators that keep a cache themselves, taken apart so that it can be appended to in place.
namespace tenon::onnx {

/// The inner operator that attends to the filled part of two buffers.
inline constexpr std::string_view kAttendToFilled = "tenon.AttendToFilled";
enum AttendToFilledInput : std::size_t { kFilledQueries, kFilledKeys, kFilledValues, kFilledLength, kFilledMask };
/// The one that cuts the new positions' rows from a table.
inline constexpr std::string_view kNewRows = "tenon.NewRows";

/// The input that has the node's past keys, if it is an attention that can be taken apart. The past values follow it,
/// and the presents are the second and third outputs.
[[nodiscard]] std::optional<std::size_t> pastKeysInputOf(const Node& node, const Program& program);

/// A value of the model that must hold the total length plus `offset`, for the parts to do what the whole does.
struct LengthCheck {
  ValueId id;
  std::int64_t offset;
  bool isForEachItem;  ///< Whether it has a value for each item of the batch, rather than one.

  bool operator==(const LengthCheck&) const = default;
};

struct SplitAttention {
  /// In order. `keys` and `values` are to be appended before the last.
  std::vector<Node> nodes;
  ValueId keys;
  ValueId values;
  std::vector<LengthCheck> checks;
};

/// `length` and `total` are the values that hold the past's length and the present's. Kernels throw CannotAppend for a
/// call that only the whole can serve.
[[nodiscard]] SplitAttention splitAttention(const Node& node, const Program& program, ValueId length, ValueId total,
                                            const std::function<ValueId()>& newId);

/// What an inner operator throws where a run cannot append in place.
struct CannotAppend : std::exception {};

}  // namespace tenon::onnx
