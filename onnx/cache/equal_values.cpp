#include "onnx/equal_values.hpp"

namespace tenon::onnx {

std::string behaviourOf(const Node& node) {
  std::string text = fmt::format("{} {}", node.op, node.opset);
  for (const auto& [name, attribute] : node.attributes) {
    const auto describe = [&]<class T>(const T& value) {
      if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Ints>) {
        return fmt::format("{}", value);
      } else {
        return fmt::format("{}", fmt::ptr(&node));  // It is like no other.
      }
    };
    text += fmt::format(" {}={}", name, std::visit(describe, attribute));
  }
  return text;
}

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
