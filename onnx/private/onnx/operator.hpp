#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include <tenon/tenon.hpp>

#include "onnx/call.hpp"
#include "onnx/node_info.hpp"

// What an operator is written against. It has two halves: one reads a node's attributes while the model loads, and
// gives the other, which runs Tenon's ops.
namespace tenon::onnx {

/// Some of a node's inputs, by position.
class InputSet {
 public:
  InputSet() = default;
  InputSet(std::initializer_list<std::size_t> inputs) {
    for (const std::size_t input : inputs) bits_ |= 1U << input;
  }

  [[nodiscard]] bool contains(std::size_t input) const { return input < 32 && (bits_ >> input & 1) != 0; }

 private:
  std::uint32_t bits_ = 0;
};

struct Operator {
  static constexpr std::size_t kAny = SIZE_MAX;

  std::int64_t since;  ///< The opset from which it has had a meaning that Tenon knows.
  std::size_t leastInputs;
  std::size_t maxInputs;
  std::function<Kernel(NodeInfo&)> load;  ///< Throws UnsupportedError.

  /// Those whose values its kernel reads, as a Reshape reads its target. One that is computed ends a segment.
  InputSet hostInputs{};
  /// Those of which only the shape and the dtype matter.
  InputSet shapeOnlyInputs{};
  /// Whether small inputs may give a result that takes much memory.
  bool grows = false;
  /// Whether its kernel cannot be recorded. It then runs between two segments, on real tensors, in every run.
  bool isOpaque = false;
  /// The attributes that hold its regions.
  std::vector<std::string> regions{};

  /// If it keeps some inputs in a form of its own: a kernel that has those already, or null if the node does not suit.
  /// That kernel uses its own if they are all left out or constant.
  std::function<Kernel(NodeInfo&, Device)> prepack{};
  InputSet prepackedInputs{};
};

/// Of the operators that passes make, which no file may use.
inline constexpr std::string_view kInnerPrefix = "tenon.";

using Operators = std::map<std::string_view, Operator>;

[[nodiscard]] const Operators& operators();

// Each family's, from its file in operators/.
[[nodiscard]] Operators castOperators();
[[nodiscard]] Operators controlOperators();
[[nodiscard]] Operators convOperators();
[[nodiscard]] Operators elementwiseOperators();
[[nodiscard]] Operators indexOperators();
[[nodiscard]] Operators makingOperators();
[[nodiscard]] Operators matmulOperators();
[[nodiscard]] Operators normOperators();
[[nodiscard]] Operators padOperators();
[[nodiscard]] Operators poolOperators();
[[nodiscard]] Operators recurrentOperators();
[[nodiscard]] Operators reduceOperators();
[[nodiscard]] Operators resizeOperators();
[[nodiscard]] Operators shapeOperators();

/// For an operator that has no attributes.
[[nodiscard]] inline std::function<Kernel(NodeInfo&)> plain(const Kernel& kernel) {
  return [kernel](NodeInfo& /*node*/) { return kernel; };
}

// What the families share

/// A list that was the attribute `name` until the opset `since`, and has been an input from then on.
[[nodiscard]] inline std::function<Ints(Call&)> listOf(NodeInfo& node, const std::string& name, std::int64_t since,
                                                       std::size_t input) {
  if (node.opset >= since) return [input](Call& in) { return in.values(input); };
  return [values = node.integers(name)](Call& /*in*/) { return values; };
}

[[nodiscard]] inline Dims dimsOf(const Ints& values) { return {values.begin(), values.end()}; }
[[nodiscard]] inline Tensor asDType(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : x.to(dtype); }
/// A 16-bit float as float32, and anything else as it is. An operator that takes several ops works on such values and
/// narrows its result once, so that nothing rounds or overflows on the way.
[[nodiscard]] inline Tensor widened(const Tensor& x) {
  return x.dtype() == DType::Float16 || x.dtype() == DType::BFloat16 ? x.to(DType::Float32) : x;
}

/// float32 as float16, and anything else as it is. Finite values stay finite, since masks use the largest of them.
[[nodiscard]] Tensor narrowed(const Tensor& x);

/// The image itself if it lies so already.
[[nodiscard]] inline Tensor channelsLast(const Tensor& image) {
  return image.unsqueeze(image.rank()).transpose(1, -1).contiguous().transpose(1, -1).squeeze(-1);
}

/// The host's fast convolutions are channels-last, and so are a GPU's for 16-bit floats.
[[nodiscard]] inline bool prefersChannelsLast(Device device, DType dtype) {
  return device.isHost() || itemSize(dtype) == 2;
}

[[nodiscard]] inline TensorOptions like(const Tensor& x) { return {x.dtype(), x.device()}; }

/// Counted from the front. Throws ShapeError.
[[nodiscard]] inline int axisOf(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail<ShapeError>("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

/// The axes from `first` up to `end`.
[[nodiscard]] inline Axes axesBetween(int first, int end) {
  Axes axes;
  while (first < end) axes.append(first++);
  return axes;
}

/// As a matrix whose columns are the axes from `axis` on.
[[nodiscard]] inline Tensor flattened(const Tensor& x, int axis) {
  const auto* const cut = x.shape().begin() + axis;
  return x.reshape({Shape(x.shape().begin(), cut).product(), Shape(cut, x.shape().end()).product()});
}

}  // namespace tenon::onnx
