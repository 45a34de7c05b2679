#include <tenon/format.hpp>
#include <tenon/tenon.hpp>

#include "model_run.hpp"
#include "tensor_table.hpp"

namespace tenon::cli {
namespace {

std::string differenceOf(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape())
    return fmt::format("is {}, and on reference {}", actual.shape(), expected.shape());
  const Tensor a = actual.to("cpu", DType::Float64);
  const Tensor b = expected.to("cpu", DType::Float64);
  const Tensor distances = where((a == b) | (isnan(a) & isnan(b)), 0, abs(a - b));
  return fmt::format("is within {:.3g} of reference", a.size() > 0 ? max(distances).item<double>() : 0);
}

}  // namespace

// Check mode repeats each op on `reference` from the same operands, so an error does not spread to the nodes after it.
bool compareWithReference(const onnx::Model& model, const ModelRun& job, const onnx::Tensors& inputs,
                          const onnx::Tensors& outputs) {
  std::string firstDifference;
  setCheckMode(true);
  try {
    static_cast<void>(model.run(inputs));
  } catch (const BackendError& error) {
    firstDifference = error.what();
  }
  setCheckMode(false);
  if (!firstDifference.empty()) {
    fmt::print("The first node that differs is the {}\n", firstDifference);
    return false;
  }
  fmt::print("No node differs from reference.\n");
  const onnx::Model oracle(job.model, "reference", {.optimization = onnx::Optimization::Basic});
  for (const auto& [name, expected] : oracle.run(inputs))
    fmt::print("{} {}\n", printable(name), differenceOf(outputs.at(name), expected));
  return true;
}

}  // namespace tenon::cli
