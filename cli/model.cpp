#include <algorithm>
#include <chrono>

#include <tenon/format.hpp>
#include <tenon/onnx.hpp>
#include <tenon/tenon.hpp>

#include "model_run.hpp"
#include "tensor_table.hpp"

namespace tenon::cli {
namespace {

/// With the inputs on the device, and the outputs left there.
void reportLatency(const onnx::Model& model, const onnx::Tensors& inputs, int repeats) {
  constexpr int kWarmUps = 5;
  std::vector<double> times;
  for (int i = -kWarmUps; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    static_cast<void>(model.run(inputs));
    model.device().synchronize();
    if (i >= 0)
      times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  fmt::print("latency on {} over {} warm runs: median {:.4g} ms, least {:.4g} ms, most {:.4g} ms\n", model.device(),
             repeats, times[times.size() / 2], times.front(), times.back());
}

}  // namespace

bool showModel(const std::filesystem::path& path) {
  const onnx::Summary summary = onnx::summarize(path);
  fmt::print("opset: {}\n", summary.opset);
  if (!summary.producer.empty()) fmt::print("producer: {}\n", printable(summary.producer));
  if (!summary.description.empty()) fmt::print("description: {}\n", printable(summary.description));
  if (summary.version != 0) fmt::print("version: {}\n", summary.version);
  for (const auto& [key, value] : summary.metadata) fmt::print("metadata: {} = {}\n", printable(key), printable(value));
  for (const onnx::Port& port : summary.inputs) {
    if (!port.hasDefault) fmt::print("input: {}  {}\n", printable(port.name), printable(describe(port)));
  }
  for (const onnx::Port& port : summary.outputs)
    fmt::print("output: {}  {}\n", printable(port.name), printable(describe(port)));
  for (const auto& [op, count] : summary.operators) fmt::print("operator: {}  {}\n", printable(op), count);
  fmt::print("{}\n", summary.unsupported.empty() ? "Tenon can run it." : "Tenon cannot run it:");
  for (const std::string& reason : summary.unsupported) fmt::print("  {}\n", reason);
  return summary.unsupported.empty();
}

bool runModel(const ModelRun& job) {
  const onnx::Model model(job.model, job.device, job.options);
  const onnx::Tensors inputs = inputsFor(model, job);
  const onnx::Tensors outputs = model.run(inputs);
  std::map<std::string, TensorInfo> rows;
  for (const auto& [name, tensor] : outputs) rows[name] = {tensor.shape(), tensor.dtype()};
  const TensorTable table(rows);
  for (const auto& [name, tensor] : outputs) table.print(name, rows[name], figuresOf(tensor.to("cpu")));
  if (!job.output.empty()) save(job.output, outputs);
  if (job.repeats > 0) reportLatency(model, inputs, job.repeats);
  if (job.profiles) printProfile(model, inputs);
  return !job.compares || compareWithReference(model, job, inputs, outputs);
}

}  // namespace tenon::cli
