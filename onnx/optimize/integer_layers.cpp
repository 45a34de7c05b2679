#include "onnx/integer_layers.hpp"

#include <algorithm>

namespace tenon::onnx {

std::int64_t IntegerLayer::groups() const {
  const auto found = attributes.find("group");
  return found != attributes.end() ? std::get<std::int64_t>(found->second) : 1;
}

bool IntegerLayer::hasSoundWeight() const {
  if (!weight || !isByteCode(weight->dtype()) || weight->size() == 0) return false;
  const int rank = weight->shape().size();
  return (kind == Kind::Filters ? rank >= 3 && rank <= 5 : rank == 2) && groups() > 0 && outputs() % groups() == 0;
}

bool IntegerLayer::isSound() const {
  if (!hasSoundWeight()) return false;
  const auto fits = [&](const std::optional<Tensor>& values, DType wanted) {
    return !values ||
           (values->dtype() == wanted && values->rank() <= 1 && (values->size() == 1 || values->size() == outputs()));
  };
  return fits(weightZeroPoints, weight->dtype()) && fits(bias, DType::Int32) && fits(scales, DType::Float32) &&
         !(scales && any(isnan(*scales) | isinf(*scales)).item<bool>());
}

ConstantPtr IntegerRewriter::constant(const Node& node, std::size_t input) const {
  const bool isThere = input < node.inputs.size() && program_.constantOf(node.inputs[input]) != nullptr;
  return isThere ? program_.constants[node.inputs[input]] : nullptr;
}

std::optional<Tensor> IntegerRewriter::values(const Node& node, std::size_t input) const {
  const ConstantPtr found = constant(node, input);
  return found ? std::optional(found->values()) : std::nullopt;
}

/// As int8, with the outputs first. It stays in the file until it is placed.
ValueId IntegerRewriter::weightOf(const IntegerLayer& layer) {
  const auto [found, isNew] = weights_.try_emplace({layer.weight, layer.kind, layer.groups()});
  if (!isNew) return found->second;
  const bool turns = layer.kind == IntegerLayer::Kind::Columns;
  const Shape& shape = layer.weight->shape();
  const auto make = [turns, stored = layer.weight] {
    const Tensor codes = stored->read();
    const Tensor flipped = codes.dtype() == DType::UInt8 ? bitwiseXor(codes, 0x80).to(DType::Int8) : codes;
    return turns ? flipped.transpose() : flipped;
  };
  const ConstantPtr weight = Constant::madeBy(turns ? Shape{shape[1], shape[0]} : shape, DType::Int8, make);
  weight->pack = [make, groups = layer.groups()](Device device) {
    kernels::IntegerWeight packed(make(), groups);
    if (device != packed.panels.device())
      packed.panels = packed.panels.to(device), packed.sums = packed.sums.to(device);
    return packed;
  };
  return found->second = program_.addValue(weight);
}

bool IntegerRewriter::replaceWith(Node& node, const IntegerLayer& layer) {
  if (!layer.isSound()) return false;
  const auto vector = [&](const std::optional<Tensor>& given) {
    return given ? program_.addValue(std::make_shared<Constant>(given->reshape({-1}).expand({layer.outputs()}).clone()))
                 : kNoValue;
  };
  const Tensor stored =
      layer.weightZeroPoints ? layer.weightZeroPoints->to(DType::Int32) : zeros({}, {DType::Int32, hostDevice()});
  const Tensor shifts = stored - (layer.weight->dtype() == DType::UInt8 ? 128 : 0);
  file::Attributes attributes = layer.attributes;
  attributes["quantizes"] = std::int64_t{layer.quantizesX};
  attributes["to"] = static_cast<std::int64_t>(layer.dtype);
  attributes["range"] = attributeOf(layer.range);
  replace(node, layer.kind == IntegerLayer::Kind::Filters ? "tenon.IntegerConv" : "tenon.IntegerProduct",
          {layer.x, weightOf(layer), layer.zeroPoint, any(shifts).item<bool>() ? vector(shifts) : kNoValue,
           vector(layer.bias), vector(layer.scales), layer.inputScale, layer.floatBias},
          attributes);
  return true;
}

}  // namespace tenon::onnx
