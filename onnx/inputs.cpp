#include "onnx/inputs.hpp"

#include <algorithm>

#include <tenon/compare.hpp>

#include "onnx/fail.hpp"

namespace tenon::onnx {
namespace {

std::string expectations(const std::vector<Port>& ports) {
  std::vector<std::string> items;
  for (const Port& port : ports) {
    if (!port.hasDefault) items.push_back(fmt::format("{:?} of {}", port.name, describe(port)));
  }
  return items.empty() ? "the model needs no inputs" : fmt::format("the model takes {}", fmt::join(items, ", "));
}

bool fits(const Shape& shape, const std::vector<Dimension>& declared) {
  return std::ranges::equal(
      shape, declared, [](std::int64_t extent, const Dimension& d) { return d.extent.value_or(extent) == extent; });
}

Tensor checked(const Port& port, const Tensor& given) {
  const DType dtype = given.dtype();
  if (port.shape && !fits(given.shape(), *port.shape))
    fail<ShapeError>("run: the input {:?} is {}, and the model takes {}", port.name, given.shape(), describe(port));
  if (!port.dtype || *port.dtype == dtype) return given;
  Tensor converted = given.to(*port.dtype);
  const bool isExact =
      isFloat(dtype) && isFloat(*port.dtype)
          ? (dtype == DType::Float64 && *port.dtype == DType::Float32) || allClose(given, converted, {0, 0, true})
          : arrayEqual(given, converted);
  if (!isExact)
    fail<DTypeError>("run: the input {:?} is {}, and the model takes {}, which would change a value; cast it yourself",
                     port.name, dtype, describe(port));
  return converted;
}

}  // namespace

std::string describe(const Port& port) {
  const std::string_view dtype = port.dtype ? toString(*port.dtype) : "?";
  if (!port.shape) return std::string(dtype);
  std::vector<std::string> dimensions;
  for (const auto& [extent, name] : *port.shape)
    dimensions.push_back(extent ? std::to_string(*extent) : name.empty() ? "?" : name);
  return fmt::format("{} [{}]", dtype, fmt::join(dimensions, ", "));
}

std::vector<Tensor> checkedInputs(const std::vector<Port>& ports, const Tensors& given) {
  for (const auto& [name, tensor] : given) {
    if (std::ranges::find(ports, name, &Port::name) == ports.end())
      fail<ValueError>("run: there is no input {:?}; {}", name, expectations(ports));
  }
  std::vector<Tensor> inputs(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (const auto found = given.find(ports[i].name); found != given.end()) {
      inputs[i] = checked(ports[i], found->second);
    } else if (!ports[i].hasDefault) {
      fail<ValueError>("run: the input {:?} is missing; {}", ports[i].name, expectations(ports));
    }
  }
  return inputs;
}

}  // namespace tenon::onnx
