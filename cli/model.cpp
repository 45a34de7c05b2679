#include <algorithm>
#include <chrono>

#include <tenon/format.hpp>
#include <tenon/onnx.hpp>
#include <tenon/tenon.hpp>

#include "commands.hpp"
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

void showModel(const std::filesystem::path& path) {
  const onnx::Summary summary = onnx::summarize(path);
  fmt::print("opset: {}\n", summary.opset);
  for (const onnx::Port& port : summary.inputs) {
    if (!port.hasDefault) fmt::print("input: {}  {}\n", printable(port.name), printable(describe(port)));
  }
  for (const onnx::Port& port : summary.outputs)
    fmt::print("output: {}  {}\n", printable(port.name), printable(describe(port)));
  for (const auto& [op, count] : summary.operators) fmt::print("operator: {}  {}\n", printable(op), count);
  fmt::print("{}\n", summary.unsupported.empty() ? "Tenon can run it." : "Tenon cannot run it:");
  for (const std::string& reason : summary.unsupported) fmt::print("  {}\n", reason);
}

void runModel(const ModelRun& job) {
  const onnx::Model model(job.model, job.device);
  onnx::Tensors inputs;
  for (const std::string& input : job.inputs) {
    const std::size_t cut = input.find('=');
    const std::string name = input.substr(0, cut);
    if (!inputs.emplace(name, load(input.substr(cut + 1), {.device = model.device()})).second)
      throw ValueError(fmt::format("the input {:?} is given twice", name));
  }
  const onnx::Tensors outputs = model.run(inputs);
  std::map<std::string, TensorInfo> rows;
  for (const auto& [name, tensor] : outputs) rows[name] = {tensor.shape(), tensor.dtype()};
  const TensorTable table(rows);
  for (const auto& [name, tensor] : outputs) table.print(name, rows[name], figuresOf(tensor.to("cpu")));
  if (!job.output.empty()) save(job.output, outputs);
  if (job.repeats > 0) reportLatency(model, inputs, job.repeats);
}

}  // namespace tenon::cli
