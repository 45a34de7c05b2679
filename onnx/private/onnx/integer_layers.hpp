#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "onnx/quantized.hpp"
#include "onnx/rewriter.hpp"

// For the passes that find integer layers, however a file spells them.
namespace tenon::onnx {

/// A product or a convolution of codes. The tensors are on the host, with one value or one for each output.
struct IntegerLayer {
  enum class Kind { Rows, Columns, Filters };

  Kind kind;  ///< Its weight is [outputs, inputs], the transpose of that, or a convolution's.
  ValueId x;
  ConstantPtr weight;
  ValueId zeroPoint = kNoValue;  ///< Of x. It is known to have one value.
  std::optional<Tensor> weightZeroPoints{};
  std::optional<Tensor> bias{};
  std::optional<Tensor> scales{};
  ValueId inputScale = kNoValue;
  ValueId floatBias = kNoValue;
  bool quantizesX = false;
  DType dtype = DType::Int32;
  kernels::CodeRange range{};
  file::Attributes attributes{};  ///< A convolution's.

  [[nodiscard]] std::int64_t outputs() const { return weight->shape()[kind == Kind::Columns ? 1 : 0]; }
  [[nodiscard]] std::int64_t groups() const;

  /// Whether the weight is one that the integer kernels take.
  [[nodiscard]] bool hasSoundWeight() const;
  /// Whether they take the rest too.
  [[nodiscard]] bool isSound() const;
};

class IntegerRewriter : public Rewriter {
 public:
  explicit IntegerRewriter(Program& program) : Rewriter(program), program_(program) {}

  /// Null unless the node has that input, and it is the same in every run.
  [[nodiscard]] ConstantPtr constant(const Node& node, std::size_t input) const;
  [[nodiscard]] std::optional<Tensor> values(const Node& node, std::size_t input) const;

  /// Makes the node that layer, unless the layer is not sound. The node's own kernel then says what is wrong.
  bool replaceWith(Node& node, const IntegerLayer& layer);

 private:
  ValueId weightOf(const IntegerLayer& layer);

  Program& program_;
  std::map<std::tuple<ConstantPtr, IntegerLayer::Kind, std::int64_t>, ValueId> weights_;
};

[[nodiscard]] inline Ints attributeOf(const kernels::CodeRange& range) {
  return {range.zeroPoint, range.low, range.high};
}

}  // namespace tenon::onnx
