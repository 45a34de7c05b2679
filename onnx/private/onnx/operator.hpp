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

/// How a node would have one of its constant inputs.
enum class WeightForm {
  OnHost,  ///< It reads the values while it is planned.
  Plain,
  Own,               ///< That of `Constant::pack`.
  Rows,              ///< A matrix of [outputs, inputs].
  Columns,           ///< A matrix of [inputs, outputs].
  Filters,           ///< A convolution's, in one group.
  DepthwiseFilters,  ///< A convolution's, with a group for each.
  GroupedFilters,    ///< Any other convolution's.
};

/// A kernel that holds some of its node's weights, and their bytes.
struct Prepacked {
  Kernel kernel{};
  std::int64_t bytes = 0;
};

struct Operator {
  static constexpr std::size_t kAny = SIZE_MAX;

  std::int64_t since;  ///< The opset from which it has had a meaning that Tenon knows.
  std::size_t minInputs;
  std::size_t maxInputs;
  std::function<Kernel(NodeInfo&)> load{};  ///< Throws UnsupportedError.

  /// Those whose values its kernel reads, as a Reshape reads its target. One that is computed ends a segment.
  InputSet hostInputs{};
  /// Those of which only the shape and the dtype matter.
  InputSet shapeOnlyInputs{};
  /// Whether small inputs may give a result that takes much memory.
  bool grows = false;
  /// Whether its result is a view. If its host inputs are computed, it then runs between two segments, so that the
  /// second depends on the view's shape rather than on their values.
  bool isView = false;
  /// Whether it has the file's dtypes when the model's precision is float16.
  bool keepsPrecision = false;
  /// The attributes that hold its regions.
  std::vector<std::string> regions{};
  /// It stands in for `load`.
  std::function<ValueKernel(NodeInfo&)> loadValueKernel{};
  /// For a constant second input of that shape. Its kernel must then look for `Call::packed`.
  std::function<WeightForm(NodeInfo&, const Shape&)> weightForm{};

  /// If it keeps some inputs in a form of its own: a kernel that has those already, or null if the node does not suit.
  /// That kernel uses its own if they are all left out or constant.
  std::function<Prepacked(NodeInfo&, Device)> prepack{};
  InputSet prepackedInputs{};
};

/// Of the operators that passes make, which no file may use.
inline constexpr std::string_view kInnerPrefix = "tenon.";

using Operators = std::map<std::string_view, Operator>;

[[nodiscard]] const Operators& operators();

/// For one that is not among those.
[[nodiscard]] std::string_view whyUnsupported(std::string_view op);

// Each family's, from its file in operators/.
[[nodiscard]] Operators activationOperators();
[[nodiscard]] Operators attentionOperators();
[[nodiscard]] Operators bitsOperators();
[[nodiscard]] Operators blockQuantizedOperators();
[[nodiscard]] Operators castOperators();
[[nodiscard]] Operators contribAttentionOperators();
[[nodiscard]] Operators contribGroupQueryOperators();
[[nodiscard]] Operators contribNormOperators();
[[nodiscard]] Operators controlOperators();
[[nodiscard]] Operators convOperators();
[[nodiscard]] Operators elementwiseOperators();
[[nodiscard]] Operators fourierOperators();
[[nodiscard]] Operators gridOperators();
[[nodiscard]] Operators indexOperators();
[[nodiscard]] Operators integerOperators();
[[nodiscard]] Operators linearAttentionOperators();
[[nodiscard]] Operators loopOperators();
[[nodiscard]] Operators lossOperators();
[[nodiscard]] Operators creationOperators();
[[nodiscard]] Operators matmulOperators();
[[nodiscard]] Operators normOperators();
[[nodiscard]] Operators padOperators();
[[nodiscard]] Operators poolOperators();
[[nodiscard]] Operators qLinearOperators();
[[nodiscard]] Operators quantizeOperators();
[[nodiscard]] Operators randomOperators();
[[nodiscard]] Operators rearrangeOperators();
[[nodiscard]] Operators recurrentOperators();
[[nodiscard]] Operators reduceOperators();
[[nodiscard]] Operators regionOperators();
[[nodiscard]] Operators resizeOperators();
[[nodiscard]] Operators scanOperators();
[[nodiscard]] Operators searchOperators();
[[nodiscard]] Operators sequenceOperators();
[[nodiscard]] Operators shapeOperators();
[[nodiscard]] Operators signalOperators();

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
/// An image that is channels last stays so.
[[nodiscard]] Tensor asDType(const Tensor& x, DType dtype);
/// A 16-bit float as float32, and anything else as it is. An operator that takes several ops works on such values and
/// narrows its result once, so that nothing rounds or overflows on the way.
[[nodiscard]] inline Tensor widened(const Tensor& x) {
  return x.dtype() == DType::Float16 || x.dtype() == DType::BFloat16 ? asDType(x, DType::Float32) : x;
}

/// float32 as float16, and anything else as it is. Finite values stay finite, since masks use the largest of them.
[[nodiscard]] Tensor narrowed(const Tensor& x);

/// A cast that, unless it `saturates`, gives NaN or infinity for what is too large for a float8 dtype.
[[nodiscard]] Tensor converted(const Tensor& x, DType dtype, bool saturates);

/// The image itself if it lies so already.
[[nodiscard]] inline Tensor channelsLast(const Tensor& image) {
  return image.unsqueeze(image.rank()).transpose(1, -1).contiguous().transpose(1, -1).squeeze(-1);
}

/// The host's fast convolutions are channels-last, and so are a GPU's for 16-bit floats.
[[nodiscard]] inline bool prefersChannelsLast(Device device, DType dtype) {
  return device.isHost() || itemSize(dtype) == 2 || isExact();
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

/// `x` with one axis moved, and the others in their order. Both positions count from the front.
[[nodiscard]] inline Tensor movedAxis(const Tensor& x, int from, int to) {
  Axes order = axesBetween(0, x.rank());
  order.erase(from);
  order.insert(to, from);
  return x.permute(order);
}

/// A vector, shaped to broadcast along one axis of a tensor of that rank.
[[nodiscard]] inline Tensor alongAxis(const Tensor& values, int axis, int rank) {
  Shape shape = Shape::filled(rank - axis, 1);
  shape[0] = values.size();
  return values.reshape(shape);
}

/// 0, 1 and so on, as a constant of the plan.
[[nodiscard]] inline Tensor iota(std::int64_t count, Device device, DType dtype = DType::Int64) {
  return Call::precomputed([&] { return arange(count, {dtype, device}); });
}

/// Indices among which a negative one is out of range, rather than counted from the end.
[[nodiscard]] inline Tensor withoutWrapping(const Tensor& indices) {
  if (!isInteger(indices.dtype())) fail<DTypeError>("the indices are {}, not integers", indices.dtype());
  const Tensor wide = asDType(indices, DType::Int64);
  return where(wide < 0, INT64_MAX, wide);
}

/// Throws ShapeError, which calls the tensor `name`, unless it has that rank, or that shape, where -1 is any extent.
void requireRank(std::string_view name, const Tensor& x, int least, int most);
void requireShape(std::string_view name, const Tensor& x, const Shape& shape);

/// As a matrix whose columns are the axes from `axis` on.
[[nodiscard]] inline Tensor flattened(const Tensor& x, int axis) {
  const auto* const cut = x.shape().begin() + axis;
  return x.reshape({Shape(x.shape().begin(), cut).product(), Shape(cut, x.shape().end()).product()});
}

}  // namespace tenon::onnx
