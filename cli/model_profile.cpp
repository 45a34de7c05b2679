#include <algorithm>
#include <fstream>
#include <random>

#include <nlohmann/json.hpp>

#include <tenon/format.hpp>
#include <tenon/tenon.hpp>

#include "model_run.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kProfiledRuns = 5;

/// The trace's events for some runs.
nlohmann::json eventsOf(const onnx::Model& model, const onnx::Tensors& inputs) {
  const fs::path path = fs::temp_directory_path() / fmt::format("tenon-profile-{:08x}.json", std::random_device()());
  startTrace(path);
  std::ifstream file(path);
  fs::remove(path);  // It lasts while it is open.
  for (int run = 0; run < kProfiledRuns; ++run) static_cast<void>(model.run(inputs));
  stopTrace();
  return nlohmann::json::parse(file);
}

struct Cost {
  double microseconds = 0;
  std::int64_t kernels = 0;
};

void printCosts(std::string_view heading, const std::map<std::string, Cost>& costs) {
  std::vector<std::pair<std::string, Cost>> rows(costs.begin(), costs.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.microseconds; });
  double total = 0;
  for (const auto& row : rows) total += row.second.microseconds;
  fmt::print("\n{:>10}  {:>6}  {:>7}  {}\n", "ms", "share", "kernels", heading);
  for (const auto& [name, cost] : rows) {
    fmt::print("{:>10.4f}  {:>5.1f}%  {:>7}  {}\n", cost.microseconds / kProfiledRuns / 1000,
               100 * cost.microseconds / total, cost.kernels / kProfiledRuns, name);
  }
}

}  // namespace

void printProfile(const onnx::Model& model, const onnx::Tensors& inputs) {
  std::map<std::string, Cost> byNode;
  std::map<std::string, Cost> byOperator;
  const nlohmann::json events = eventsOf(model, inputs);
  // An event is written as it ends, so the ops that a kernel calls come just before it, and start after it.
  double earliest = INFINITY;
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    if ((*event)["ph"] != "X" || (*event)["ts"] >= earliest) continue;
    earliest = (*event)["ts"];
    const std::string op = (*event)["args"].value("operator", "(inputs and outputs)");
    const std::string node = (*event)["args"].value("node", "");
    for (Cost* cost : {&byNode[node.empty() ? op : fmt::format("{} ({})", node, op)], &byOperator[op]}) {
      cost->microseconds += (*event)["dur"].get<double>();
      ++cost->kernels;
    }
  }
  printCosts("node", byNode);
  printCosts("operator", byOperator);
}

}  // namespace tenon::cli
