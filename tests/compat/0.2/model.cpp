// A model's options, metadata and runs in C++.

#include <iostream>
#include <stdexcept>

#include <tenon/onnx.hpp>
#include <tenon/tenon.hpp>

namespace {

using namespace tenon;

void check(bool holds, int line = __builtin_LINE()) {
  if (!holds) throw std::logic_error("line " + std::to_string(line) + " no longer holds");
}

std::vector<Tensor> scale(std::span<const Tensor> inputs, const onnx::Attributes& attributes) {
  return {inputs[0] * std::get<double>(attributes.at("factor"))};
}

}  // namespace

int main() try {
  const onnx::Model model("custom.onnx", "cpu",
                          {.threads = 1,
                           .optimization = onnx::Optimization::Full,
                           .skipPasses = {"gelus"},
                           .precision = onnx::Precision::Float16,
                           .memoryLimit = 1 << 20,
                           .warmUp = {{"n", {1, 4}}},
                           .operators = {{{"com.example", "Scale"}, scale}},
                           .seed = 1,
                           .appendInPlace = true,
                           .weightBits = 8,
                           .int8Activations = true});
  const onnx::Summary& summary = model.summary();
  check(summary.producer == "maker" && summary.version == 7 && !summary.description.empty());
  check(summary.metadata.at("unit") == "metres");

  const onnx::Tensors inputs{{"x", tensor({1.0F, 2.0F})}};
  const Tensor y = zeros({2});
  const onnx::Tensors outputs = model.run(inputs, {.outputs = {"scaled"}, .out = {{"scaled", y}}});
  check(outputs.size() == 1 && outputs.at("scaled").sharesStorage(y) && y.toVector<int>() == std::vector{3, 6});
  const onnx::Values values = model.runValues({.tensors = inputs, .sequences = {}}, {.outputs = {"scaled"}});
  check(values.tensors.size() == 1 && values.sequences.empty());
  check(!summary.inputs[0].isSequence && !summary.inputs[0].isOptional);
  try {
    static_cast<void>(model.run(inputs, {.isCancelled = [] { return true; }}));
    check(false);
  } catch (const CancelledError& error) {
    check(error.code() == ErrorCode::Cancelled);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
