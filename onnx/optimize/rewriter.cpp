#include "onnx/rewriter.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tenon::onnx {

std::vector<std::size_t> countUses(const Program& program) {
  std::vector<std::size_t> uses(program.constants.size());
  const auto use = [&](ValueId id) { ++uses[id]; };
  for (const Node& node : program.graph.nodes) forEachUse(node, use);
  std::ranges::for_each(program.graph.outputs, use);
  return uses;
}

Rewriter::Rewriter(Program& program) : program_(program), makers_(program.constants.size()), uses_(countUses(program)) {
  forEachNode(program.graph, [&](Node& node) {
    if (node.outputs.size() == 1 && node.outputs[0] != kNoValue) makers_[node.outputs[0]] = &node;
  });
}

Node* Rewriter::maker(ValueId id, std::string_view op, std::size_t uses) const {
  Node* const node = id < makers_.size() ? makers_[id] : nullptr;
  return node != nullptr && node->is(op) && uses_[id] == uses ? node : nullptr;
}

bool Rewriter::Number::isNear(double exact) const { return std::abs(value - exact) <= 2 * roundoff * std::abs(exact); }

std::optional<Rewriter::Number> Rewriter::number(ValueId id, int maxRank) const {
  Constant* const constant = program_.constantOf(id);
  if (constant == nullptr || constant->size() != 1 || constant->shape().size() > maxRank) return std::nullopt;
  switch (constant->dtype()) {
    case DType::Float16: return Number{constant->values().item<double>(), 0x1p-11};
    case DType::BFloat16: return Number{constant->values().item<double>(), 0x1p-8};
    case DType::Float32: return Number{constant->values().item<double>(), 0x1p-24};
    case DType::Float64: return Number{constant->values().item<double>(), 0x1p-53};
    default: return std::nullopt;
  }
}

std::optional<std::int64_t> Rewriter::integer(ValueId id) const {
  Constant* const constant = program_.constantOf(id);
  if (constant == nullptr || !constant->shape().empty() || constant->dtype() != DType::Int64) return std::nullopt;
  return constant->values().item<std::int64_t>();
}

std::optional<std::pair<ValueId, Rewriter::Number>> Rewriter::withNumber(const Node* node, int maxRank) const {
  for (std::size_t side = 0; node != nullptr && side < 2; ++side) {
    if (const auto found = number(node->inputs[side], maxRank)) return std::pair(node->inputs[1 - side], *found);
  }
  return std::nullopt;
}

Rewriter::Product Rewriter::productOf(ValueId id) const {
  Product product;
  multiplyIn(product, id, 0);
  return product;
}

Rewriter::Product Rewriter::productOf(const Node& node) const {
  Product product;
  return multiplyIn(product, node, 0) ? product : Product();
}

void Rewriter::multiplyIn(Product& product, ValueId id, int depth) const {
  constexpr int kMaxDepth = 4;
  if (const auto factor = number(id)) {
    product.coefficient = {product.coefficient.value * factor->value, product.coefficient.roundoff + factor->roundoff};
    return;
  }
  const Node* const node = depth < kMaxDepth && usesOf(id) == 1 ? makers_[id] : nullptr;
  if (node == nullptr || !multiplyIn(product, *node, depth + 1)) product.factors.push_back(id);
}

bool Rewriter::multiplyIn(Product& product, const Node& node, int depth) const {
  if (node.is("Mul")) {
    for (const ValueId input : node.inputs) multiplyIn(product, input, depth);
    return true;
  }
  if (const auto divisor = node.is("Div") ? number(node.inputs[1]) : std::nullopt) {
    product.coefficient = {product.coefficient.value / divisor->value,
                           product.coefficient.roundoff + divisor->roundoff};
    multiplyIn(product, node.inputs[0], depth);
    return true;
  }
  Constant* const exponent = node.is("Pow") ? program_.constantOf(node.inputs[1]) : nullptr;
  const double count = exponent != nullptr && exponent->shape().empty() ? exponent->values().item<double>() : 0;
  if (count != 2 && count != 3) return false;
  product.factors.insert(product.factors.end(), static_cast<std::size_t>(count), node.inputs[0]);
  return true;
}

void Rewriter::replace(Node& node, std::string op, std::vector<ValueId> inputs, file::Attributes attributes,
                       std::int64_t opset) {
  makers_.resize(program_.constants.size());
  uses_.resize(program_.constants.size());
  const std::vector<ValueId> before = std::exchange(node.inputs, std::move(inputs));
  forEachUse(node, [&](ValueId id) { ++uses_[id]; });
  for (const ValueId id : before) release(id);
  node.op = std::move(op);
  node.opset = opset;
  node.attributes = std::move(attributes);
  loadOperator(node, program_);
}

/// A constant goes with its last use, so that a weight and the one that is made from it are not both kept.
void Rewriter::release(ValueId id) {
  if (id == kNoValue || --uses_[id] > 0) return;
  if (!program_.isInput(id)) program_.constants[id].reset();
  Node* const dead = std::exchange(makers_[id], nullptr);
  if (dead == nullptr) return;
  for (const ValueId input : dead->inputs) release(input);
}

Substitutions::Substitutions(const Program& program) : ids_(program.constants.size()) {
  std::iota(ids_.begin(), ids_.end(), ValueId{0});
}

void Substitutions::apply(std::vector<ValueId>& ids) const {
  for (ValueId& id : ids) id = id != kNoValue ? ids_[id] : id;
}

}  // namespace tenon::onnx
