#include <algorithm>

#include <tenon/onnx.hpp>

#include "target.hpp"

/// A model that loads is also run, since most of an operator's checks need its inputs.
void tenon::fuzz::tryInput(std::span<const std::byte> bytes) {
  // The size picks the options, so that each input always has the same.
  const onnx::ModelOptions options{
      .optimization = bytes.size() % 5 == 0 ? onnx::Optimization::None : onnx::Optimization::Full,
      .precision = bytes.size() % 4 == 0 ? onnx::Precision::Float16 : onnx::Precision::Float32,
      .seed = 0};
  const auto model = onnx::Model::fromMemory(bytes, {}, {}, options);
  onnx::Values inputs;
  for (const onnx::Port& port : model.summary().inputs) {
    if (port.hasDefault) continue;
    Shape shape;
    for (const onnx::Dimension& axis : port.shape.value_or(std::vector<onnx::Dimension>()))
      shape.append(axis.extent.value_or(2));
    const Tensor x = ones(shape, {.dtype = port.dtype});
    if (port.isSequence) inputs.sequences[port.name] = {x, x};
    if (!port.isSequence) inputs.tensors.emplace(port.name, x);
  }
  int polls = 0;  // A Loop may rightly never end.
  const onnx::RunOptions untilTired{.isCancelled = [&] { return ++polls > 20'000; }};
  const onnx::Tensors first = model.runValues(inputs, untilTired).tensors;
  const auto mayDraw = [](const auto& counted) {
    const std::string& op = counted.first;
    return op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial" || op == "Dropout";
  };
  const bool repeats = std::ranges::none_of(model.summary().operators, mayDraw);
  for (const auto& [name, output] : model.runValues(inputs, untilTired).tensors)
    expect(!repeats || output.shape() == first.at(name).shape(), "a later run gives another shape");
}
