#include "onnx/ports.hpp"

#include <algorithm>
#include <set>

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
  if (port.shape && !port.isSequence && !fits(given.shape(), *port.shape))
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
  std::string dtype = fmt::format("{}{}{}", port.isOptional ? "optional " : "", port.isSequence ? "sequence of " : "",
                                  port.dtype ? toString(*port.dtype) : "?");
  if (!port.shape) return dtype;
  std::vector<std::string> dimensions;
  for (const auto& [extent, name] : *port.shape)
    dimensions.push_back(extent ? std::to_string(*extent) : name.empty() ? "?" : name);
  return fmt::format("{} [{}]", dtype, fmt::join(dimensions, ", "));
}

std::vector<Tensor> checkedInputs(const std::vector<Port>& ports, const Tensors& given,
                                  const std::function<bool(std::size_t)>& isRequired) {
  std::vector<Tensor> inputs(ports.size());
  std::size_t matched = 0;
  for (const Port& port : ports) matched += given.contains(port.name) ? 1 : 0;
  for (auto input = given.begin(); matched < given.size(); ++input) {
    if (std::ranges::find(ports, input->first, &Port::name) == ports.end())
      fail<ValueError>("run: there is no input {:?}; {}", input->first, expectations(ports));
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (const auto found = given.find(ports[i].name); found != given.end()) {
      if (ports[i].isSequence)
        fail<ValueError>("run: the input {:?} is a sequence, which only runValues and Python take", ports[i].name);
      inputs[i] = checked(ports[i], found->second);
    } else if (!ports[i].hasDefault && isRequired(i)) {
      fail<ValueError>("run: the input {:?} is missing; {}", ports[i].name, expectations(ports));
    }
  }
  return inputs;
}

Sequences checkedSequences(const std::vector<Port>& ports, const Sequences& given, Device device) {
  Sequences sequences = given;
  for (auto& [name, items] : sequences) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    if (port == ports.end() || !port->isSequence)
      fail<ValueError>("run: there is no input {:?} that is a sequence; {}", name, expectations(ports));
    for (Tensor& item : items) item = checked(*port, item.device() == device ? item : item.to(device));
  }
  return sequences;
}

std::vector<std::size_t> positionsOf(const std::vector<Port>& ports, const std::vector<std::string>& names) {
  std::set<std::string_view> left(names.begin(), names.end());
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (left.erase(ports[i].name) > 0) positions.push_back(i);
  }
  if (left.empty()) return positions;
  std::vector<std::string_view> known(ports.size());
  std::ranges::transform(ports, known.begin(), [](const Port& port) { return std::string_view(port.name); });
  fail<ValueError>("run: there is no output {:?}; the model gives {}", *left.begin(), known);
}

void requireAmongOutputs(const std::vector<Port>& ports, const std::vector<std::size_t>& positions,
                         const Tensors& into) {
  const auto isWritten = [&](std::size_t i) { return into.contains(ports[i].name); };
  if (std::ranges::count_if(positions, isWritten) == std::ssize(into)) return;
  for (const auto& entry : into) {
    if (std::ranges::none_of(positions, [&](std::size_t i) { return ports[i].name == entry.first; }))
      fail<ValueError>("run: there is a tensor to write {:?} into, which is not among this run's outputs", entry.first);
  }
}

void requireFits(const std::string& name, const Tensor& given, const Tensor& output) {
  if (given.dtype() != output.dtype())
    fail<DTypeError>("run: the output {:?} is {}, and the tensor for it {}", name, output.dtype(), given.dtype());
  if (given.shape() != output.shape())
    fail<ShapeError>("run: the output {:?} is {}, and the tensor for it {}", name, output.shape(), given.shape());
}

}  // namespace tenon::onnx
