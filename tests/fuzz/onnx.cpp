#include <tenon/onnx.hpp>

#include "target.hpp"

/// A model that loads is also run, since most of an operator's checks need its inputs.
void tenon::fuzz::tryInput(std::span<const std::byte> bytes) {
  // The size picks the options, so that each input always has the same.
  const onnx::ModelOptions options{
      .optimization = bytes.size() % 5 == 0 ? onnx::Optimization::None : onnx::Optimization::Full,
      .precision = bytes.size() % 4 == 0 ? onnx::Precision::Float16 : onnx::Precision::Float32};
  const auto model = onnx::Model::fromMemory(bytes, {}, {}, options);
  onnx::Tensors inputs;
  for (const onnx::Port& port : model.summary().inputs) {
    if (port.hasDefault) continue;
    Shape shape;
    for (const onnx::Dimension& axis : port.shape.value_or(std::vector<onnx::Dimension>()))
      shape.append(axis.extent.value_or(2));
    inputs.emplace(port.name, ones(shape, {.dtype = port.dtype}));
  }
  const onnx::Tensors first = model.run(inputs);
  for (const auto& [name, output] : model.run(inputs))
    expect(output.shape() == first.at(name).shape(), "a later run gives another shape");
}
