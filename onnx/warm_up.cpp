#include "onnx/warm_up.hpp"

#include <algorithm>
#include <set>

#include <tenon/creation.hpp>
#include <tenon/graph/plan.hpp>

#include "onnx/fail.hpp"

namespace tenon::onnx {
namespace {

using Ranges = std::map<std::string, ExtentRange>;
using Extents = std::map<std::string, std::int64_t>;

/// A wider range is sampled evenly.
constexpr std::int64_t kMaxShapes = 256;

/// As `describe` writes it.
std::string nameOf(const Dimension& dimension) { return dimension.name.empty() ? "?" : dimension.name; }

void requireOneForEachDimension(const Summary& summary, const Ranges& ranges) {
  std::set<std::string> names;
  for (const Port& port : summary.inputs) {
    if (port.hasDefault) continue;
    if (!port.shape || !port.dtype) fail<ValueError>("the input {:?} declares no shape or no dtype", port.name);
    for (const Dimension& dimension : *port.shape) {
      if (!dimension.extent) names.insert(nameOf(dimension));
    }
  }
  for (const auto& [name, range] : ranges) {
    if (!names.contains(name)) fail<ValueError>("there is no dimension {:?}; those that vary are {}", name, names);
    if (range.min < 0 || range.min > range.max)
      fail<ValueError>("{:?} cannot go from {} to {}", name, range.min, range.max);
  }
  for (const std::string& name : names) {
    if (!ranges.contains(name)) fail<ValueError>("the dimension {:?} has no range", name);
  }
}

/// A grid over the ranges, with the largest extents first, so that the arena never has to grow.
std::vector<Extents> gridOver(const Ranges& ranges) {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [name, range] : ranges) counts[name] = std::min(range.max - range.min, kMaxShapes - 1) + 1;
  const auto total = [&] {
    double product = 1;
    for (const auto& entry : counts) product *= static_cast<double>(entry.second);
    return product;
  };
  while (total() > kMaxShapes)
    --std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->second;

  std::vector<Extents> grid(1);
  for (const auto& [name, count] : counts) {
    const auto [min, max] = ranges.at(name);
    const std::int64_t gaps = std::max<std::int64_t>(count - 1, 1);
    std::vector<Extents> finer;
    for (const Extents& point : grid) {
      for (std::int64_t i = 0; i < count; ++i)
        finer.emplace_back(point)[name] = max - ((max - min) / gaps * i + (max - min) % gaps * i / gaps);
    }
    grid = std::move(finer);
  }
  return grid;
}

Tensors onesOf(const Model& model, const Extents& extents) {
  Tensors inputs;
  for (const Port& port : model.summary().inputs) {
    if (port.hasDefault || !port.shape) continue;
    Shape shape;
    for (const Dimension& dimension : *port.shape)
      shape.append(dimension.extent ? *dimension.extent : extents.at(nameOf(dimension)));
    inputs.emplace(port.name, ones(shape, {port.dtype, model.device()}));
  }
  return inputs;
}

}  // namespace

void warmUp(const Model& model, const Ranges& ranges) try {
  if (ranges.empty()) return;
  requireOneForEachDimension(model.summary(), ranges);
  const int runs = graph::Plan::capturesOn(model.device()) ? 2 : 1;  // A graph is captured at a shape's second run.
  for (const Extents& extents : gridOver(ranges)) {
    const Tensors inputs = onesOf(model, extents);
    for (int run = 0; run < runs; ++run) static_cast<void>(model.run(inputs));
  }
  model.device().synchronize();
} catch (const Error& error) {
  rethrowAt("warm-up", error);
}

}  // namespace tenon::onnx
