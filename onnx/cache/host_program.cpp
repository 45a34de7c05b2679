#include "onnx/host_program.hpp"

#include <cmath>

#include "onnx/evaluate.hpp"

namespace tenon::onnx {
namespace {

/// The exporter's own way to hide a key may be a finite number, with which a query that sees no key would spread its
/// weights over the padding too.
std::optional<Tensor> paddedMask(const Tensor& given, Shape shape, std::int64_t total, std::int64_t capacity) {
  const Tensor mask = given.rank() == 0 ? given.unsqueeze(0) : given;
  if (shape.empty()) shape.append(1);
  shape[-1] = mask.size(-1);
  if (mask.shape() != shape || (shape[-1] != total && shape[-1] != 1)) return std::nullopt;
  shape[-1] = capacity;
  Tensor padded = full(shape, mask.dtype() == DType::Bool ? 0.0 : -double{INFINITY}, like(mask));
  padded.slice(-1, {.stop = total}).copyCast(mask);
  return padded;
}

}  // namespace

std::optional<std::vector<Tensor>> HostProgram::run(std::span<const Tensor> given, std::int64_t past,
                                                    std::int64_t total, std::int64_t capacity) const {
  std::unordered_map<ValueId, Value> values = constants;
  for (const ValueId id : inputs)
    values[id].host = given[id].device() == hostDevice() ? given[id] : given[id].to(hostDevice());
  for (const auto& [id, linear] : linears) values[id].host = linear.at(past);
  std::vector<Value*> operands;
  for (const Instruction& instruction : instructions) {
    operands.clear();
    for (const ValueId id : instruction.inputs) operands.push_back(id != kNoValue ? &values.at(id) : nullptr);
    Outputs outputs = evaluateOnHost(*instruction.node, operands);
    for (std::size_t k = 0; k < outputs.size(); ++k) values[instruction.outputs[k]].host = std::move(outputs[k]);
  }

  for (const LengthCheck& check : checks) {
    const Ints expected(static_cast<std::size_t>(check.isForEachItem ? batch : 1), total + check.offset);
    if (values.at(check.id).host.toVector<std::int64_t>() != expected) return std::nullopt;
  }
  std::vector<Tensor> tensors;
  for (const Result& result : results) {
    const Tensor& value = values.at(result.id).host;
    const std::optional<Tensor> tensor = result.isMask ? paddedMask(value, result.shape, total, capacity) : value;
    if (!tensor || (!result.isMask && value.shape() != result.shape)) return std::nullopt;
    tensors.push_back(*tensor);
  }
  return tensors;
}

}  // namespace tenon::onnx
