#include "onnx/equal_values.hpp"

namespace tenon::onnx {

void EqualValues::addResult(ValueId id, const Traced& value) {
  const Tensor& values = value.value.host;
  if (values.dtype() != DType::Int64 || values.size() > kMaxShapeValues) return;
  graph::runUnrecorded([&] {
    const Ints slopes = value.kind == Traced::Kind::Linear ? value.linear.slope.toVector<std::int64_t>() : Ints();
    add(id, fmt::format("{} {} {}", values.shape(), values.toVector<std::int64_t>(), slopes));
  });
}

bool EqualValues::isRepeat(const Instruction& instruction, const std::string& behaviour) {
  return instruction.outputs.size() == 1 &&
         add(instruction.outputs[0], fmt::format("{} of {}", behaviour, instruction.inputs));
}

bool EqualValues::add(ValueId id, std::string signature) {
  const auto [found, isNew] = bySignature_.try_emplace(std::move(signature), id);
  if (!isNew) firsts_[id] = found->second;
  return !isNew;
}

}  // namespace tenon::onnx
