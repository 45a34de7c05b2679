#include <tenon/onnx.hpp>

#include "target.hpp"

/// A model that loads is also run, until it is replayed, since most of an operator's checks need its inputs.
void tenon::fuzz::tryInput(std::span<const std::byte> bytes) {
  const auto model = onnx::Model::fromMemory(bytes);
  onnx::Tensors inputs;
  for (const onnx::Port& port : model.summary().inputs) {
    if (port.hasDefault) continue;
    Shape shape;
    for (const onnx::Dimension& axis : port.shape.value_or(std::vector<onnx::Dimension>()))
      shape.append(axis.extent.value_or(2));
    inputs.emplace(port.name, ones(shape, {.dtype = port.dtype}));
  }
  const onnx::Tensors first = model.run(inputs);
  for (int run = 0; run < 3; ++run) {
    for (const auto& [name, output] : model.run(inputs))
      expect(output.shape() == first.at(name).shape(), "a later run gives another shape");
  }
}
