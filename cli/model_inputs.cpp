#include <charconv>
#include <ranges>

#include <tenon/format.hpp>
#include <tenon/tenon.hpp>

#include "model_run.hpp"

namespace tenon::cli {
namespace {

using Shapes = std::map<std::string, Shape>;

/// The text after the last `=`, if `isLast`, or else the first, and the name before it.
std::pair<std::string, std::string> nameAndValue(const std::string& text, bool isLast) {
  const std::size_t cut = isLast ? text.rfind('=') : text.find('=');
  return {text.substr(0, cut), text.substr(cut + 1)};
}

/// As in "1,3,224,224" or "1x3x224x224".
Shape parsedShape(std::string text) {
  std::ranges::replace(text, 'x', ',');
  Shape shape;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view digits(part.begin(), part.end());
    std::int64_t extent = -1;
    if (std::from_chars(digits.begin(), digits.end(), extent).ptr != digits.end() || extent < 0)
      throw ValueError(fmt::format("--shape: {:?} is not an extent", digits));
    shape.append(extent);
  }
  return shape;
}

Shapes parsedShapes(const std::vector<std::string>& given, const std::vector<onnx::Port>& ports) {
  Shapes shapes;
  for (const std::string& text : given) {
    const auto [name, extents] = nameAndValue(text, /*isLast=*/true);
    const Shape& shape = shapes[name] = parsedShape(extents);
    const auto hasName = [&](const onnx::Port& port) {
      return port.name == name ||
             (shape.size() == 1 && port.shape && std::ranges::count(*port.shape, name, &onnx::Dimension::name) > 0);
    };
    if (std::ranges::none_of(ports, hasName))
      throw ValueError(fmt::format("--shape: {:?} is neither an input, nor a dimension with one extent", name));
  }
  return shapes;
}

/// A named dimension has the same extent in every input.
void noteDimensions(Shapes& shapes, const onnx::Port& port, const Shape& shape) {
  for (int axis = 0; port.shape && axis < std::min<std::int64_t>(shape.size(), std::ssize(*port.shape)); ++axis) {
    if (const std::string& name = (*port.shape)[axis].name; !name.empty()) shapes.try_emplace(name, Shape{shape[axis]});
  }
}

Shape shapeFor(const onnx::Port& port, const Shapes& shapes) {
  if (const auto given = shapes.find(port.name); given != shapes.end()) return given->second;
  const auto unknown = [&] {
    return ValueError(fmt::format("the input {:?} is {}; give its extents with --shape", port.name, describe(port)));
  };
  if (!port.shape) throw unknown();
  Shape shape;
  for (const auto& [extent, name] : *port.shape) {
    const auto given = shapes.find(name);
    if (!extent && (given == shapes.end() || given->second.size() != 1)) throw unknown();
    shape.append(extent ? *extent : given->second[0]);
  }
  return shape;
}

void drawMissing(onnx::Tensors& inputs, const onnx::Model& model, const ModelRun& job) {
  const std::vector<onnx::Port>& ports = model.summary().inputs;
  Shapes shapes = parsedShapes(job.shapes, ports);
  for (const onnx::Port& port : ports) {
    if (inputs.contains(port.name)) noteDimensions(shapes, port, inputs.at(port.name).shape());
    if (shapes.contains(port.name)) noteDimensions(shapes, port, Shape(shapes.at(port.name)));
  }
  Generator generator(0);
  for (const onnx::Port& port : ports) {
    if (inputs.contains(port.name) || (port.hasDefault && !shapes.contains(port.name))) continue;
    const DType dtype = port.dtype.value_or(DType::Float32);
    const Shape shape = shapeFor(port, shapes);
    // 0 and 1 are sound as token ids, masks and segment ids alike.
    const Tensor values = isFloat(dtype) ? generator.normal(shape, 0, 1, {.device = "cpu"})
                                         : generator.integers(shape, 0, 2, {.device = "cpu"});
    inputs.emplace(port.name, values.to(model.device(), dtype));
  }
}

}  // namespace

onnx::Tensors inputsFor(const onnx::Model& model, const ModelRun& job) {
  onnx::Tensors inputs;
  const auto add = [&](const std::string& name, const Tensor& values) {
    if (!inputs.emplace(name, values).second) throw ValueError(fmt::format("the input {:?} is given twice", name));
  };
  if (!job.inputsFile.empty()) {
    const TensorFile file(job.inputsFile);
    for (const std::string& name : file.names()) add(name, file.load(name, {.device = model.device()}));
  }
  for (const std::string& input : job.inputs) {
    const auto [name, path] = nameAndValue(input, /*isLast=*/false);
    add(name, load(path, {.device = model.device()}));
  }
  if (job.drawsInputs || !job.shapes.empty()) drawMissing(inputs, model, job);
  return inputs;
}

}  // namespace tenon::cli
